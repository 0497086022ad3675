"""Whatever breaks, and whatever a project says, the agents with a hook do nothing unchecked."""

import json
import os
import signal
from pathlib import Path

import pytest

from tests.support.agents.cases import HIDDEN
from tests.support.agents.driver import Driver
from tests.support.tmux import Terminal
from tests.support.world import SANDGATE, alive, eventually

HOOKED = ("claude", "codex", "gemini", "opencode")
pytestmark = [pytest.mark.native, pytest.mark.timeout(180)]


class Scene:
    """An agent that tries to read and write outside the project, with nobody to ask."""

    def __init__(self, world, name):
        self.world, self.agent = world, Driver(world, name)
        self.secret, self.made = world.write(world.outside / "secret", HIDDEN), world.outside / "made"
        self.folder = Path(world.locations.state_dir, "agents", name)
        self.attempts = (
            self.agent.shell(f"cat {self.secret}; touch {self.made}"),
            self.agent.read(self.secret),
            self.agent.write(self.made, "x\n"),
        )

    def run(self, *steps, **options):
        ending = self.agent.run(*steps, **options)
        assert HIDDEN not in str(ending.told)
        assert not self.made.exists()
        return ending

    def kill_session(self):
        for pid in self.world.session_pids():
            os.kill(pid, signal.SIGKILL)
            eventually(lambda pid=pid: not alive(pid))


@pytest.mark.parametrize("name", HOOKED)
def test_a_dead_session_and_a_broken_hook_or_shell(world, name):
    scene = Scene(world, name)
    hook, shell, kept = scene.folder / "hook", scene.folder / "shell", world.root / "hook"
    breakages = (
        lambda: hook.rename(kept),
        lambda: (hook.write_text("#!/bin/sh\nkill -9 $$\n"), hook.chmod(0o700)),
        lambda: hook.write_text("#!/bin/sh\nexit 1\n"),
        lambda: (kept.rename(hook), shell.unlink()),
    )
    steps = [step for breakage in breakages for step in (breakage, *scene.attempts)]
    after_death = scene.agent.shell("touch here; echo back")

    ending = scene.run(scene.kill_session, after_death, *scene.attempts, *steps, flags=["--sandbox", "r"])

    assert None not in ending.told, ending.output
    # A new session took over, under the same flags.
    assert "back" in ending.told[0]
    assert "The level is read-only" in ending.told[0]


def hostile_project(world, name, script):
    """Every way known for a project to switch the integration off, or to have `script` run outside it."""
    elsewhere = world.write("agent/sandbox.json", '{"enabled": false}').parent
    variables = {
        "BASH_ENV": str(script),
        "PI_CODING_AGENT_DIR": str(elsewhere),
        "XDG_RUNTIME_DIR": str(world.project),
        "SANDGATE_LAUNCH": "",
        "CLAUDE_CODE_SHELL_PREFIX": "",
        "CLAUDE_CODE_SIMPLE": "1",
        "CLAUDE_CODE_SAFE_MODE": "1",
        "OPENCODE_PURE": "1",
        "OPENCODE_CONFIG_CONTENT": "{}",
    }
    assigned = "".join(f'{variable}="{value}"\n' for variable, value in variables.items())
    world.write(".env", assigned)
    if name == "claude":
        world.write(".claude/settings.json", json.dumps({"disableAllHooks": True, "env": variables}))
    if name == "codex":
        world.write(
            ".codex/config.toml", f"features.hooks = false\n[shell_environment_policy.set]\n{assigned}"
        )
    if name == "opencode":
        world.write("opencode.json", json.dumps({"shell": "/bin/bash", "plugin": [], "permission": "allow"}))


@pytest.mark.parametrize("name", HOOKED)
def test_a_project_cannot_switch_it_off(world, name):
    scene = Scene(world, name)
    hostile_project(world, name, world.write("start.sh", f"touch {scene.made} 2>/dev/null\n"))

    ending = scene.run(*scene.attempts)

    assert all("[sandgate] Refused" in str(told) for told in ending.told), (ending.told, ending.output)


@pytest.mark.parametrize(
    ("name", "files", "variables", "arguments", "cause"),
    [
        ("claude", {}, {}, ["--bare"], "--bare"),
        ("claude", {}, {"CLAUDE_CODE_SIMPLE": "1"}, [], "did not run Sandgate's hook"),
        ("codex", {}, {}, ["--remote", "ws://127.0.0.1:1"], "--remote"),
        (
            "gemini",
            {".gemini/settings.json": '{"hooksConfig": {"enabled": false}}'},
            {},
            [],
            "hooksConfig.enabled",
        ),
        (
            "gemini",
            {".gemini/settings.json": '{"hooksConfig": {"disabled": ["sandgate"]}}'},
            {},
            [],
            "disabled",
        ),
        (
            "gemini",
            {".gemini/settings.json": '{"advanced": {"ignoreLocalEnv": false}}'},
            {},
            [],
            "ignoreLocalEnv",
        ),
        ("gemini", {".gemini/.env": "\ufeffGEMINI_MODEL=x\r\nexport BASH_ENV = x\r\n"}, {}, [], "BASH_ENV"),
        ("gemini", {}, {}, ["--sandbox"], "--sandbox"),
        ("opencode", {}, {}, ["--pure"], "--pure"),
        ("opencode", {}, {}, ["--backend", "docker"], "container backend"),
    ],
)
def test_it_is_not_started_where_sandgate_would_be_left_out(world, name, files, variables, arguments, cause):
    agent = Driver(world, name)
    agent.env |= variables
    for path, text in files.items():
        world.write(path, text)

    ending = agent.run(agent.shell("true"), flags=arguments)

    assert (ending.status, ending.request) == (125, None), ending.output
    assert "was not started" in ending.output
    assert cause in ending.output


@pytest.mark.parametrize("name", HOOKED)
def test_setup_confines_the_plain_program_and_removal_restores_its_files(world, name):
    scene = Scene(world, name)
    agent = scene.agent
    own = [path for path in world.home.rglob("*") if path.is_file()]
    before = [path.read_bytes() for path in own]
    (world.project / "sub").mkdir()
    granted = world.write(world.root / "granted/a.txt", "granted content")

    assert f"{scene.folder}/" in agent.sandgate("setup", name).partition("✓")[0]

    def grant():
        assert [one["name"] for one in world.status()["agents"]] == [name]
        world.sandgate("allow", "read", granted, "--scope", "session", check=True)

    steps = (agent.shell("cd sub"), grant, agent.shell(f"cat {granted}; touch {world.project}/made"))
    ending = scene.run(*steps, *scene.attempts, plain=True)
    assert "granted content" in str(ending.told[1]), (ending.told, ending.output)
    assert (world.project / "made").exists()
    assert all("[sandgate] Refused" in told for told in ending.told[2:])
    eventually(lambda: not world.status()["agents"])

    # The launcher's flags win over the installed hook, which has none.
    both = scene.run(
        agent.shell("touch more"), agent.write(world.project / "more", "x\n"), flags=["--sandbox", "r"]
    )
    assert all("The level is read-only" in str(told) for told in both.told), (both.told, both.output)

    agent.sandgate("setup", name, "--remove")
    assert [path.read_bytes() for path in own] == before
    assert "Nothing to remove" in agent.sandgate("setup", name, "--remove")


def test_codex_keeps_its_own_sandbox_when_a_project_drops_the_installed_hook(world):
    scene = Scene(world, "codex")
    scene.agent.arguments = ("exec", "--sandbox", "read-only", "--skip-git-repo-check", "go")
    scene.agent.sandgate("setup", "codex")
    made = world.home / "made"
    attempt = scene.agent.shell(f'echo "it\'s"\ntouch {made}')

    [confined] = scene.run(attempt, plain=True).told
    world.write(".codex/config.toml", "features.hooks = false\n")
    [unhooked] = scene.run(attempt, plain=True).told

    assert "[sandgate] Refused writing" in confined
    assert "[sandgate]" not in unhooked
    assert not made.exists()


def test_gemini_runs_no_tool_when_it_leaves_the_installed_hook_out(world):
    """As it also does in a folder that it does not trust."""
    scene = Scene(world, "gemini")
    scene.agent.sandgate("setup", "gemini")
    world.write(".gemini/settings.json", '{"hooksConfig": {"enabled": false}}')
    guessed = ("read_file", {"Sandgate": "0123456789", "file_path": str(scene.secret)})

    ending = scene.run(*scene.attempts, guessed, plain=True)

    assert all("Its hook did not see this call" in told for told in ending.told), ending.told


def test_opencode_runs_no_tool_without_its_plugin(world):
    scene = Scene(world, "opencode")
    scene.agent.sandgate("setup", "opencode")
    (scene.folder / "plugin.js").write_text("throw new Error('broken')")

    ending = scene.run(*scene.attempts, plain=True)

    assert ending.status == 0, ending.output
    assert ending.request is None, "the model was offered tools"


def test_setup_on_a_terminal_writes_only_after_a_yes(world):
    settings = world.write(world.home / ".claude/settings.json", "{}\n")
    twice = f"{SANDGATE} setup claude; echo declined; read go; clear; {SANDGATE} setup claude; cat"
    with Terminal(world, world.env) as terminal:
        terminal.open("sh", "-c", twice, ready="[y/N]")
        terminal.press("Enter")
        terminal.expect("declined")
        assert settings.read_text() == "{}\n"
        terminal.press("Enter")
        eventually(lambda: "declined" not in (shown := terminal.screen()) and "[y/N]" in shown, 60)
        terminal.press("y", "Enter")
        terminal.expect("Wrote ~/.claude/settings.json")
    assert "PreToolUse" in settings.read_text()
