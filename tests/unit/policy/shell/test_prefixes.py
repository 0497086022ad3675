import pytest

from sandbox_core.policy.commands import command_covers, command_warning, propose_command
from tests.support.commands import bare_policy, command

EMPTY = bare_policy()


@pytest.mark.parametrize(
    "line, rule",
    [
        ("cd x && tool a | grep b", "tool a"),
        ("cargo test --all", "cargo test"),
        ("git push origin main", "git push"),
        ("npm run build -- --watch", "npm run build"),
        ("python3.12 -m pytest -q", "python3.12 -m pytest"),
        ("bash scripts/deploy.sh prod", "bash scripts/deploy.sh"),
        ("uv run python tool.py x", "uv run python tool.py"),
        ("timeout 60 cargo test -q", "timeout 60 cargo test"),
        ("sh -c 'make all 2>&1 | tail'", "make all"),
        ("rm -rf build", "rm -rf build"),
        ("make all && make install", "make"),
        ("'my tool' go", "'my tool' go"),
    ],
)
@pytest.mark.parametrize("escalated", [False, True])
def test_the_proposal_names_what_is_new_and_every_step_covers(line, rule, escalated):
    request = command(line, escalated)
    proposal = propose_command(EMPTY, request, None)
    assert proposal.rule == rule
    assert rule in proposal.steps
    for step in proposal.steps:
        assert command_covers(EMPTY, step, request)
        assert command_warning(step) is None


def test_an_escalation_without_a_subcommand_is_kept_whole():
    assert propose_command(EMPTY, command("pytest -q"), None).rule == "pytest"
    assert propose_command(EMPTY, command("cat /etc/hosts", True), None).rule == "cat /etc/hosts"


@pytest.mark.parametrize(
    "line",
    [
        "bash",
        "zsh -c 'touch x'",
        "/usr/bin/python3 -c 'print(1)'",
        "PYTHON3 -c 1",
        "python -",
        "python /dev/stdin",
        "node -e 1",
        "perl -e 1",
        "env python",
        "env A=1 make",
        "sudo -u root make",
        "uv run python -c 1",
        "xargs rm",
        "awk 1",
        "git -c a=b push",
        "git config --global user.name x",
        "make && touch x",
        "make > out",
        "$TOOL a",
    ],
)
def test_some_lines_can_only_be_approved_once(line):
    for suggested in (None, line.split()[:1], line.split()[:2]):
        assert propose_command(EMPTY, command(line, True), suggested).rule == ""


@pytest.mark.parametrize(
    "line, suggested, rule",
    [
        ("cargo test --all x", ["cargo", "test", "--all"], "cargo test --all"),
        ("cargo test", ["rm"], "cargo test"),
        ("cargo test", [], "cargo test"),
        ("python tool.py", ["python"], "python tool.py"),
        ("python -m pytest", ["python", "-m"], "python -m pytest"),
        ("git push", ["git"], "git push"),
    ],
)
def test_the_agents_prefix_is_only_a_suggestion(line, suggested, rule):
    assert propose_command(EMPTY, command(line, True), suggested).rule == rule


def test_a_rule_covers_only_if_the_whole_line_then_passes():
    both = command("cargo test && touch x")
    assert not command_covers(EMPTY, "cargo test", both)
    assert command_covers(bare_policy(plain=["touch"]), "cargo test", both)
    for rule in ("", "'open", "cargo build"):
        assert not command_covers(EMPTY, rule, command("cargo test"))


@pytest.mark.parametrize("rule", ["bash", "python -c", "/bin/sh", "env", "git", "sudo", "npx"])
def test_a_typed_rule_that_approves_everything_gets_a_warning(rule):
    assert "every command" in command_warning(rule)
