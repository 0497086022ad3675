"""The queue as a list, runs of answers, and small screens."""

import asyncio

import pytest

from tests.support.panel import ENDLESS_DELAY, open_agent, open_panel, start

ESCALATION = {
    "action": "command",
    "target": "make deploy",
    "rule": "make deploy",
    "command": "make deploy",
    "answers": ["abort", "once", "session", "project", "global"],
    "escalated": True,
}


async def queued(panel, session, *prompts):
    """Prompts that have been on screen for long, under a key delay that nothing outwaits."""
    for number, changes in enumerate(prompts):
        session.show_prompt(**{"id": str(number), "target": f"/srv/{number}", **changes})
    await panel.sees(f"1 of {len(prompts)}", "Queue")
    await panel.ready()
    panel.set_key_delay(ENDLESS_DELAY)
    panel.context.key_delay._since -= ENDLESS_DELAY
    for waiting in panel.app.presenter._queue:
        waiting.arrived -= ENDLESS_DELAY


def answers(session):
    return [(sent["prompt"], sent["answer"]) for sent in session.sent("answer")]


async def test_a_run_of_quick_answers_is_not_dropped_but_stops_at_a_grave_prompt(world, session):
    async with open_panel(world) as panel:
        await queued(panel, session, {}, {}, {}, ESCALATION)
        await panel.press_at_once("s", "enter", "escape", "s", "enter", "o", "enter")
        await panel.sees("Run outside the sandbox", "Keys wait")
    assert answers(session) == [("0", "session"), ("1", "abort"), ("2", "session")]


@pytest.mark.parametrize("word", ["no", "go", "yes"])
async def test_a_word_after_an_answer_grants_nothing(world, session, word):
    async with open_panel(world) as panel:
        await queued(
            panel, session, {}, {"answers": ["abort", "session", "global", "once"], "deny_rule": "/srv"}
        )
        await panel.press_at_once("escape", *word, "enter", "enter")
        await panel.sees("1 of 1", "Keys wait")
    assert answers(session) == [("0", "abort")]


@pytest.mark.parametrize("size", [(30, 12), (44, 12), (80, 10), (30, 8), (44, 6), (14, 30)])
async def test_nothing_is_granted_unless_the_request_and_the_answer_are_on_screen(world, session, size):
    async with open_panel(world, size) as panel:
        session.show_prompt(**ESCALATION)
        await panel.until(lambda: panel.app.presenter.showing)
        await panel.press("o")
        await panel.settle()
        chosen = "❯Once" if size[0] == 80 else "❯ o Once"
        shown = all(text in panel.text for text in ("make deploy", chosen, "keys and network"))
        assert shown or "Too small" in panel.text, panel.lines
        assert shown == (size[0] > 14 and size[1] > 8)
        await panel.press("enter")
        await panel.settle()
    assert answers(session) == [("1", "once")] * shown


async def test_a_pane_below_the_agent_has_every_answer_in_one_row(world, session):
    async with open_panel(world, (80, 10)) as panel:
        session.show_prompt(target="/srv/a")
        await panel.sees("❯Abort Session Project Global")
        await panel.click("Session")
        await panel.sees("❯Session Project Global until the agent exits")
        await panel.click("Session")
        await panel.until(lambda: answers(session))
    assert answers(session) == [("1", "session")]


async def test_the_keys_are_explained_inside_the_prompt(world, session):
    async with open_panel(world) as panel:
        session.show_prompt()
        await panel.sees("Abort")
        await panel.press("s", "question_mark")
        await panel.sees("Abort, with a line for the agent")
        await panel.press("enter")
        await panel.sees("By grep")
    assert answers(session) == []


@pytest.mark.native
async def test_one_rule_covers_the_requests_that_share_a_parent(world):
    files = [world.write(world.outside / "data" / name / "f", name) for name in "abc"]
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        commands = [start(agent, f"cat {file}") for file in files]
        await panel.sees("1 of 3", "c cover 3 with")
        await panel.press("c", "s", "enter")
        assert [result["status"] for result in await asyncio.gather(*commands)] == [0] * 3
        await panel.sees(f"Granted read {world.outside}/data (session)")


@pytest.mark.native
async def test_a_message_reaches_the_agent_and_a_path_completes(world):
    file = world.write(world.outside / "reference" / "f")
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        command = start(agent, f"cat {file}")
        await panel.sees("1 of 1")
        await panel.press("tab", *["backspace"] * 5, "tab")
        await panel.until(lambda: panel.app.presenter.screen.rule.input.value == f"{file.parent}/")
        await panel.press("escape", "m")
        await panel.sees("paused at")
        await panel.type("use the copy in ./data")
        await panel.press("enter")
        assert "The user says: use the copy in ./data" in (await command)["footer"]


@pytest.mark.native
async def test_a_prompt_that_timed_out_is_one_key_from_a_grant(world):
    world.configure(permissionPromptTimeoutSeconds=0.3)
    file = world.write(world.outside / "f")
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        assert (await start(agent, f"cat {file}"))["status"] == 1
        await panel.sees("1 timed out", "Timed out: read")
        await panel.press("ctrl+g")
        await panel.sees("can try again")
        await panel.loses("1 timed out")
        assert (await start(agent, f"cat {file}"))["status"] == 0
