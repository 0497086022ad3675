"""Each screen at three sizes. After a deliberate change, run it with `--snapshot-update`, and look."""

import pytest

from sandgate_app.panel.application import Panel
from sandgate_app.panel.prompt.queue import OpenPrompt
from tests.support import panel_scenes as scenes
from tests.support.panel import SHORT_DELAY, Driver

LOOKS = {
    "44x24": ((44, 24), {}),
    "60x40-light": ((60, 40), {"COLORFGBG": "0;15"}),
    "120x40": ((120, 40), {}),
}


@pytest.fixture
def compare(world, session, snap_compare, monkeypatch, utc):
    def compare(scene, size, environ):
        async def play(pilot):
            panel = Driver(pilot)
            await panel.until(lambda: panel.context.link.status)
            await panel.settle()
            await scene(panel, session)
            await panel.settle()

        world.configure(**scenes.CONFIG)
        world.env |= environ
        for name, value in environ.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(OpenPrompt, "remaining", lambda waiting: 480)
        app = Panel(world.locations, key_delay_seconds=SHORT_DELAY)
        return snap_compare(app, terminal_size=size, run_before=play)

    return compare


@pytest.mark.parametrize("look", LOOKS)
@pytest.mark.parametrize("scene", scenes.SCENES, ids=lambda scene: scene.__name__)
def test_screen(compare, scene, look):
    assert compare(scene, *LOOKS[look])


def test_no_color(compare):
    assert compare(scenes.rule_edit, (44, 24), {"NO_COLOR": "1"})
