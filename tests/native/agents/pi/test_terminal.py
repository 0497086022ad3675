"""pi in a real terminal: the launcher's side pane, and the dialog by keyboard."""

import json
from pathlib import Path

import pytest

from tests.support.pi import call
from tests.support.tmux import Terminal
from tests.support.world import eventually

pytestmark = pytest.mark.native


@pytest.fixture
def terminal(world, pi):
    with Terminal(world, pi.env) as made:
        yield made


def test_in_tmux_the_panel_opens_once_and_gets_the_prompt(world, pi, terminal):
    pi.model.script = [call("read", path=str(world.write(world.outside / "a.txt")))]
    terminal.open(*pi.argv())
    eventually(lambda: world.status()["panels"], 60)
    terminal.press("go", "Enter")
    terminal.expect("Abort", pane="%1")
    terminal.expect("Answer here or in the panel")

    terminal.tmux("new-window", *pi.argv())
    terminal.expect("● sandbox on", pane="%2")
    assert terminal.tmux("list-panes", "-a", "-F", "#{pane_id}").split() == ["%0", "%1", "%2"]


def test_the_dialog_by_keyboard_and_typing_grants_nothing(world, pi, terminal):
    path = world.write(world.home / "data/ref/a.txt", "the reference")
    pi.model.script = [call("bash", command=f"cat {path}"), "All finished."]
    terminal.open("env", "-u", "TMUX", *pi.argv())
    terminal.press("go", "Enter")
    terminal.expect("Allow reading this?")
    terminal.press("j", "just typing ", "Down", "Enter", "s", "Space", "Enter")
    # The hint changes once typing has paused.
    assert "→ Abort" in terminal.expect("Tab edit the rule")

    terminal.press("Tab")
    terminal.expect("> ~/data/ref")
    terminal.press("Up")
    terminal.expect("> ~/data\n")
    terminal.press("Enter")
    terminal.expect("Rule  ~/data\n")
    terminal.press("Down", "Down", "Enter")
    terminal.expect("Save this rule?")
    assert not Path(world.locations.project_config).exists()
    terminal.press("Enter")
    assert "the reference" in terminal.expect("All finished.")
    assert json.loads(Path(world.locations.project_config).read_text())["filesystem"]["allowRead"] == [
        ".",
        "~/data",
    ]


def test_a_short_pane_grants_only_what_it_has_shown(world, pi, terminal):
    world.configure(askPrefixes=["touch"])
    command = "\n".join([*["true"] * 24, "touch made"])
    pi.model.script = [call("bash", command=command), "All finished."]
    terminal.open("env", "-u", "TMUX", *pi.argv())
    terminal.press("go", "Enter")
    assert "│ touch made" not in terminal.expect("Enter select")
    terminal.press("Down", "Enter")
    terminal.expect("│ touch made")

    terminal.tmux("resize-window", "-x", "80", "-y", "7")
    terminal.expect("Too small to answer")
    terminal.press("Enter")
    terminal.tmux("resize-window", "-x", "80", "-y", "13")
    assert "Run this command" in terminal.expect("→ Once")
    assert world.status()["prompts"] == 1
    terminal.press("Enter")
    terminal.expect("All finished.")
    assert (world.project / "made").exists()


def test_completion_and_the_scrolling_status(world, pi, terminal):
    terminal.open("env", "-u", "TMUX", *pi.argv())
    terminal.press("/sandbox yo")
    terminal.expect("no sandbox")
    terminal.press("Tab")
    terminal.expect("/sandbox yolo")
    terminal.press("C-u", "/sandbox status", "Enter")
    terminal.expect("Lines 1–")
    terminal.press("Down")
    terminal.expect("Lines 2–")
    terminal.press("End")
    terminal.expect("operating system")
    terminal.press("Home")
    terminal.expect("Lines 1–")
    terminal.press("Enter", "!echo $((6 * 7)) $TMPDIR")
    terminal.expect("!echo")
    terminal.press("Enter")
    assert "Lines" not in terminal.expect(f"42 {world.locations.private_temp}")
