"""pi in one tmux pane and the panel in the other, by keyboard. The install check runs this too."""

import json
from pathlib import Path

import pytest

from tests.support.pi import call
from tests.support.tmux import Terminal
from tests.support.world import eventually

pytestmark = pytest.mark.native

PANEL = "%1"


@pytest.mark.parametrize("tool", ["read", "bash"])
def test_the_user_widens_a_rule_and_saves_it_and_the_agent_gets_its_file(world, pi, tool):
    path = world.write(world.home / "data/ref/a.txt", "the reference")
    arguments = {"path": str(path)} if tool == "read" else {"command": f"echo once >> log; cat {path}"}
    pi.model.script = [call(tool, **arguments), "All finished."]
    config = Path(world.locations.project_config)

    with Terminal(world, pi.env) as terminal:

        def press(key, expected):
            terminal.press(key, pane=PANEL)
            terminal.expect(expected, pane=PANEL)

        terminal.open(*pi.argv())
        eventually(lambda: world.status()["panels"], 60)
        terminal.tmux("select-pane", "-t", PANEL)
        terminal.press("go", "Enter")
        terminal.expect("~/data/ref/a.txt", pane=PANEL)
        terminal.wait_until_the_panel_takes_keys(PANEL)
        press("Tab", "paused")
        press("Up", "~/data ")
        press("Enter", "aborts in")
        press("p", "Project")
        press("Enter", "sandbox.json")
        assert not config.exists()
        press("Enter", "Status")
        terminal.expect("All finished.")

    assert json.loads(config.read_text())["filesystem"]["allowRead"] == [".", "~/data"]
    assert "the reference" in json.dumps(pi.model.requests[-1])
    assert tool == "read" or (world.project / "log").read_text() == "once\n"
