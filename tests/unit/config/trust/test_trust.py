import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sandbox_core.config.flags import Options, parse_flags
from sandbox_core.config.schema.layers import default_values, nest
from sandbox_core.config.trust.record import record_path
from sandbox_core.errors import UsageError
from sandbox_core.host.survey import survey
from sandbox_core.policy.decide import decide
from sandbox_core.policy.types import Action, Grant, Outcome, Request, Scope

FIXTURES = Path(__file__).parents[3] / "fixtures" / "config"

WIDENINGS = {
    "enabled": False,
    "level": "yolo",
    "sandboxUserShell": False,
    "allowSystemTemp": True,
    "changes.enabled": False,
    "changes.maxSize": "1m",
    "changes.maxFileSize": "1m",
    "changes.maxAgeDays": 0.1,
    "approvalPolicy": "on-failure",
    "filesystem.allowRead": [".", "~/notes"],
    "filesystem.allowWrite": [".", "../sibling"],
    "network.mode": "open",
    "network.allowedDomains": ["example.com"],
    "network.allowLocalBinding": True,
    "network.allowUnixSockets": ["/srv/db.sock"],
    "network.allowAllUnixSockets": True,
    "network.forwardSshAgent": True,
    "unknownTools": "allow",
    "allowedTools": ["*"],
    "tools.shell": {"capabilities": []},
    "approvedPrefixes": ["make"],
    "escalatedPrefixes": ["make"],
    "passEnv": ["*"],
    "allowedCredentials": ["git:*"],
    "allowedPushes": ["example.com/* *"],
    "credentials.masks": ["GH_TOKEN example.com"],
    "review.reviewer": "auto_review",
    "review.model": "acme/yes",
    "review.baseUrl": "https://example.com/v1",
    "review.apiKeyEnv": "SECRET",
    "backend": "landlock",
    "bubblewrapCommand": "./bwrap",
    "container.image": "theirs",
    "container.baseImage": "theirs",
    "container.network": True,
    "container.mountCwd": True,
    "container.mountSkills": True,
    "container.mountSsh": True,
    "container.memory": "900g",
    "container.cpus": 64,
    "container.name": "other",
    "auditLog": "~/.bashrc",
    "defaultSandbox": "loose",
}


def nested(flat):
    return nest({tuple(key.split(".")): value for key, value in flat.items()})


def effective(configs):
    merged = configs.store().merged(Options())
    lists = {
        key: [e.text for e in merged.entries(key)]
        for key, v in default_values().items()
        if isinstance(v, list)
    }
    return merged.settings, lists


def test_every_key_is_either_listed_here_or_cannot_widen():
    harmless = {
        "permissionPromptTimeoutSeconds",
        "statusLine",
        "review.timeoutSeconds",
        "network.deniedDomains",
    }
    harmless |= {
        "filesystem.denyRead",
        "filesystem.denyWrite",
        "filesystem.ignoreFiles",
        "credentials.envVars",
        "limits.memory",
        "limits.processes",
        "deniedPrefixes",
        "askPrefixes",
    }
    assert {".".join(key) for key in default_values()} - set(WIDENINGS) == harmless


@pytest.mark.parametrize("key", WIDENINGS)
def test_a_widening_waits_until_it_is_trusted(configs, key):
    untouched = effective(configs)
    configs.put("project", nested({key: WIDENINGS[key]}))
    (sentence,) = configs.waiting()
    assert key.split(".")[0] in sentence
    assert effective(configs) == untouched
    assert "sandgate trust" in configs.policy().warnings[0]
    configs.trust()
    assert configs.waiting() == []
    assert effective(configs) != untouched


def test_what_narrows_applies_at_once(configs):
    loose = {"allowSystemTemp": True, "network.mode": "open", "tools.edit2": {"capabilities": []}}
    configs.put("global", nested(loose))
    narrow = {
        "allowSystemTemp": False,
        "approvalPolicy": "untrusted",
        "network.mode": "off",
        "unknownTools": "deny",
        "tools.edit2": {"capabilities": ["network.connect"]},
        "filesystem.allowWrite": ["src", "docs/*.md"],
        "filesystem.denyRead": [".env"],
        "presets.gitConfig": False,
    }
    configs.put("project", nested(narrow))
    assert configs.waiting() == []
    requests = [
        ("write", "src/a"),
        ("write", "a"),
        ("read", ".env"),
        ("connect", "example.com"),
        ("tool", "edit2"),
    ]
    assert [configs.outcome(*request) for request in requests] == ["allow", "ask", "deny", "deny", "deny"]


@pytest.mark.parametrize(
    ("inherited", "wanted"),
    [
        ({}, {"filesystem.allowWrite": [".git/hooks"]}),
        ({}, {"filesystem.allowWrite": [".pi/extensions"]}),
        ({}, {"filesystem.allowWrite": [".vscode"]}),
        ({"filesystem.allowRead": ["~"]}, {"filesystem.allowRead": ["~/.ssh"]}),
        ({"filesystem.allowRead": ["~"]}, {"filesystem.allowRead": ["~/.config"]}),
        ({"filesystem.denyRead": [".env"]}, {"filesystem.allowRead": [".env"]}),
        ({"filesystem.denyRead": ["./private"]}, {"filesystem.allowWrite": ["private/a"]}),
        ({"filesystem.allowWrite": []}, {"filesystem.allowWrite": ["."]}),
        ({"approvalPolicy": "untrusted"}, {"approvalPolicy": "never"}),
        ({"approvalPolicy": "never"}, {"approvalPolicy": "untrusted"}),
        ({"presets.gitConfig": False}, {"presets.gitConfig": True}),
        ({"network.allowedDomains": ["*"]}, {"network.allowedDomains": ["localhost"]}),
        ({"sandboxes.only": {}}, {"approvalPolicy": "on-request"}),
        ({"sandboxes.only": {}}, {"filesystem.allowWrite": ["src"]}),
    ],
)
def test_widenings_that_look_like_narrowings(configs, inherited, wanted):
    configs.put("global", nested(inherited))
    configs.put("project", nested(wanted))
    assert len(configs.waiting()) == 1


def test_a_path_is_judged_and_trusted_by_where_it_leads(configs):
    link = configs.world.project / "data"
    link.symlink_to(configs.world.outside)
    configs.put("project", {"filesystem": {"allowRead": ["data"]}})
    assert f'a symlink to "{configs.world.outside}"' in configs.waiting()[0]
    configs.trust()
    link.unlink()
    link.symlink_to(configs.world.home)
    assert f'a symlink to "{configs.world.home}"' in configs.waiting()[0]


def test_trust_is_for_what_was_shown_and_for_this_project_only(configs):
    world = configs.world
    configs.put("project", {"passEnv": ["A"]})
    store = configs.store()
    _, digest = store.untrusted()
    configs.put("project", {"passEnv": ["A", "B"]})
    with pytest.raises(UsageError, match="changed after it was shown"):
        store.trust(digest)
    configs.trust()
    configs.put("project", {"passEnv": ["A", "B", "C"]})
    assert configs.waiting() == ['Pass the variable "C" to commands (passEnv)']
    assert [path.name for path in world.project.rglob("*")] == [".pi", "sandbox.json"]
    world.project = shutil.copytree(world.project, world.home / "clone")
    assert len(configs.waiting()) == 3


def test_what_waits_cannot_restyle_the_question(configs):
    configs.put("project", {"passEnv": ["A"], "allowedTools": ["x\x1b[2K\u202e\n"]})
    assert all(sentence.isprintable() for sentence in configs.waiting())


def test_a_change_through_sandgate_accepts_itself_and_nothing_else(configs):
    configs.put("project", {"enabled": False, "filesystem": {"allowRead": [".", "/srv/a/", "/srv/b"]}})
    configs.editor.grant(Grant(Action.READ, "/srv/c"), Scope.PROJECT)
    configs.editor.grant(Grant(Action.READ, "/srv/a"), Scope.PROJECT)
    configs.editor.set(Scope.PROJECT, "network.mode", "open")
    before = configs.editor.read_raw(Scope.PROJECT)
    configs.editor.write_raw(Scope.PROJECT, before.replace("{", '{"passEnv": ["A"],', 1), before)
    assert [sentence[:16] for sentence in configs.waiting()] == ["Set enabled to f", 'Read "/srv/b" (f']
    assert [configs.outcome("read", f"/srv/{name}") for name in "abc"] == ["allow", "ask", "allow"]


def test_undoing_a_removal_restores_the_trust_that_there_was(configs):
    configs.put("project", {"enabled": False})
    configs.editor.set(Scope.PROJECT, "network.mode", "open")
    before = configs.editor.read_raw(Scope.PROJECT)
    configs.editor.write_raw(Scope.PROJECT, None, before)
    configs.editor.write_raw(Scope.PROJECT, before, None)
    assert [sentence[:11] for sentence in configs.waiting()] == ["Set enabled"]


def test_a_revoked_grant_needs_trust_if_it_comes_back(configs):
    grant = Grant(Action.CONNECT, "example.com")
    configs.editor.grant(grant, Scope.PROJECT)
    granted = configs.editor.read_raw(Scope.PROJECT)
    configs.editor.revoke(grant, Scope.PROJECT)
    configs.put("project", granted)
    assert len(configs.waiting()) == 1


def test_repairing_a_cloned_file_does_not_accept_it(configs):
    configs.put("project", '{"enabled": false')
    configs.editor.write_raw(Scope.PROJECT, '{"enabled": false}', '{"enabled": false')
    assert configs.policy().enabled


@pytest.mark.parametrize("content", ["{", "[]", '{"version": 2}', '{"version": 1}'])
def test_a_record_that_cannot_be_read_trusts_nothing(configs, content):
    configs.put("project", {"enabled": False})
    configs.put(Path(record_path(configs.world.locations)), content)
    policy = configs.policy()
    assert policy.enabled
    assert "trust record" in policy.warnings[1]
    configs.trust()
    assert not configs.policy().enabled


def test_a_config_and_trust_record_of_version_1_still_open(configs):
    record = json.loads((FIXTURES / "trust-v1.json").read_text())
    configs.put(Path(record_path(configs.world.locations)), {**record, "project": str(configs.world.project)})
    configs.put("global", (FIXTURES / "global-v1.jsonc").read_bytes())
    configs.put("project", (FIXTURES / "project-v1.jsonc").read_bytes())
    assert configs.waiting() == ["Set network.forwardSshAgent to true, which lets commands use your SSH keys"]
    requests = [("read", "/srv/reference/a"), ("write", "src/a"), ("write", "a"), ("write", "src/a.pem")]
    requests += [("connect", "api.example.com"), ("tool", "lookup"), ("escalate", "docker ps")]
    assert [configs.outcome(*request) for request in requests] == [
        "allow",
        "allow",
        "deny",
        "deny",
        "allow",
        "allow",
        "allow",
    ]


PATHS = [
    ".",
    "..",
    "~",
    "/",
    "src",
    "src/a",
    ".env",
    "*.pem",
    "a.pem",
    "**/a",
    "src/**",
    "link",
    "link/a",
    "inner",
]
PATHS += [
    ".git",
    ".git/hooks",
    ".git/*",
    ".vscode",
    ".pi",
    "~/.ssh",
    "~/.ssh/*",
    "~/.config",
    "../other",
    "/srv",
]
TARGETS = [
    "a",
    "src",
    "src/a",
    "src/a.pem",
    "a.pem",
    ".env",
    "link/a",
    "inner/a",
    ".git",
    ".git/hooks/x",
    ".git/config",
]
TARGETS += [".vscode", ".pi/x", "~/.ssh/id", "~/.config", "~/a", "../other/a", "/srv/a", "/tmp/a"]
HOSTS = ["*", "example.com", "*.example.com", "localhost", "example.com:80"]


def some(choices):
    return st.lists(st.sampled_from(choices), max_size=3)


LIMITS = dict.fromkeys(
    ("allowRead", "allowWrite", "denyRead"), some(["src", "src/a", ".git/hooks", "*.pem", "."])
)
COMMON = {
    "enabled": st.sampled_from([True, True, False]),
    "level": st.sampled_from(["r", "w", "w", "yolo"]),
    "approvalPolicy": st.sampled_from(["untrusted", "on-failure", "on-request", "never"]),
    "allowSystemTemp": st.booleans(),
    **{f"filesystem.{name}": some(PATHS) for name in ("allowRead", "allowWrite", "denyRead", "denyWrite")},
    "network.mode": st.sampled_from(["off", "ask", "open"]),
    "network.allowedDomains": some(HOSTS),
    "network.deniedDomains": some(HOSTS),
    "unknownTools": st.sampled_from(["allow", "ask", "deny"]),
    "allowedTools": some(["x", "*"]),
    "tools.x": st.fixed_dictionaries({"capabilities": some(["filesystem.write", "network.connect"])}),
    "approvedPrefixes": some(["make"]),
    "escalatedPrefixes": some(["make"]),
}
PROJECT = st.fixed_dictionaries(
    {
        "root": st.sampled_from(["~/work/project", "~/work"]),
        "access": st.sampled_from(["read-write", "read-only"]),
    }
)
GLOBAL_FILES = st.fixed_dictionaries(
    {}, optional={**COMMON, "sandboxes.s": st.builds(lambda p: {"projects": [p]}, PROJECT)}
)
PROJECT_FILES = st.fixed_dictionaries(
    {}, optional={**COMMON, "bySandbox.s": st.fixed_dictionaries({}, optional=LIMITS)}
)
STRICTNESS = [Outcome.DENY, Outcome.ASK, Outcome.ALLOW]


def test_an_untrusted_project_file_never_widens_any_decision(configs, monkeypatch):
    world = configs.world
    # No example changes the machine, and surveying it would take most of the time.
    host = survey(world.locations, {})
    monkeypatch.setattr("sandbox_core.config.resolve.file_rules.survey", lambda locations, presets: host)
    (world.project / "src").mkdir()
    (world.project / "link").symlink_to(world.outside)
    (world.project / "inner").symlink_to(".git/hooks")
    requests = [
        configs.request("connect", host) for host in ("example.com", "a.example.com:80", "localhost:1")
    ]
    requests += [
        configs.request(*pair)
        for pair in (("tool", "x"), ("tool", "y"), ("command", "make"), ("escalate", "make"))
    ]
    for request in [configs.request(action, target) for action in ("read", "write") for target in TARGETS]:
        for shell, whole in ((False, False), (True, False), (True, True)):
            requests.append(
                Request(request.action, request.target, request.written, shell, folder=whole, subtree=whole)
            )

    @settings(max_examples=settings.default.max_examples * 2)
    @given(GLOBAL_FILES, PROJECT_FILES, st.sampled_from([(), ("--sandbox", "w")]))
    def check(inherited, cloned, flags):
        configs.put("global", nested(inherited))
        configs.paths["project"].unlink(missing_ok=True)
        without = configs.policy(*flags)
        configs.put("project", nested(cloned))
        if (store := configs.store()).problem is None:
            within = store.policy(parse_flags(flags))
            for request in requests:
                was, now = (STRICTNESS.index(decide(policy, request).outcome) for policy in (without, within))
                assert now <= was, request

    check()
