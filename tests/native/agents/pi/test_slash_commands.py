"""The five tools' slash commands, as their users type them."""

import json
from pathlib import Path

import pytest

from tests.support.pi import call

pytestmark = pytest.mark.native


def project_config(world):
    return json.loads(Path(world.locations.project_config).read_text())


def test_the_sandbox_menu(world, pi):
    world.configure(filesystem={"denyWrite": ["*.key"]})
    path = world.write(world.home / "my notes/a.txt", "outside")
    agent = pi.start()

    shown = agent.command("/sandbox", "Show status", None)
    assert all(text in shown for text in ("workspace-write", "*.key  (global)", "Runtime access", "/usr"))
    assert agent.request("get_messages")["messages"] == []

    agent.command("/sandbox", "Settings", "Add read path", "~/my notes", "Project")
    assert project_config(world)["filesystem"]["allowRead"] == [".", "~/my notes"]
    assert agent.one("read", path=str(path)).text == "outside"
    agent.command("/sandbox", "Settings", "Remove a path", "read  ~/my notes")
    assert project_config(world)["filesystem"]["allowRead"] == ["."]

    agent.command("/sandbox add write ~/my notes", "Session")
    assert agent.footer == "● sandbox on · 2 write paths"
    agent.command(f"/sandbox remove write '{path.parent}'")
    assert agent.footer == "● sandbox on · 1 write path"

    agent.command("/sandbox", "Switch off")
    assert agent.footer == "○ sandbox off"
    agent.command("/sandbox", "Switch on")
    agent.command("/sandbox", "Level", "r")
    assert agent.footer == "● sandbox on · read-only"
    assert "✓" in agent.command("/sandbox doctor")


def test_levels_by_both_names_and_mistakes(world, pi):
    agent = pi.start()
    for typed, footer in [
        ("read-only", "read-only"),
        ("yolo", "off (yolo)"),
        ("workspace-write", "1 write path"),
    ]:
        agent.command(f"/sandbox {typed}")
        assert agent.footer.endswith(footer)
    assert "Did you mean status?" in agent.command("/sandbox statsu")
    assert "--backend docker" in agent.command("/sandbox restart")
    assert "read|write PATH" in agent.command("/sandbox add it's")
    assert "not a path that was added" in agent.command("/sandbox remove read /none")


def test_editing_and_reloading_the_config(world, pi):
    agent = pi.start()
    shown = agent.command("/sandbox edit project", '{"level": }', "Go on editing", '{"level": "r"} // mine')
    assert "sandbox.json:1" in shown and agent.footer.endswith("read-only")
    assert Path(world.locations.project_config).read_text() == '{"level": "r"} // mine\n'
    world.write(".pi/sandbox.json", "{")
    assert "The last good config applies." in agent.command("/sandbox reload")
    assert agent.one("write", path="a", content="").failed


def test_a_project_that_widens_waits_for_trust(world, pi):
    world.write(".pi/sandbox.json", json.dumps({"filesystem": {"allowWrite": [".", str(world.outside)]}}))
    agent = pi.start()
    assert "/sandbox trust" in agent.shown("notify")[0]["message"]
    assert str(world.outside) in agent.command("/sandbox trust", None)
    assert agent.footer.endswith("changes wait for /sandbox trust · 1 write path")
    agent.command("/sandbox trust", "Trust it")
    assert not agent.one("write", path=str(world.outside / "a"), content="").failed


def test_permission_saves_for_the_project(world, pi):
    (world.home / "work/shared").mkdir()
    agent = pi.start("--sandbox", "w")
    assert "on-request" in agent.command("/permission")
    for line in (
        "/permissions auto-review openai/gpt-4.1-mini",
        "/permission approval never",
        "/permission add-dir ../shared",
        "/permission set network=false auto_review_timeout_ms=4500 status_line=false",
    ):
        agent.command(line)
    assert project_config(world) == {
        "level": "w",
        "approvalPolicy": "never",
        "review": {"reviewer": "auto_review", "model": "openai/gpt-4.1-mini", "timeoutSeconds": 4.5},
        "filesystem": {"allowWrite": [".", "../shared"]},
        "network": {"mode": "off"},
        "statusLine": False,
    }
    assert agent.footer is None
    assert not agent.one("write", path="../shared/a", content="").failed

    before = project_config(world)
    assert "true or false" in agent.command("/permission set status_line=true network=maybe")
    assert project_config(world) == before

    for line in ("user", "model clear", "clear-add-dir", "sandbox read-only", "set status_line=true"):
        agent.command(f"/permission {line}")
    assert project_config(world)["review"] == {"reviewer": "user", "timeoutSeconds": 4.5}
    assert project_config(world)["filesystem"] == {"allowWrite": ["."]}
    assert agent.footer.endswith("read-only")


def test_permissions_rules(world, pi):
    world.configure(approvalPolicy="untrusted", approvedPrefixes=["make"])
    agent = pi.start()
    agent.command("/permissions-rules add touch")
    agent.command("/permissions-rules add --outside docker compose up")
    listed = agent.command("/permissions-rules")
    assert "make  (global)" in listed and "docker compose up  (project), outside the sandbox" in listed
    assert not agent.one("bash", command="touch a").failed
    agent.command("/permissions-rules remove docker compose up")
    assert "docker" not in agent.command("/permissions-rules")
    assert "Kept make" in agent.command("/permissions-rules clear")
    assert agent.command("/permissions-rules") == "1. make  (global)"


def test_the_six_playpen_commands(world, pi):
    shared, other, third = (
        world.write(world.home / name / "a.txt", name) for name in ("shared", "other", "third")
    )
    sandboxes = {
        "work": {
            "projects": [
                {"root": str(world.project), "access": "read-write"},
                {"root": "~/shared", "access": "read-only"},
            ],
            "customTools": {"default": "block", "allow": ["web_search"]},
        },
        "play": {"projects": [{"root": "~/other", "access": "read-write"}]},
    }
    config = pi.agent_dir / "extensions/pi-playpen/config.jsonc"
    world.write(config, "// mine\n" + json.dumps({"version": 1, "sandboxes": sandboxes}))

    def readable(agent):
        results = agent.run([call("read", path=str(path)) for path in (shared, other, third)])
        return [result.text for result in results if not result.failed]

    agent = pi.start()
    assert "locked" in agent.footer and readable(agent) == []
    agent.command("/playpen-use work")
    shown = agent.command("/playpen")
    assert all(text in shown for text in ("work (active)", "~/shared  read-only", "deny", "web_search"))
    assert readable(agent) == ["shared"] and agent.one("bash", command=f"touch {shared}").failed

    assert "nowhere" in agent.command("/playpen-use nowhere")
    assert readable(agent) == ["shared"]
    agent.command("/playpen-off")
    assert len(readable(agent)) == 3
    agent.command("/playpen-on")
    assert readable(agent) == ["shared"]

    agent.command("/playpen-add", "Another folder", "../../third", "play")
    assert readable(agent) == ["other", "third"]
    assert config.read_text().startswith("// mine") and "~/third" in config.read_text()
    assert "is not a folder" in agent.command("/playpen-add missing")
    assert "✓" in agent.command("/playpen-doctor")
    assert readable(pi.start("--playpen", "work")) == ["shared"]


def test_playpen_does_not_say_ask_where_nothing_asks(world, pi):
    sandboxes = {"work": {"projects": [{"root": str(world.project), "access": "read-write"}]}}
    world.configure(sandboxes=sandboxes, defaultSandbox="work", approvalPolicy="never", unknownTools="ask")
    assert "Custom tools: refused" in pi.start().command("/playpen")


def test_ignore_files_hide_paths_and_themselves_from_every_tool(world, pi):
    sandboxes = {"work": {"projects": [{"root": str(world.project), "access": "read-write"}]}}
    world.write(pi.agent_dir / "extensions/pi-playpen/config.jsonc", json.dumps({"sandboxes": sandboxes}))
    narrowing = {"bySandbox": {"work": {"ignoreFiles": [".cursorignore"]}}}
    world.write(".pi/extensions/pi-playpen/config.jsonc", json.dumps(narrowing))
    world.write(".cursorignore", "private/\n")
    world.write("private/a.txt", "hunter2")
    world.write("a.txt", "hunter0")
    *refused, listed, found, searched = pi.run(
        [call("read", path=path) for path in ("private/a.txt", ".cursorignore")],
        [call("write", path="private/b.txt", content=""), call("bash", command="cat private/a.txt")],
        [call("ls"), call("find", pattern="*.txt"), call("grep", pattern="hunter")],
        flags=["--tools", "read,write,bash,ls,find,grep"],
    )
    assert [result.failed for result in refused] == [True] * 4
    assert (listed.text, found.text, searched.text) == (".pi/\na.txt", "a.txt", "a.txt:1: hunter0")


def test_a_start_in_the_home_folder_is_said_at_once_and_stays_in_the_footer(world, pi):
    world.project = world.home
    world.configure(statusLine=False)
    agent = pi.start()
    assert "is your home folder" in agent.shown("notify")[0]["message"]
    assert agent.footer.endswith("YOUR HOME FOLDER IS OPEN")
