from dataclasses import replace

import pytest

from sandbox_core.host.requests import is_repository, path_request
from sandbox_core.policy.decide import decide
from sandbox_core.policy.path_proposals import propose_path
from sandbox_core.policy.types import Action, Approval, Level, Quiet
from tests.support.policies import make_policy


def request(world, action, path, by_shell=True, **flags):
    path = str(world.project / str(path).replace("~", str(world.home), 1))
    return replace(path_request(Action(action), path, by_shell), **flags)


def verdict(world, policy, action, path, **options):
    decision = decide(policy, request(world, action, path, **options))
    return f"{decision.outcome} {decision.ground}"


@pytest.mark.parametrize(
    ("lists", "action", "path", "expected"),
    [
        ({}, "read", "a", "allow allowed"),
        ({}, "write", "a/b", "allow allowed"),
        ({}, "read", "../sibling", "ask default"),
        ({}, "write", "/tmp/x", "ask default"),
        ({}, "read", "/usr/lib/x", "allow runtime"),
        ({}, "write", "/usr/lib/x", "ask default"),
        ({}, "write", "/dev/null", "allow runtime"),
        ({"allow_write": []}, "write", "a", "ask default"),
        ({"allow_read": [], "allow_write": ["out"]}, "read", "out/a", "allow allowed"),
        ({"deny_write": ["*.key"], "allow_write": [".", "a.key"]}, "write", "a.key", "deny denied"),
        ({"deny_write": ["*.key"]}, "read", "a.key", "allow allowed"),
        ({"deny_read": ["./private"]}, "read", "private/a", "deny denied"),
        ({"deny_read": ["./private"]}, "write", "private/a", "deny denied"),
        ({"deny_read": ["./private"], "allow_read": ["private/ok"]}, "read", "private/ok/a", "allow allowed"),
        ({"deny_read": ["./private"], "allow_read": ["private"]}, "read", "private/a", "allow allowed"),
        ({"deny_read": [".env"], "allow_read": ["deep/er"]}, "read", "deep/er/.env", "deny denied"),
        ({"deny_read": [".env"], "allow_read": ["deep/.env"]}, "read", "deep/.env", "allow allowed"),
        ({"deny_read": ["secrets/**"], "allow_read": ["secrets/a"]}, "read", "secrets/a/b", "deny denied"),
        ({"deny_read": ["~"]}, "read", "~/notes", "ask default"),
        ({"deny_read": ["~"]}, "write", "a", "allow allowed"),
        ({"deny_read": ["~"], "allow_read": ["/"]}, "read", "~/notes", "ask default"),
        ({"deny_read": ["~"], "allow_write": ["/"]}, "write", "~/notes", "ask default"),
        ({"allow_read": ["/"]}, "read", "~/.ssh/id_ed25519", "ask secret"),
        ({"allow_read": ["~/.pi"]}, "read", "~/.pi/agent/auth.json", "ask secret"),
        ({"allow_read": ["~/.ssh"]}, "read", "~/.ssh/id_ed25519", "allow allowed"),
        ({"allow_read": ["~/.ssh"], "allow_write": ["~"]}, "write", "~/.ssh/config", "ask secret"),
        ({"allow_write": ["~"]}, "write", "~/.bashrc", "ask protected"),
        ({"allow_write": ["~/.bashrc"]}, "write", "~/.bashrc", "allow allowed"),
        ({"allow_write": [".", ".git"]}, "write", ".git/config", "ask protected"),
        ({"allow_write": [".", ".git/hooks"]}, "write", ".git/hooks/pre-commit", "allow allowed"),
        ({"allow_write": [".pi/sandbox.json"]}, "write", ".pi/sandbox.json", "deny own"),
        ({"allow_write": ["/"]}, "write", "~/.pi/agent/sandbox.json", "deny own"),
        ({"allow_write": ["/"]}, "write", "~/.local/state/sandgate/audit/x", "deny own"),
        ({"level": Level.READ}, "write", "a", "deny level"),
        ({"level": Level.YOLO}, "write", "~/.bashrc", "allow off"),
        ({"approval": Approval.NEVER}, "read", "../sibling", "deny default"),
        ({"locked": "No sandbox was chosen."}, "read", "a", "deny locked"),
    ],
)
def test_the_order_of_rules(world, lists, action, path, expected):
    assert verdict(world, make_policy(world, **lists), action, path) == expected


@pytest.mark.parametrize(
    "path",
    [
        ".pi/extensions/x.js",
        ".mcp.json",
        "sub/.envrc",
        ".vscode/tasks.json",
        ".git/config",
        ".GIT/Config",
        ".git/commondir",
        ".git/hooks/pre-commit",
        "nested/.git/hooks/post-merge",
        "nested/.git",
        ".git/modules/lib/a/config",
        ".git/worktrees/w/config.worktree",
    ],
)
def test_protected_paths_ask_before_they_exist(world, path):
    assert verdict(world, make_policy(world), "write", path) == "ask protected"


@pytest.mark.parametrize(
    "path",
    [
        ".git/index.lock",
        ".git/refs/heads/config",
        ".git/modules/lib/refs/heads/hooks/x",
        ".git/hooks/pre-commit.sample",
        ".gitignore",
        ".vscode/extensions.json",
        "node_modules/left/.vscode/settings.json",
    ],
)
def test_their_neighbours_do_not(world, path):
    assert verdict(world, make_policy(world), "write", path) == "allow allowed"


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (".pi", "deny own"),
        (".git", "ask protected"),
        ("sub/.vscode", "ask protected"),
        ("build", "deny denied"),
        ("vault", "deny denied"),
        ("src", "allow allowed"),
    ],
)
def test_moving_a_folder_counts_what_is_below_it(world, path, expected):
    policy = make_policy(world, deny_write=["build/keep"], deny_read=["vault/key"])
    assert verdict(world, policy, "write", path, folder=True, subtree=True) == expected


def test_a_link_is_judged_by_its_target_and_denied_by_either_name(world):
    (world.project / "out").symlink_to(world.outside)
    (world.project / ".env").symlink_to("plain")
    policy = make_policy(world, deny_read=[".env"])
    assert verdict(world, policy, "read", "out/a") == "ask default"
    assert verdict(world, policy, "read", ".env") == "deny denied"


def test_a_protected_folder_that_is_a_link_is_protected_under_both_names(world):
    (world.project / "agent-settings").mkdir()
    (world.project / ".pi").symlink_to("agent-settings")
    policy = make_policy(world)
    assert verdict(world, policy, "write", ".pi/extensions/x.js") == "ask protected"
    assert verdict(world, policy, "write", "agent-settings/extensions/x.js") == "ask protected"
    assert verdict(world, policy, "write", "agent-settings/sandbox.json") == "deny own"


def test_the_session_is_out_of_reach_whatever_is_allowed(world):
    policy = make_policy(world, allow_write=["/", world.locations.socket])
    assert verdict(world, policy, "read", world.locations.socket) == "deny own"


def test_the_file_tools_get_neither_the_runtime_nor_the_kernel(world):
    assert verdict(world, make_policy(world), "read", "/usr/lib/x", by_shell=False) == "ask default"
    everything = make_policy(world, allow_write=["/"])
    assert verdict(world, everything, "read", "/proc/1/environ", by_shell=False) == "ask secret"
    assert verdict(world, everything, "write", "/dev/pts/0", by_shell=False) == "deny own"


def test_the_private_temp_folder_is_writable_at_every_level(world):
    policy = make_policy(world, level=Level.READ)
    assert verdict(world, policy, "write", f"{policy.private_temp}/repo/.git/config") == "allow runtime"


def test_only_missing_parents_of_a_writable_folder_may_be_made(world):
    policy = make_policy(world, allow_write=[world.outside / "a" / "b"])
    assert verdict(world, policy, "write", world.outside / "a", new_folder=True) == "allow allowed"
    assert verdict(world, policy, "write", world.outside / "a") == "ask default"
    assert verdict(world, policy, "write", world.outside / "c", new_folder=True) == "ask default"


@pytest.mark.parametrize(
    ("action", "path", "quiet"),
    [
        ("read", "~/.npmrc", Quiet.ABSENT),
        ("read", "~/.bashrc", Quiet.ABSENT),
        ("read", "../pyproject.toml", Quiet.ABSENT),
        ("read", "../sibling/pyproject.toml", None),
        ("read", "..", Quiet.FILTERED),
        ("read", "~/.cache", Quiet.FILTERED),
        ("read", "~/.ssh/config", None),
        ("write", "/usr/lib/python3/__pycache__/x.pyc", Quiet.REFUSED),
        ("write", "~/.bash_history", Quiet.REFUSED),
        ("write", "~/.cache/tool/x", None),
    ],
)
def test_what_tools_do_in_passing_is_quiet_for_the_shell_alone(world, action, path, quiet):
    policy = make_policy(world)
    assert decide(policy, request(world, action, path)).quiet is quiet
    assert decide(policy, request(world, action, path, by_shell=False)).quiet is None


def test_a_denied_git_config_looks_absent_so_that_git_still_runs(world):
    world.write(world.home / ".gitconfig")
    decision = decide(make_policy(world, deny_read=["~/.gitconfig"]), request(world, "read", "~/.gitconfig"))
    assert (decision.outcome, decision.quiet) == ("deny", Quiet.ABSENT)


@pytest.mark.parametrize(
    ("action", "path", "rule"),
    [
        ("read", "~/work/sibling/src/deep/a.py", "~/work/sibling"),
        ("read", "~/Documents/ref/a.txt", "~/Documents/ref"),
        ("read", "~/notes.txt", "~/notes.txt"),
        ("read", "/file", "/file"),
        ("read", "/etc/private.conf", "/etc/private.conf"),
        ("read", "~/.ssh/id_ed25519", "~/.ssh/id_ed25519"),
        ("write", "~/.cache/tool/a/b", "~/.cache/tool"),
        ("write", "~/.cache/tool", "~/.cache/tool"),
        ("write", "~/.npm/_cacache/tmp/x", "~/.npm"),
        ("write", ".git/config", "./.git/config"),
    ],
)
def test_the_proposed_rule(world, action, path, rule):
    (world.home / ".git").mkdir()
    (world.home / "work/sibling/.git").mkdir(parents=True)
    proposal = propose_path(make_policy(world), request(world, action, path), is_repository)
    assert proposal.rule == rule
    assert rule in proposal.steps


def test_steps_stop_where_a_rule_would_no_longer_cover_a_secret(world):
    proposal = propose_path(make_policy(world), request(world, "read", "~/.ssh/id"), is_repository)
    assert proposal.steps == ("~/.ssh/id", "~/.ssh")
