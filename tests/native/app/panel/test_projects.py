"""Several projects in one panel."""

import pytest

from sandgate_app.panel.application import Panel
from tests.support.panel import SHORT_DELAY, open_agent, open_panel, start

pytestmark = pytest.mark.native


@pytest.fixture
def other(world):
    return world.locations.at(str(world.write(world.home / "second" / "x").parent))


async def test_all_serves_each_session_that_starts_and_answers_the_right_one(world, other):
    file = world.write(world.outside / "f")
    app = Panel(world.locations, every_project=True, key_delay_seconds=SHORT_DELAY)
    async with open_panel(world, app=app, connected=False) as panel:
        await panel.sees("No session runs yet")
        assert world.session_pids() == []
        async with open_agent(other) as second:
            theirs = start(second, f"cat {file}")
            await panel.sees("From ~/second")
            async with open_agent(world.locations) as first:
                ours = start(first, f"cat {file}")
                await panel.sees("second · 1 of 2")
                await panel.press("l")
                await panel.sees("● second")
                await panel.click("○ project")
                await panel.press("enter")
                await panel.sees("● project", "Project ~/work/project")
                await panel.press("p", "s", "enter")
                assert (await theirs)["status"] == 0
                await panel.sees("project · 1 of 1")
                await panel.sees("(session) in second.")
                await panel.press("escape")
                assert (await ours)["status"] == 1
                await panel.loses("Press u")


async def test_an_offer_to_undo_files_stays_behind_in_its_project(world, other):
    for number in range(20):
        world.write(f"src/{number}.py", "work")
    app = Panel(world.locations, every_project=True, key_delay_seconds=SHORT_DELAY)
    async with open_agent(world.locations) as agent, open_agent(other), open_panel(world, app=app) as panel:
        await start(agent, "rm -r src")
        await panel.sees("20 files deleted", "○ second")
        await panel.click("○ second")
        await panel.press("enter")
        await panel.sees("Project ~/second")
        await panel.settle()
        assert "files deleted" not in panel.text


async def test_an_ordinary_panel_counts_what_waits_elsewhere(world, other):
    file = world.write(world.outside / "f")
    async with open_panel(world) as panel, open_agent(other, can_prompt=True) as agent:
        command = start(agent, f"cat {file}")
        await panel.sees("1 elsewhere", "1 prompt in second")
        command.cancel()
        await panel.loses("elsewhere")
