"""`sandgate run` asks on its terminal when no panel is open."""

import json
import signal
from pathlib import Path

import pytest

from tests.support.world import eventually

pytestmark = pytest.mark.native

ASKS = "Answer (Enter aborts): "


@pytest.fixture
def notes(world):
    return world.write(world.outside / "data" / "notes", "the content")


def test_a_grant_lets_the_same_process_go_on(world, window, notes):
    shown = window("sandgate", "run", "--", "sh", "-c", f"echo once >> log; cat {notes}")
    assert str(notes.parent) in shown.expect(ASKS)
    shown.type("s\r")
    shown.expect("the content")
    assert shown.wait() == 0
    assert (world.project / "log").read_text() == "once\n"
    assert shown.mode() == shown.mode_before


def test_enter_and_escape_refuse_and_ctrl_c_ends_the_command(window, notes):
    for key, status in (("\r", 1), ("\x1b", 1), ("\x03", -signal.SIGINT)):
        tail = "; sleep 300" if status < 0 else ""
        shown = window("sandgate", "run", "--", "sh", "-c", f"cat {notes}{tail}")
        shown.expect(ASKS)
        shown.type(key)
        assert shown.wait() == status
        assert "the content" not in shown.read()


def test_an_edited_rule_must_cover_and_saving_needs_a_second_enter(world, window, notes):
    config = Path(world.locations.project_config)
    shown = window("sandgate", "run", "--", "cat", notes)
    shown.expect(ASKS)
    shown.type("\t\x15/elsewhere\r")
    shown.expect("does not cover")
    shown.type(f"\x15{world.outside}\rp\r")
    assert "sandbox.json" in shown.expect("Enter again")
    assert not config.exists()
    shown.type("\r")
    shown.expect("the content")
    assert json.loads(config.read_text())["filesystem"]["allowRead"] == [".", str(world.outside)]


def test_the_command_can_neither_answer_nor_draw_over_the_prompt(world, window, notes):
    world.write(
        "noisy.sh",
        f"cat {notes} & while [ ! -e asked ]; do sleep 0.05; done\n"
        "printf 's\\r\\n' >/dev/tty; printf '\\033[2JFAKE'; printf '\\033[2JFAKE' >&2; touch drew; wait",
    )
    for tail in ("", "| cat"):
        shown = window("sh", "-c", f"sandgate run -- sh noisy.sh {tail}")
        shown.expect(ASKS)
        world.write("asked")
        eventually((world.project / "drew").exists)
        shown.type("zzz\r")
        assert "FAKE" not in shown.expect("Type one of") + shown.expect(ASKS)
        shown.type("a\r")
        shown.wait()
        assert (shown.read().count("FAKE"), "the content" in shown.read()) == (2, False)
        for name in ("asked", "drew"):
            (world.project / name).unlink()


def test_a_panel_takes_the_prompt_over(window, notes, connect):
    shown = window("sandgate", "run", "--", "cat", notes)
    shown.expect(ASKS)
    connect("prompts").answer("session")
    shown.expect("no longer waiting here")
    shown.expect("the content")


def test_a_job_in_the_background_is_refused_at_once(window, notes):
    shown = window("bash", "--norc", "-i")
    shown.type(f"sandgate run -- cat {notes} & wait $!; echo status $?\r")
    assert "Permission denied" in shown.expect("status 1")


def test_it_does_not_ask_while_another_program_has_the_keyboard(window, notes):
    shown = window("sh", "-c", f"stty -icanon; sandgate run -- cat {notes} | cat")
    assert ASKS not in shown.expect("Permission denied")


def test_an_untrusted_command_asks_before_it_starts(world, window):
    shown = window("sandgate", "run", "--ask-for-approval", "untrusted", "touch", "a\x1b[2Kb")
    assert "touch 'a‹ESC›[2Kb'" in shown.expect(ASKS)
    assert list(world.project.iterdir()) == []
    shown.type("o\r")
    assert shown.wait() == 0
    assert (world.project / "a\x1b[2Kb").exists()
