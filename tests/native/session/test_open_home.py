"""A start in the home folder, or above it, is said wherever the user looks."""

import pytest

from tests.support.panel import open_panel


@pytest.mark.parametrize(("place", "verb"), [("home", "is"), ("root", "holds")])
def test_the_command_line_warns_before_the_command_runs(world, place, verb):
    world.project = getattr(world, place)
    first, second = world.shell("echo ran >&2").stderr.splitlines()
    assert first.startswith(f"sandgate: WARNING: The project {verb} your home folder") and second == "ran"
    status = world.sandgate("status").stdout
    assert "YOUR HOME FOLDER IS OPEN" in status.splitlines()[0]
    assert status.count("read and change all your files") == 1


def test_there_is_no_warning_where_the_rules_keep_home_closed(world):
    world.project = world.home
    world.configure(filesystem={"allowRead": ["~/work"], "allowWrite": ["~/work"]})
    assert "WARNING" not in world.shell("true").stderr
    assert world.status()["open_home"] is None


async def test_the_panel_has_a_banner(world):
    world.project = world.home
    async with open_panel(world) as panel:
        await panel.sees("Your home folder is open.")
