"""Other spellings of a name: in case, in Unicode, and on macOS."""

import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox_core.errors import UsageError
from sandbox_core.host.links import with_targets
from sandbox_core.host.requests import is_repository, path_request
from sandbox_core.host.volumes import folder_ignores_case
from sandbox_core.linux.guard.creation_cache import CreationCache
from sandbox_core.policy.decide import decide
from sandbox_core.policy.path_proposals import path_covers, propose_path
from sandbox_core.policy.patterns import PathRule
from sandbox_core.policy.rule_set import RuleSet
from sandbox_core.policy.types import Action, Request
from tests.support.policies import ScriptedGatekeeper, make_policy

FI, LONG_S, KELVIN, JOINER = "\ufb01", "\u017f", "\u212a", "\u200d"


def denial(text):
    return PathRule.parse(text, "test", base="/p", home="/h", deny=True)


@pytest.mark.parametrize(
    ("name", "ground"),
    [
        (f".git/con{FI}g", "protected"),
        (f".git/hook{LONG_S}/pre-commit", "protected"),
        (f".g{JOINER}it/config", "protected"),
        (f"{JOINER}.git/hoo{KELVIN}s/pre-commit", "protected"),
        (".git./config.", "protected"),
        ("GIT~1/config", "protected"),
        (".envrc\ufe0f", "protected"),
        (f".pi/{LONG_S}andbox.json", "own"),
        (".PI/Sandbox.json", "own"),
        (f"../../.{LONG_S}sh/config", "secret"),
        (f"../../.pro{FI}le", "protected"),
    ],
)
def test_built_in_rules_hold_under_every_spelling(world, name, ground):
    policy = make_policy(world, allow_write=["~"])
    request = path_request(Action.WRITE, str(world.project / name))
    assert decide(policy, request).ground == ground
    if ground != "own":
        proposed = propose_path(policy, request, is_repository).rule
        rule = PathRule.parse(proposed, "test", base=policy.project, home=policy.home)
        assert path_covers(policy, rule, request)


@pytest.mark.parametrize(
    ("entry", "path"),
    [
        (".env", "/p/a/.ENV"),
        (".env", "/p/.env."),
        ("./straße", "/P/STRASSE/a"),
        ("*.key", f"/p/a.{KELVIN}ey"),
        ("./café", "/p/CAFE\u0301"),
        ("secret*", f"/p/se{JOINER}cret.txt"),
    ],
)
def test_a_deny_entry_folds_only_where_the_volume_does(entry, path):
    assert RuleSet([denial(entry)], ignores_case=lambda _: True).match(path)
    assert not RuleSet([denial(entry)], ignores_case=lambda _: False).match(path)


LETTERS = st.text(f"aAJs.{LONG_S}{JOINER}\u030c\u0301ß/", min_size=1, max_size=6)


@given(LETTERS, st.sampled_from(["", "*"]), LETTERS)
def test_folding_never_loses_a_match(start, wildcard, rest):
    rule, path = denial(f"./x{start}{wildcard}"), f"/p/x{start}{rest}".rstrip("/")
    exact = bool(RuleSet([rule]).match(path))
    assert bool(RuleSet([rule], ignores_case=lambda _: False).match(path)) == exact
    assert bool(RuleSet([rule], ignores_case=lambda _: True).match(path)) >= exact


@pytest.mark.parametrize("name", ["lefthook.yml", "OpenCode.json", f"{JOINER}.envrc", ".envrc."])
def test_a_folder_known_to_be_open_does_not_admit_a_protected_name(world, name):
    policy = make_policy(world)
    cache = CreationCache(ScriptedGatekeeper(policy), policy)
    assert all(cache.may_create(f"{world.project}/{number}") for number in range(40))
    assert not cache.may_create(f"{world.project}/{name}")


def test_two_files_that_differ_in_case_are_not_taken_for_one(world):
    for name in ("readme", "README"):
        world.write(name)
    assert folder_ignores_case(str(world.project)) == (len(list(world.project.iterdir())) == 1)


@pytest.mark.parametrize(
    "prefix", ["/System/Volumes/Data", "/.nofollow", "/.resolve/1", "/.NoFollow/system/volumes/data"]
)
def test_macos_prefixes_are_mapped_back(world, monkeypatch, prefix):
    monkeypatch.setattr(sys, "platform", "darwin")
    key = "/Users/one/.ssh/id"
    (world.project / "link").symlink_to(prefix + key)
    assert path_request(Action.READ, prefix + key, by_shell=False) == Request(
        Action.READ, key, by_shell=False
    )
    assert path_request(Action.READ, f"{world.project}/link").target == key
    assert RuleSet(with_targets([denial(prefix + key)])).match(key)


def test_what_only_looks_like_a_macos_prefix_stays(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    for path in ("/System/Volumes/Data/.fseventsd", "/System/Volumes/Data/UsersX", "/.nofollowed/a"):
        assert path_request(Action.READ, path).target == path
    with pytest.raises(UsageError, match="by its number"):
        path_request(Action.READ, "/.nofollow/.vol/1/2")
