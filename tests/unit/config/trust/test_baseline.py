"""What a project's files lose stays in force until the user accepts that."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox_core.config.flags import Options
from sandbox_core.config.store import ConfigStore
from sandbox_core.config.trust.baseline import baseline_path
from sandbox_core.config.trust.record import record_path
from sandbox_core.errors import UsageError
from sandbox_core.host.survey import survey
from sandbox_core.policy.decide import decide
from sandbox_core.policy.types import Action, Grant, Scope

from .test_trust import FIXTURES, GLOBAL_FILES, PROJECT_FILES, STRICTNESS, TARGETS, nested

NAMED = {"sandboxes.s": {"projects": [{"root": "~/work/project", "access": "read-write"}]}}


def enforce(configs, settings, name="project"):
    """A session sees these settings."""
    configs.put(name, nested(settings))
    return ConfigStore(configs.world.locations, enforcing=True)


@pytest.mark.parametrize(
    ("inherited", "before", "after", "request_"),
    [
        ({}, {"filesystem.denyWrite": ["a", "b"]}, {"filesystem.denyWrite": ["b"]}, ("write", "a")),
        ({}, {"filesystem.ignoreFiles": [".aiignore"]}, {}, ("read", "ignored")),
        ({}, {"network.deniedDomains": ["example.com"]}, {}, ("connect", "example.com")),
        ({}, {"network.mode": "off"}, {}, ("connect", "example.com")),
        ({}, {"level": "r"}, {"level": "w"}, ("write", "a")),
        ({}, {"approvalPolicy": "untrusted"}, {}, ("command", "make")),
        ({}, {"filesystem.allowWrite": ["src"]}, {}, ("write", "a")),
        ({}, {"filesystem.allowWrite": ["src"]}, {"filesystem.allowWrite": ["src", "."]}, ("write", "a")),
        (
            {},
            {"filesystem.denyRead": [".env"]},
            {"filesystem.denyRead": [".env"], "filesystem.allowRead": [".", ".env"]},
            ("read", ".env"),
        ),
        ({"unknownTools": "allow"}, {"unknownTools": "deny"}, {}, ("tool", "x")),
        (NAMED, {"bySandbox.s": {"denyRead": ["a"]}}, {}, ("read", "a")),
        (NAMED, {"bySandbox.s": {"allowWrite": ["src"]}}, {"bySandbox.s": {}}, ("write", "a")),
        (
            NAMED,
            {"bySandbox.s": {"allowRead": ["src"]}},
            {"bySandbox.s": {"allowRead": ["src"], "allowWrite": ["a"]}},
            ("write", "a"),
        ),
    ],
)
def test_a_loosening_is_one_change_that_waits(configs, inherited, before, after, request_):
    configs.put("global", nested(inherited))
    configs.put(".aiignore", "ignored\n")
    enforce(configs, before)
    strict = configs.outcome(*request_)
    session = enforce(configs, after)
    assert (configs.outcome(*request_), len(configs.waiting())) == (strict, 1)
    session.trust(session.untrusted()[1])
    assert configs.waiting() == []
    assert STRICTNESS.index(configs.outcome(*request_)) > STRICTNESS.index(strict)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"statusLine": False, "level": "w", "filesystem.allowWrite": ["."]}, {}),
        ({"filesystem.allowRead": ["docs"]}, {}),
        ({"filesystem.allowWrite": ["src", "docs"]}, {"filesystem.allowWrite": ["src/a"]}),
        ({"network.mode": "ask"}, {"network.mode": "off"}),
        ({"enabled": False, "backend": "landlock"}, {}),
        ({"bySandbox.s": {"allowWrite": ["a", "b"]}}, {"bySandbox.s": {"allowWrite": ["a"]}}),
    ],
)
def test_a_change_that_loosens_nothing_does_not_wait(configs, before, after):
    enforce(configs, before)
    assert enforce(configs, after).untrusted() is None


def test_a_stronger_file_cannot_overrule_a_limit(configs):
    enforce(configs, {"sandbox_mode": "read-only"}, "project_permissions")
    enforce(configs, {"level": "w"})
    assert (configs.outcome("write", "a"), configs.waiting()) == ("deny", ['Set level to "w"'])


def test_a_change_through_sandgate_gives_up_what_it_removes_and_nothing_else(configs):
    enforce(configs, {"level": "r", "filesystem.denyRead": ["a", "b", "c"]})
    enforce(configs, {"filesystem.denyRead": ["b", "c"]})
    configs.editor.remove(Scope.PROJECT, "filesystem.denyRead", "b")
    configs.editor.set(Scope.PROJECT, "level", "w")
    assert configs.waiting() == ['Drop "a" from filesystem.denyRead']
    assert [configs.outcome("write", name) for name in "abc"] == ["deny", "allow", "deny"]


def test_a_grant_does_not_lift_a_list_that_the_file_lost(configs):
    enforce(configs, {"filesystem.allowWrite": ["src"]})
    enforce(configs, {})
    configs.editor.grant(Grant(Action.WRITE, "/srv/a"), Scope.PROJECT)
    assert [configs.outcome("write", name) for name in ("a", "/srv/a")] == ["ask", "allow"]


def test_a_removal_is_accepted_only_as_it_was_shown(configs):
    enforce(configs, {"filesystem.denyRead": ["a", "b"]})
    session = enforce(configs, {"filesystem.denyRead": ["b"]})
    _, digest = session.untrusted()
    configs.paths["project"].unlink()
    with pytest.raises(UsageError, match="changed after it was shown"):
        session.trust(digest)


def test_what_another_project_of_a_named_sandbox_lost_is_kept(configs):
    world, member = configs.world, configs.world.project
    configs.put("global", nested(NAMED))
    enforce(configs, {"bySandbox.s": {"denyRead": ["a"]}})
    configs.paths["project"].unlink()
    world.project = world.outside
    assert configs.outcome("read", member / "a") == "deny"
    configs.trust()
    assert configs.outcome("read", member / "a") == "allow"


def test_a_baseline_of_version_1_still_opens(configs):
    locations = configs.world.locations
    for name, path in (("baseline", baseline_path(locations)), ("trust", record_path(locations))):
        stored = json.loads((FIXTURES / f"{name}-v1.json").read_text())
        configs.put(Path(path), {**stored, "project": locations.project})
    configs.put("project", nested({"network.allowedDomains": ["api.example.com"]}))
    assert configs.waiting() == [
        'Connect to "api.example.com" (network.allowedDomains)',
        'Lift the limit {"allowWrite": ["src"]} (bySandbox.work)',
        'Drop "keys" from bySandbox.work.denyRead',
        'Lift the limit ["src"], which opens all of the project (filesystem.allowWrite)',
        'Drop ".env" from filesystem.denyRead',
        'No longer set network.mode to "off"',
    ]
    assert [configs.outcome("write", name) for name in ("src/a", "src/.env", "a")] == ["allow", "deny", "ask"]


@pytest.mark.parametrize(
    "content", ["{", "[]", '{"version": 2}', {"limits": [{"level": 5}]}, {"limits": [{"x": 1}]}]
)
def test_an_unusable_baseline_is_reported_and_lets_no_command_write(configs, content):
    path = Path(baseline_path(configs.world.locations))
    if isinstance(content, dict):
        content = json.dumps({"version": 1, "project": str(configs.world.project), **content})
    configs.put(path, content)
    session = enforce(configs, {"level": "r"})
    (warning,) = session.policy(Options()).warnings
    assert str(path) in warning
    assert (session.before_inside_write(), path.read_text()) == (False, content)
    session.trust("")
    assert (session.policy(Options()).warnings, session.before_inside_write()) == ((), True)


def test_no_rewrite_from_inside_loosens_any_decision(configs, monkeypatch):
    world = configs.world
    host = survey(world.locations, {})
    monkeypatch.setattr("sandbox_core.config.resolve.file_rules.survey", lambda locations, presets: host)
    requests = [configs.request(action, target) for action in ("read", "write") for target in TARGETS]
    others = [("connect", "example.com"), ("tool", "x"), ("tool", "y"), ("command", "make")]
    requests += [configs.request(*pair) for pair in others]

    @given(GLOBAL_FILES, PROJECT_FILES, st.booleans(), st.lists(PROJECT_FILES, min_size=1, max_size=2))
    def check(inherited, first, trusted, rewrites):
        shutil.rmtree(world.locations.state_dir, ignore_errors=True)
        configs.put("global", nested(inherited))
        session = enforce(configs, first)
        if session.problem:
            return
        if trusted and session.untrusted():
            session.trust(session.untrusted()[1])
        accepted = session.policy(Options())
        for settings in rewrites:
            assert configs.store().before_inside_write()
            configs.put("project", nested(settings))
            session.refresh()
            for request in requests:
                was, now = (decide(each, request).outcome for each in (accepted, session.policy(Options())))
                assert STRICTNESS.index(now) <= STRICTNESS.index(was), request

    check()
