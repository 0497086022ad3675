"""The panel as a process, with real key codes."""

import os
from pathlib import Path

import pytest

from sandgate_app.panel.log_file import panel_log
from tests.support.panel import stored
from tests.support.panel_terminal import Terminal
from tests.support.world import SANDGATE

UP = b"\x1b[A"
LIGHT_BACKGROUND = "48;2;252;250;244"


@pytest.mark.native
def test_a_rule_is_widened_and_saved_and_the_command_gets_its_file(world):
    file = world.write(world.home / "notes" / "2026" / "plan.txt", "the plan")
    world.prepare_session()
    with Terminal(world) as terminal:
        terminal.wait_for("write path")
        command = world.start("run", "--", "cat", file)
        terminal.wait_for("\x1b]2;● 1 waiting")
        terminal.wait_for_screen(lambda screen: "aborts in" in screen and "Keys wait" not in screen)
        os.write(terminal.master, b"\t")
        terminal.wait_for("narrower")
        os.write(terminal.master, UP + b"\rp\r\r")
        terminal.wait_for_screen(lambda screen: "Abort" not in screen)
        assert command.communicate(timeout=60)[0] == "the plan"
        os.write(terminal.master, b"\x11")
        terminal.wait_for("\x1b[23;2t")
        assert terminal.process.wait(30) == 0
    assert stored(world.locations.project_config)["filesystem"]["allowRead"] == [".", "~/notes"]
    assert not panel_log(world.locations).exists()


def test_a_fault_is_logged_to_a_file_and_not_over_the_screen(world):
    Path(world.locations.state_dir, "panel.json").mkdir(parents=True)
    world.env["COLORTERM"] = "truecolor"
    with Terminal(world) as terminal:
        terminal.wait_for("write path")
        os.write(terminal.master, b"\x10")
        terminal.wait_for("Backend actions")
        os.write(terminal.master, b"theme light")
        terminal.wait_for_screen(lambda screen: "theme light" in screen and screen.count("Theme:") == 1)
        os.write(terminal.master, b"\r")
        terminal.wait_for(LIGHT_BACKGROUND)
        os.write(terminal.master, b"\x11")
        terminal.wait_for("\x1b[23;2t")
    assert "Unexpected error while saving the chosen theme" in panel_log(world.locations).read_text()
    assert b"Unexpected error" not in terminal.output


@pytest.mark.native
def test_a_prompt_notifies_the_desktop_and_the_waiting_command_says_so(world):
    file = world.write(world.outside / "plan.txt")
    world.prepare_session()
    with Terminal(world) as panel:
        panel.wait_for("write path")
        # Opening the terminal makes it the controlling one.
        with Terminal(world, ("bash", "-c", f"exec <$(tty); exec {SANDGATE} run -- cat {file}")) as command:
            panel.wait_for("\x1b]9;Sandgate: sandgate run waits in project. Read: ")
            command.wait_for("Waiting for an answer in Sandgate's panel. Read: ")


@pytest.mark.native
def test_settings_opens_the_users_editor_and_undoes_its_edit(world):
    editor = world.write(world.home / "editor", '#!/bin/sh\necho \'{"level": "r"}\' > "$1"\n')
    editor.chmod(0o755)
    world.env["EDITOR"] = str(editor)
    world.prepare_session()
    with Terminal(world) as terminal:
        terminal.wait_for("write path")
        os.write(terminal.master, b"3E")
        terminal.wait_for("Saved the file")
        assert stored(world.locations.project_config) == {"level": "r"}
        terminal.drain(0.8)
        os.write(terminal.master, b"u")
        terminal.wait_for("Took back")
    assert stored(world.locations.project_config) is None
