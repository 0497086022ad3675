"""What is protected because something will run it."""

import pytest

from sandbox_core.policy.decide import decide
from sandbox_core.policy.types import Action, Request
from tests.support.git import IDENTITY, on_host, repository
from tests.support.policies import make_policy


def asking(world, *names):
    policy = make_policy(world)
    requests = {name: Request(Action.WRITE, f"{world.project}/{name}") for name in names}
    return [name for name, request in requests.items() if not decide(policy, request).allowed]


@pytest.fixture
def project(world):
    world.write(world.home / ".gitconfig", IDENTITY)
    return repository(world, world.project)


def test_the_files_of_hook_managers_and_agents_ask(world):
    names = """
        .husky/pre-commit .pre-commit-config.yaml lefthook.yml .lefthook-local.toml .config/lefthook.yml
        .simple-git-hooks.cjs web/.lintstagedrc.json lint-staged.config.js .overcommit.yml .git-hooks/a/b.rb
        .github/hooks/a.json .claude/agents/a.md .claude/skills/a/SKILL.md .claude/commands/a.md opencode.json
        opencode.jsonc .opencode/plugin/a.js .gemini/.env .agents/skills/a/SKILL.md
    """
    assert asking(world, *names.split()) == names.split()
    ordinary = ".env package.json .github/workflows/a.yml .config/a lefthook.md node_modules/a/.husky/b"
    assert asking(world, *ordinary.split()) == []


@pytest.mark.parametrize(
    ("script", "protected"),
    [
        ("git config --global core.hooksPath tools/hooks", "tools/hooks/pre-commit"),
        ("git config core.hooksPath tools/husky/_", "tools/husky/pre-commit"),
        ("git config core.hooksPath .", "pre-push"),
        ("git init -q inner; git -C inner config core.hooksPath hooks", "inner/hooks/pre-commit"),
        ("git worktree add -q a/b; git config core.hooksPath hooks", "a/b/hooks/pre-commit"),
        ("git config core.hooksPath hooks; mkdir hooks; ln -s ../check hooks/pre-commit", "check"),
        ("mkdir .husky; ln -s ../check .husky/pre-commit", "check"),
        ("mkdir -p .claude/skills; ln -s ../../skills/a .claude/skills/a", "skills/a/SKILL.md"),
        ("mkdir shared; ln -s shared .claude", "shared/settings.json"),
    ],
)
def test_hooks_are_protected_where_they_really_are(world, project, script, protected):
    on_host(world, script)
    assert asking(world, protected, "README", "tools/other") == [protected]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (".husky/pre-commit", "# bash tools/b.sh\n./tools/a.sh src/main.py"),
        (".git/hooks/pre-push", '"$(git rev-parse --show-toplevel)/tools/a.sh"'),
        (".pre-commit-config.yaml", "- id: a\r\n  entry: bash -e tools/a.sh\r\n  files: src/main.py\r\n"),
        (".claude/settings.json", r'{"command": "\"$CLAUDE_PROJECT_DIR\"/tools/a.sh"}'),
        (".mcp.json", '{"command": "sh", "args": ["tools/a.sh", "src/main.py"]}'),
    ],
)
def test_a_script_that_a_hook_starts_is_protected(world, project, file, text):
    names = ("tools/a.sh", "tools/b.sh", "src/main.py")
    for name in names:
        world.write(name)
    world.write(file, text)
    assert asking(world, *names) == ["tools/a.sh"]
