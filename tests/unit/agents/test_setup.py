"""What `sandgate setup` does to files as people really have them, and how arguments are shared out."""

import json
import tomllib
from pathlib import Path

import pytest

from sandbox_core.agents.codex.config_file import TomlAddition
from sandbox_core.agents.hooked.settings_files import read_settings
from sandbox_core.agents.registry import agent_named, all_agents
from sandbox_core.agents.versions import version_check
from sandbox_core.errors import ConfigError, SaveError
from tests.support.world import REPOSITORY

FILES = {
    "claude": ".claude/settings.json",
    "gemini": ".gemini/settings.json",
    "opencode": ".config/opencode/opencode.json",
}
EACH_AGENT = pytest.mark.parametrize("name", FILES)


def set_up(world, name, remove=False):
    agent = agent_named(name)
    plan = agent.plan_setup(world.locations, remove)
    (agent.remove_setup if remove else agent.set_up)(world.locations, plan)
    return plan


@EACH_AGENT
@pytest.mark.parametrize(
    "content",
    [
        None,
        b"",
        b'{"theme":"dark"}',
        b'\xef\xbb\xbf{\r\n\t// mine\r\n\t"theme": "d\xc3\xa9j\xc3\xa0",\r\n}\r\n',
        '{"theme": "dark"}'.encode("utf-16"),
        b'{"disableAllHooks": true, "shell": "/bin/zsh", "hooks": {"PreToolUse": [1], "BeforeTool": []}}',
    ],
)
def test_removal_restores_every_byte(world, name, content):
    path = world.home / FILES[name]
    if content is not None:
        world.write(path).write_bytes(content)

    set_up(world, name)
    assert "sandgate/agents" in json.dumps(read_settings(str(path)))
    assert set_up(world, name) == []
    set_up(world, name, remove=True)

    assert (path.read_bytes() if path.exists() else None) == content
    assert not list(world.home.rglob("sandgate.toml"))


@EACH_AGENT
def test_removal_keeps_what_the_user_changed_since(world, name):
    before = {"disableAllHooks": True, "shell": "/bin/zsh", "permissions": {"deny": ["Grep"]}}
    real = world.write(world.home / "dotfiles/settings", json.dumps(before))
    path = world.home / FILES[name]
    path.parent.mkdir(parents=True)
    path.symlink_to(real)
    set_up(world, name)
    real.write_text(json.dumps(json.loads(real.read_text()) | {"later": 1}))

    set_up(world, name, remove=True)

    assert json.loads(real.read_text()) == before | {"later": 1}
    assert path.is_symlink()


@EACH_AGENT
@pytest.mark.parametrize("content", ['{"a": ', "[]", '{"hooks": 3, "plugin": "one"}'])
def test_a_broken_file_is_named_and_left_alone(world, name, content):
    path = world.write(world.home / FILES[name], content)
    with pytest.raises((ConfigError, SaveError), match=path.name):
        set_up(world, name)
    assert path.read_text() == content


def test_a_file_that_changed_after_it_was_shown_is_left_alone(world):
    agent = agent_named("claude")
    plan = agent.plan_setup(world.locations, False)
    path = world.write(world.home / FILES["claude"], "{}")
    with pytest.raises(SaveError, match="changed meanwhile"):
        agent.set_up(world.locations, plan)
    assert path.read_text() == "{}"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_codex_keeps_the_tables_that_it_added_later(newline):
    addition = TomlAddition("config.toml", [("[[hooks.PreToolUse]]", ['matcher = ".*"'])])
    before, later = f"model = 'a' # mine{newline}", f"{newline}[projects.a]{newline}trust = 1{newline}"
    added = addition.added(before)
    assert tomllib.loads(added)["hooks"] == {"PreToolUse": [{"matcher": ".*"}]}
    assert addition.removed(added + later, before) == before + later


@pytest.mark.parametrize(
    ("text", "cause"), [("model = a", "It is not valid TOML"), ("hooks = {}", "Write your own hooks as")]
)
def test_a_codex_config_that_cannot_take_the_hook_is_blamed_for_the_right_thing(text, cause):
    with pytest.raises(ConfigError, match=cause):
        TomlAddition("config.toml", [("[[hooks.PreToolUse]]", [])]).added(text)


@pytest.mark.parametrize(
    ("name", "typed", "flags", "passed"),
    [
        ("codex", "exec --dangerously-bypass-approvals-and-sandbox go", "", None),
        ("codex", "--ask-for-approval never", "", None),
        ("codex", "--sandbox danger-full-access go", "", "go"),
        ("codex", "-s read-only go", "--sandbox=read-only", "go"),
        ("codex", "exec -sread-only", "--sandbox=read-only", "exec"),
        ("claude", "--sandbox r --add-dir ../a -p go", "--sandbox r --add-dir=../a", "--add-dir ../a -p go"),
        ("gemini", "--sandbox r -y", "--sandbox r", "-y"),
        ("opencode", "run -- --no-sandbox", "", None),
    ],
)
def test_an_agents_own_flags_never_switch_sandgate_off(name, typed, flags, passed):
    assert agent_named(name).split_arguments(typed.split()) == (flags.split(), (passed or typed).split())


@pytest.mark.parametrize("agent", all_agents(), ids=lambda agent: agent.name)
def test_the_tested_version_is_the_installed_one_and_any_other_is_a_warning(world, agent):
    assert f"{agent.package}@{agent.tested_version}" in (REPOSITORY / "scripts/install-agent.sh").read_text()
    manual = "".join(Path(REPOSITORY, "docs", page).read_text() for page in ("agents.md", "pi.md"))
    assert agent.tested_version in manual
    checks = []
    for said in (f"tool {agent.tested_version} (x)", "99.0.0", ""):
        program = world.write("program", f"#!/bin/sh\necho '{said}'\n")
        program.chmod(0o755)
        checks.append(version_check(agent, str(program)))
    assert [(check.passed, check.required) for check in checks] == [(True, False), *[(False, False)] * 2]
    assert "99.0.0, which has not been tested" in checks[1].detail
