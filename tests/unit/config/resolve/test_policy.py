"""How files and grants merge into a policy."""

import dataclasses
import os
import sys

import pytest

from sandbox_core.config.flags import Options
from sandbox_core.errors import UsageError
from sandbox_core.policy.model import Prefix
from sandbox_core.policy.types import Action, Grant, Ground

EVERYTHING = {
    "enabled": False,
    "level": "r",
    "approvalPolicy": "untrusted",
    "permissionPromptTimeoutSeconds": 0,
    "sandboxUserShell": False,
    "statusLine": False,
    "network": {
        "mode": "off",
        "allowedDomains": ["example.com"],
        "deniedDomains": ["bad.example.com"],
        "allowLocalBinding": True,
        "allowUnixSockets": ["~/run/db.sock"],
        "allowAllUnixSockets": True,
        "forwardSshAgent": True,
    },
    "unknownTools": "deny",
    "allowedTools": ["mcp__docs__*"],
    "tools": {"subagent": {"capabilities": []}},
    "approvedPrefixes": ["cargo test", ["git", "log", "a b"]],
    "deniedPrefixes": ["git push --force"],
    "askPrefixes": ["terraform apply"],
    "escalatedPrefixes": ["docker ps"],
    "passEnv": ["CI_*"],
    "credentials": {"envVars": ["CI_KEY"], "masks": ["GH_TOKEN api.example.com"]},
    "allowedCredentials": ["git:example.com"],
    "allowedPushes": ["example.com/team/app topic/*"],
    "review": {
        "reviewer": "auto_review",
        "model": "small",
        "baseUrl": "https://api.example.com/v1",
        "apiKeyEnv": "REVIEW_KEY",
        "timeoutSeconds": 5,
    },
    "backend": "docker",
    "bubblewrapCommand": "~/bin/bwrap",
    "container": {
        "image": "mine:1",
        "baseImage": "base:1",
        "network": True,
        "mountCwd": True,
        "mountSkills": True,
        "mountSsh": True,
        "memory": "1g",
        "cpus": 1,
        "name": "box",
    },
    "auditLog": "~/audit.jsonl",
    "limits": {"memory": "4g", "processes": 2000},
    "changes": {"enabled": False, "maxSize": "1g", "maxFileSize": "1m", "maxAgeDays": 1},
}


def test_with_no_file_only_the_project_is_open(configs):
    policy = configs.policy()
    assert [configs.outcome(action, "x", policy) for action in ("read", "write")] == ["allow", "allow"]
    assert configs.outcome("read", "../x", policy) == configs.outcome("connect", "example.com") == "ask"
    assert (policy.warnings, policy.prompt_timeout) == ((), 600)


def test_a_file_can_set_every_field_of_a_policy(configs):
    default = configs.policy()
    configs.put("global", EVERYTHING)
    policy = configs.policy()
    not_keys = {"project", "home", "private_temp", "files", "ceiling", "locked", "sources", "warnings"}
    not_keys |= {"sandbox_name", "sandbox_names"}

    def unchanged(ours, theirs):
        for field in dataclasses.fields(ours):
            mine, other = getattr(ours, field.name), getattr(theirs, field.name)
            if field.name not in not_keys:
                yield from (
                    unchanged(mine, other)
                    if dataclasses.is_dataclass(mine)
                    else [field.name] * (mine == other)
                )

    assert list(unchanged(policy, default)) == []
    source = str(configs.paths["global"])
    assert policy.prefixes[1:] == (
        Prefix(("git", "log", "a b"), source),
        Prefix(("docker", "ps"), source, True),
    )
    assert policy.backend.bubblewrap_command == str(configs.world.home / "bin/bwrap")


def test_scalars_come_from_the_project_and_lists_are_joined(configs):
    configs.put("global", {"permissionPromptTimeoutSeconds": 5, "filesystem": {"denyWrite": ["a", "b"]}})
    configs.put("project", {"permissionPromptTimeoutSeconds": 9, "filesystem": {"denyWrite": ["b", "c"]}})
    policy = configs.policy()
    assert policy.prompt_timeout == 9
    sources = [(rule.text, rule.source) for rule in policy.files.deny_write]
    assert sources == [
        ("a", str(configs.paths["global"])),
        ("b", str(configs.paths["global"])),
        ("c", str(configs.paths["project"])),
    ]


def test_a_list_replaces_its_default_with_a_warning(configs):
    configs.put("global", {"filesystem": {"allowWrite": []}})
    assert (configs.outcome("read", "x"), configs.outcome("write", "x")) == ("allow", "ask")
    assert [warning.split()[0] for warning in configs.policy().warnings] == ["allowWrite"]
    configs.put("global", {"filesystem": {"allowWrite": [], "allowRead": []}})
    assert configs.outcome("read", "x") == "ask"
    assert [warning.split()[0] for warning in configs.policy().warnings] == ["allowWrite", "allowRead"]


def test_the_agents_folder_can_move(configs):
    configs.world.env["PI_CODING_AGENT_DIR"] = "~/elsewhere"
    configs.put(configs.world.home / "elsewhere/sandbox.json", {"level": "r"})
    assert configs.policy().level == "r"


def test_a_preset_can_be_switched_off(configs):
    gitconfig = str(configs.put(configs.world.home / ".gitconfig", "[user]\n"))
    assert configs.policy().files.host.runtime_read.match(gitconfig)
    configs.put("project", {"presets": {"gitConfig": False}})
    assert not configs.policy().files.host.runtime_read.match(gitconfig)


def test_every_config_file_its_target_and_the_audit_log_are_out_of_reach(configs):
    target = configs.put("dotfiles/permissions.json", {})
    configs.put(
        "global", {"filesystem": {"allowWrite": ["~"], "ignoreFiles": ["hide"]}, "auditLog": "log/a.jsonl"}
    )
    configs.paths["global_permissions"].symlink_to(target)
    policy = configs.policy()
    for path in (*configs.paths.values(), target, "hide", "log/a.jsonl", "log/a.jsonl.1"):
        assert configs.decide("write", path, policy).ground is Ground.OWN, path
    assert configs.outcome("write", "log/other", policy) == "allow"


def test_a_symlinked_entry_covers_its_target_unless_the_agent_could_have_made_it(configs):
    world = configs.world
    for link, target in (
        (world.home / "data", "a"),
        (world.project / "out", "b"),
        (world.project / "keys", "a/k"),
    ):
        link.symlink_to(world.outside / target)
    configs.put(
        "global", {"filesystem": {"allowRead": ["~/data", "out"], "allowWrite": [], "denyRead": ["./keys"]}}
    )
    outcomes = [configs.outcome("read", world.outside / name) for name in ("a/x", "b/x", "a/k/x")]
    assert outcomes == ["allow", "ask", "deny"]


def test_deny_lists_ignore_case_on_macos(configs, monkeypatch):
    configs.put("global", {"filesystem": {"denyWrite": [".env"]}})
    assert configs.outcome("write", ".ENV") == "allow"
    monkeypatch.setattr(sys, "platform", "darwin")
    assert configs.outcome("write", ".ENV") == "deny"


def temp_folders(policy):
    return [rule.anchor for rule in policy.files.allow_write if rule.note == "allowSystemTemp"]


def test_system_temp_is_tmp_tmpdir_and_the_macos_user_folder(configs, monkeypatch):
    world = configs.world
    world.env["TMPDIR"] = str(world.outside)
    assert temp_folders(configs.policy()) == []
    configs.put(
        "global", {"allowSystemTemp": True, "filesystem": {"allowWrite": [], "denyWrite": ["/tmp/keep"]}}
    )
    assert temp_folders(configs.policy()) == [os.path.realpath("/tmp"), str(world.outside)]
    assert (configs.outcome("write", "/tmp/x"), configs.outcome("write", "/tmp/keep")) == ("allow", "deny")
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(os, "confstr", lambda name: f"{world.root}/tmp/")
    assert temp_folders(configs.policy())[2:] == [f"{world.root}/tmp"]


@pytest.mark.parametrize("folder", ["/", "/etc", "relative", "/missing", "HOME"])
def test_an_unsafe_temp_folder_is_left_out_with_a_warning(configs, folder):
    configs.world.env["TMPDIR"] = configs.world.env.get(folder, folder)
    configs.put("global", {"allowSystemTemp": True})
    policy = configs.policy()
    assert temp_folders(policy) == [os.path.realpath("/tmp")]
    assert "allowSystemTemp leaves out" in policy.warnings[0]


def test_session_grants_add_to_the_policy_and_keep_the_project(configs):
    configs.put("global", {"approvalPolicy": "untrusted"})
    cases = [
        (Grant(Action.READ, "/srv/a"), "read", "/srv/a/x"),
        (Grant(Action.WRITE, "~/b"), "write", "~/b/x"),
        (Grant(Action.CONNECT, "*.example.com"), "connect", "a.example.com"),
        (Grant(Action.CONNECT, "/srv/db.sock"), "connect", "/srv/db.sock"),
        (Grant(Action.TOOL, "search"), "tool", "search"),
        (Grant(Action.COMMAND, "cargo test"), "command", "cargo test -q"),
        (Grant(Action.COMMAND, "docker ps", escalated=True), "escalate", "docker ps"),
    ]
    before, after = configs.policy(), configs.policy(grants=[grant for grant, _, _ in cases])
    for _, action, target in cases:
        assert configs.outcome(action, target, before) != "allow"
        decision = configs.decide(action, target, after)
        assert (decision.outcome, decision.source) == ("allow", "session"), target
    assert configs.outcome("escalate", "cargo test", after) == "ask"
    assert configs.outcome("write", "x", after) == "allow"
    with pytest.raises(UsageError):
        configs.policy(grants=[Grant(Action.CONNECT, "not a host")])


def test_the_agents_own_files_are_readable_and_policies_are_cached(configs):
    store = configs.store()
    policy = store.policy(Options(), (), ("/srv/pi/docs",))
    assert configs.outcome("read", "/srv/pi/docs/a.md", policy) == "allow"
    assert configs.outcome("write", "/srv/pi/docs/a.md", policy) == "ask"
    assert store.policy(Options(), (), ("/srv/pi/docs",)) is policy
