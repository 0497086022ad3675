"""The prompt, on a real session and a real sandbox."""

import asyncio
import base64
import os

import pytest

from tests.support.panel import ENDLESS_DELAY, SHORT_DELAY, open_agent, open_panel, start, stored

pytestmark = pytest.mark.native


@pytest.fixture
def secret(world):
    return world.write(world.outside / "docs" / "a.txt", "the content\n")


def session_rules(panel):
    return [rule.text for rule in panel.context.link.status.rules if rule.scope == "session"]


@pytest.mark.parametrize("key", ["enter", "escape"])
async def test_abort_is_preselected_and_escape_aborts(world, secret, key):
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        command = start(agent, f"cat {secret} > copy")
        await panel.sees("Read", "1 of 1", str(secret), "By cat for pi", "❯ a Abort", "1 waiting")
        assert panel.app.title.startswith("● 1 waiting")
        await panel.press(key)
        assert (await command)["status"] == 1
        await panel.loses("Abort")
        assert (world.project / "copy").read_text() == ""
        assert session_rules(panel) == []
        assert "waiting" not in panel.app.title


async def test_a_toolchains_prompt_lists_all_that_one_answer_grants(world):
    world.write(world.home / ".config/go/env", "GOPROXY=https://go.example.com\n")
    rules = ["~/go/pkg/mod", "~/go/pkg/sumdb", "~/.cache/go-build", "go.example.com"]
    async with open_panel(world, (48, 30)) as panel, open_agent(world.locations) as agent:
        command = start(agent, "cp /bin/mkdir go; ./go -p ~/go/pkg/mod ~/.cache/go-build")
        await panel.sees("Use Go", "Registry go.example.com", "all that is listed", *rules)
        await panel.press("s", "enter")
        assert (await command)["status"] == 0
        await panel.until(lambda: sorted(session_rules(panel)) == sorted(rules))


async def test_session_lets_the_same_command_go_on_and_saves_nothing(world, secret):
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        command = start(agent, f"echo once >> copy; cat {secret} >> copy")
        await panel.sees("1 of 1")
        await panel.press("down", "enter")
        assert (await command)["status"] == 0
        assert (world.project / "copy").read_text() == "once\nthe content\n"
        await panel.until(lambda: session_rules(panel) == [str(secret.parent)])
    assert stored(world.locations.project_config) is stored(world.locations.global_config) is None


@pytest.mark.parametrize(
    ("key", "file", "shown"),
    [("p", "project_config", "./.pi/sandbox.json"), ("g", "global_config", "~/.pi/agent/sandbox.json")],
)
async def test_saving_names_the_file_and_takes_a_second_enter(world, secret, key, file, shown):
    path = getattr(world.locations, file)
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        command = start(agent, f"cat {secret}")
        await panel.sees("1 of 1")
        await panel.press(key, "enter")
        await panel.sees(f"Enter again saves to {shown}")
        await panel.press("escape")
        await panel.loses("Enter again")
        await panel.press("enter")
        await panel.sees("Enter again")
        assert stored(path) is None and not command.done()
        await panel.press("enter")
        assert (await command)["status"] == 0
    assert stored(path)["filesystem"]["allowRead"] == [".", str(secret.parent)]


async def test_tab_edits_the_rule_and_only_a_covering_one_is_accepted(world, secret):
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        editor = panel.app.presenter.screen.rule
        command = start(agent, f"cat {secret}")
        await panel.sees("aborts in")
        await panel.press("tab", "down")
        await panel.sees("paused at")
        assert editor.input.value == str(secret)
        await panel.type("x")
        await panel.press("enter")
        await panel.sees("✗")
        assert editor.editing
        await panel.press("ctrl+u")
        await panel.type("/")
        await panel.sees("!")
        await panel.press("up", "up", "enter")
        await panel.sees("aborts in", f"Rule {world.outside}")
        await panel.press("s", "enter")
        assert (await command)["status"] == 0
        await panel.until(lambda: session_rules(panel) == [str(world.outside)])


async def test_the_timeout_keeps_it_blocked_and_closes_the_prompt(world, secret):
    world.configure(permissionPromptTimeoutSeconds=2)
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        command = start(agent, f"cat {secret}")
        await panel.sees("aborts in 0:0")
        assert (await command)["status"] == 1
        await panel.loses("Abort")
        await panel.until(lambda: any(line.entry.by == "timeout" for line in panel.main.activity.feed.lines))


async def test_typing_as_a_prompt_opens_answers_nothing(world, secret):
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        panel.set_key_delay(ENDLESS_DELAY)
        command = start(agent, f"cat {secret}")
        await panel.sees("1 of 1", "Keys wait for a pause in typing")
        await panel.press_at_once(
            *"ls", "space", "g", "enter", "enter", "s", "enter", "down", "enter", "tab", "x"
        )
        panel.set_key_delay(SHORT_DELAY)
        await panel.loses("Keys wait")
        assert (await agent.call("status"))["prompts"] == 1 and not command.done()
        await panel.sees("❯ a Abort")
        await panel.press("escape")
        assert (await command)["status"] == 1


async def test_a_file_that_cannot_be_saved_offers_the_session(world, secret):
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        world.write(".pi", "a file where the folder belongs")
        command = start(agent, f"cat {secret}")
        await panel.sees("1 of 1")
        await panel.press("p", "enter", "enter")
        await panel.sees("You can still allow it for this session", "❯ s Session")
        await panel.press("enter")
        assert (await command)["status"] == 0


async def test_a_queue_is_stepped_through_and_one_command_refused_at_once(world):
    a, b, c = (world.write(world.outside / name / "f", name) for name in "abc")
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        first = start(agent, f"cat {a} & cat {b} & wait; cat {c}")
        await panel.sees("1 of 2")
        second = start(agent, f"echo x > {world.outside}/new")
        await panel.sees("1 of 3")
        await panel.press("left")
        await panel.sees("Write", "3 of 3")
        await panel.press("right", "x")
        assert (await first)["status"] == 1
        await panel.sees("Write", "1 of 1")
        await panel.press("s", "enter")
        assert (await second)["status"] == 0


async def test_once_runs_one_command_outside_and_grants_nothing(world):
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        made = world.outside / "made"
        command = start(agent, f"touch {made}", escalated=True, justification="It needs [b]that[/b].")
        await panel.sees("Run outside the sandbox", "with all your files", "It needs [b]that[/b].")
        await panel.press("o", "enter")
        assert (await command)["status"] == 0
        assert made.exists()
        assert [rule for rule in (await agent.call("status"))["rules"] if rule["scope"]] == []


async def test_a_tool_prompt_shows_its_arguments_and_a_write_its_diff(world, secret):
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        tool = asyncio.ensure_future(agent.call("tool", name="deploy", arguments={"to": "staging"}))
        await panel.sees("Use a tool", "deploy", '"to": "staging"')
        await panel.press("s", "enter")
        await tool
        words = base64.b64encode(b"new words\n").decode()
        write = asyncio.ensure_future(agent.call("file.write", path=str(secret), data=words))
        await panel.sees("By write for pi", "all of it is replaced", "+ new words")
        await panel.press("s", "enter")
        await write
        assert secret.read_text() == "new words\n"


async def test_the_fallback_warns_that_a_rerun_repeats_side_effects(world, secret):
    world.env["SANDGATE_WITHOUT"] = "fuse,listener"
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        command = start(agent, f"echo once >> log; cat {secret}")
        await panel.sees("side effects repeat")
        await panel.press("s", "enter")
        assert (await command)["status"] == 0
    assert (world.project / "log").read_text() == "once\nonce\n"


async def test_a_name_with_escape_codes_and_stray_bytes_is_spelled_out(world):
    odd = os.fsencode(world.outside) + b"/[b]\x1b[2J\xff"
    with open(odd, "w"):
        pass
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        command = start(agent, "", shell=None, argv=["cat", os.fsdecode(odd)])
        await panel.sees("[b]‹ESC›[2J‹0xFF›")
        await panel.press("tab", "down")
        await panel.sees("[b]�[2J�")
        assert "\x1b" not in panel.text
        await panel.press("escape", "escape")
        await command
        await panel.loses("Abort")
        await panel.press("2", "d")
        await panel.sees("[b]‹ESC›[2J‹0xFF›")
        await panel.pick(panel.main.activity.decisions, lambda line: line.entry.action == "read")
        await panel.sees("grants read")
