"""Dotted keys, `filesystem.deny` and `credentials`."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox_core.config.jsonc.parser import parse
from sandbox_core.config.load.sources import SANDGATE, ConfigFile, to_layer
from sandbox_core.host.environment import command_environment
from sandbox_core.policy.types import Scope

DENIALS = [
    {"filesystem.denyRead": ["secret"]},
    {"filesystem.denyRead": "secret", "filesystem": {"denyRead": ["other"]}},
    {"filesystem": {"deny": ["secret"]}},
    {"filesystem.deny": ["secret"], "filesystem": None},
    {"credentials": {"files": [{"path": "secret", "mode": "deny"}]}},
    {"credentials.files": [{"path": "secret"}]},
]


@pytest.mark.parametrize("file", ["global", "project"])
@pytest.mark.parametrize("settings", DENIALS)
def test_a_denial_applies_at_once_in_any_spelling(configs, file, settings):
    configs.put(file, settings)
    policy = configs.policy()
    assert [configs.outcome(action, "secret", policy) for action in ("read", "write")] == ["deny", "deny"]
    assert policy.warnings == ()


def test_trust_applies_to_a_dotted_key(configs):
    configs.put("project", {"network.mode": "off", "filesystem.allowRead": [".", "/srv/data"]})
    assert configs.outcome("connect", "example.com:443") == "deny"
    assert configs.outcome("read", "/srv/data/a") == "ask"
    configs.trust()
    assert configs.outcome("read", "/srv/data/a") == "allow"


def test_dotted_keys_in_a_named_sandbox(configs):
    projects = [{"root": str(configs.world.project), "access": "read-write"}]
    configs.put("global", {"sandboxes": {"a.b": {"projects": projects, "filesystem.deny": ["secret"]}}})
    assert (configs.outcome("read", "secret"), configs.outcome("read", "other")) == ("deny", "allow")


@pytest.mark.parametrize(("nested", "dotted"), [("open", "off"), ("off", "open")])
def test_of_two_values_the_stricter_applies(configs, nested, dotted):
    configs.put("global", {"network": {"mode": nested}, "network.mode": dotted})
    assert configs.outcome("connect", "example.com:443") == "deny"
    assert '"off" applies' in configs.policy().lapses[0]


def test_a_bad_entry_does_not_take_the_others_with_it(configs):
    configs.put("global", {"filesystem": {"deny": [3, "secret"]}})
    assert configs.outcome("read", "secret") == "deny"
    assert "filesystem.deny is not fully in force" in configs.policy().lapses[0]


def test_a_denied_variable_is_never_passed_and_a_mask_with_no_host_denies(configs):
    entries = [{"name": "PLAIN", "mode": "deny"}, {"name": "GH_TOKEN", "mode": "mask"}]
    configs.put("global", {"passEnv": ["*"]})
    configs.put("project", {"credentials": {"envVars": entries}})
    policy = configs.policy()
    given = command_environment(policy, {"PLAIN": "1", "GH_TOKEN": "2", "MY_TOKEN": "3"})
    assert given.keys() & {"PLAIN", "GH_TOKEN", "MY_TOKEN"} == {"MY_TOKEN"}
    (lapse,) = policy.lapses
    assert '"GH_TOKEN" is denied outright' in lapse


NAMES = "credentials credential files envVars path name mode deny filesystem.deny network.mode presets.x"
MORE = "sandboxes.a sandboxes.a.projects bySandbox.a.denyRead tools.a review.model credentials.files ."
keys = st.sampled_from(f"{NAMES} {MORE}".split())
values = st.recursive(
    st.sampled_from([None, True, 0, "", "deny", "off", "a"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(keys.filter(lambda key: key not in ("files", "mode")), values), st.booleans())
def test_nothing_under_these_keys_stops_a_file_from_loading(settings, is_global):
    file = ConfigFile("/p/.pi/sandbox.json", Scope.GLOBAL if is_global else Scope.PROJECT, SANDGATE)
    layer = to_layer(file, parse(json.dumps({**settings, "level": "r"}), file.path), "/h")
    assert layer.values["level",] == "r"


@pytest.mark.parametrize("settings", DENIALS)
def test_the_editor_finds_an_entry_in_any_spelling(configs, settings):
    path = configs.put("project", settings)
    before = path.read_text()
    configs.editor.add(Scope.PROJECT, "filesystem.denyRead", "secret")
    assert path.read_text() == before
    configs.editor.add(Scope.PROJECT, "filesystem.denyRead", "new")
    assert configs.editor.remove(Scope.PROJECT, "filesystem.denyRead", "secret")
    assert (configs.outcome("read", "secret"), configs.outcome("read", "new")) == ("allow", "deny")


def test_the_editor_sets_and_unsets_a_dotted_key_in_place(configs):
    path = configs.put("global", '{\n  "network.mode": "off" // why\n}\n')
    configs.editor.set(Scope.GLOBAL, "network.mode", "open")
    assert path.read_text() == '{\n  "network.mode": "open" // why\n}\n'
    assert configs.editor.unset(Scope.GLOBAL, "network")
    assert configs.outcome("connect", "example.com:443") == "ask"
