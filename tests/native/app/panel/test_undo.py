"""Undo and redo, on a real session."""

import pytest

from tests.support.panel import open_agent, open_panel, start, stored

pytestmark = pytest.mark.native


@pytest.fixture
def file(world):
    return world.write(world.outside / "docs" / "a.txt", "text")


async def decision(agent, target, action="read"):
    return (await agent.call("check", action=action, target=str(target)))["decision"]


async def add_deny_rule(panel):
    await panel.press("3")
    await panel.pick(panel.main.settings.form, lambda line: line.keys == ("filesystem", "denyWrite"))
    await panel.press("a")
    await panel.sees("Add to")
    await panel.type("*.key")
    await panel.press("enter")
    await panel.sees("Added *.key")


@pytest.mark.parametrize(
    ("keys", "then", "what"),
    [
        (["s", "enter"], "allow", "the grant of read"),
        (["p", "enter", "enter"], "allow", "the grant of read"),
        (["n", "enter", "enter"], "deny", "the rule never to read"),
    ],
)
async def test_undo_takes_back_the_answer_before_an_earlier_edit(world, file, keys, then, what):
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        await add_deny_rule(panel)
        command = start(agent, f"cat {file}")
        await panel.sees("1 of 1")
        await panel.press(*keys)
        await command
        await panel.loses("Abort")
        for key, said, expected in (
            ("u", "Took back", "ask"),
            ("U", "Redid", then),
            ("u", "Took back", "ask"),
        ):
            await panel.press(key)
            await panel.sees(f"{said} {what}")
            assert await decision(agent, file) == expected
            assert await decision(agent, "a.key", "write") == "deny"
        await panel.press("u")
        await panel.sees("Took back adding *.key")
    assert stored(world.locations.project_config) is None


async def test_undo_stops_at_what_it_cannot_take_back_and_knows_of_answers_elsewhere(world, file):
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        await agent.call("grant", action="connect", rule="example.com", scope="session")
        await panel.until(lambda: panel.context.history.done)
        command = start(agent, f"cat {file}")
        await panel.sees("1 of 1")
        await panel.press("o", "enter")
        assert (await command)["status"] == 0
        await panel.loses("Abort")
        await panel.press("u")
        await panel.sees("Nothing changed", "again to take back the grant of connect example.com")
        assert await decision(agent, "example.com", "connect") == "allow"
        await panel.press("u")
        await panel.sees("Took back")
        assert await decision(agent, "example.com", "connect") == "ask"


async def test_neither_undo_nor_redo_turns_the_sandbox_off(world):
    async with open_panel(world) as panel:
        await panel.press("o", "y", "enter")
        await panel.sees("SANDBOX OFF")
        await panel.press("u")
        await panel.sees("● on")
        await panel.press("U")
        await panel.sees("nothing to redo")


async def test_a_broken_config_is_not_announced_as_reloaded(world):
    async with open_panel(world) as panel:
        world.write(world.locations.global_config, "{ broken")
        await panel.sees("Config not loaded")
