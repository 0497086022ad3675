"""The panel as a process, with real key codes."""

import os

import pytest

from tests.support.panel import stored
from tests.support.panel_terminal import Terminal
from tests.support.world import eventually

UP = b"\x1b[A"


@pytest.mark.native
def test_a_rule_is_widened_and_saved_and_the_command_gets_its_file(world):
    file = world.write(world.home / "notes" / "2026" / "plan.txt", "the plan")
    with Terminal(world) as terminal:
        terminal.wait_for("write path")
        command = world.start("run", "--", "cat", file)
        terminal.wait_for("\x1b]2;● 1 waiting")

        def editing():
            # Each early Tab starts the key delay again, so leave a longer gap than that.
            if b"narrower" in terminal.drain(1.5):
                return True
            os.write(terminal.master, b"\t")
            return b"narrower" in terminal.drain(3)

        eventually(editing, 60, "the rule editor")
        os.write(terminal.master, UP + b"\rp\r\r")
        eventually(lambda: terminal.drain(0.1) is not None and command.poll() is not None, 60, "cat to end")
        assert command.communicate(timeout=60)[0] == "the plan"
        os.write(terminal.master, b"\x11")
        terminal.wait_for("\x1b[23;2t")
        assert terminal.process.wait(30) == 0
    assert stored(world.locations.project_config)["filesystem"]["allowRead"] == [".", "~/notes"]
