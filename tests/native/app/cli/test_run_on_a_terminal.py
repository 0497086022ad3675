"""`sandgate run` in a terminal window: the pty that it relays."""

import os
import signal
import termios

import pytest

from tests.support.world import eventually

pytestmark = pytest.mark.native

LOOP = "while :; do sleep 0.05; done"


def sandboxed(script):
    return "sandgate", "run", "--", "sh", "-c", script


def test_the_command_gets_a_terminal_but_never_the_users(world, window):
    script = (
        "stat -L -c 'device %t:%T' /dev/stdin /dev/stdout /dev/stderr; read line </dev/tty; echo got $line"
    )
    shown = window("sandgate", "run", "--no-sandbox", "--", "sh", "-c", script)
    real = os.fstat(shown.slave).st_rdev
    devices = "".join(shown.expect("\n") for _ in range(3))
    assert devices.count("device") == 3
    assert f"device {os.major(real):x}:{os.minor(real):x}\r" not in devices
    shown.type("hello\r")
    shown.expect("hello\r\ngot hello\r\n")
    assert shown.wait() == 0
    assert shown.mode() == shown.mode_before


def test_resize_and_ctrl_c_with_a_trap(window):
    shown = window(
        *sandboxed(f"trap 'stty size' WINCH; trap 'echo bye; exit 3' INT; stty size </dev/tty; {LOOP}")
    )
    shown.expect("24 80")
    shown.resize(30, 100)
    shown.expect("30 100")
    shown.type("\x03")
    shown.expect("bye")
    assert shown.wait() == 3


def test_all_output_arrives_and_a_large_paste_gets_through(window):
    shown = window(*sandboxed("stty raw -echo; echo ready; head -c 200000 | wc -c; seq 50000"))
    shown.expect("ready")
    for _ in range(200):
        shown.type("x" * 1000)
    assert shown.wait() == 0
    assert shown.read().endswith("200000\n" + "".join(f"{n}\n" for n in range(1, 50001)))


def test_the_terminal_is_restored_however_the_command_ends(world, window):
    for end in (lambda shown: shown.process.terminate(), lambda _: world.sandgate("stop")):
        shown = window(*sandboxed("stty raw; echo ready; sleep 300"))
        shown.expect("ready")
        assert shown.mode() != shown.mode_before
        end(shown)
        assert shown.wait() != 0
        assert shown.mode() == shown.mode_before


def test_closing_the_window_hangs_up_the_command(world, window):
    shown = window(*sandboxed(f"trap 'touch hung-up; exit' HUP; echo ready; {LOOP}"))
    shown.expect("ready")
    shown.hang_up()
    eventually((world.project / "hung-up").exists)
    assert shown.process.wait(30) in (0, 128 + signal.SIGHUP)


def test_in_a_pipeline_the_terminal_is_raw_only_while_the_command_wants_it(world, window):
    world.write("ask.sh", "echo name: >&2; read a; stty -echo; echo secret: >&2; read b; echo $a $b")
    shown = window("sh", "-c", "sandgate run -- sh ask.sh | tr a-z A-Z")
    shown.expect("name:\r\n")
    assert shown.mode() == shown.mode_before
    shown.type("ada\r")
    assert shown.expect("secret:") == "ada\r\nsecret:"
    shown.type("hunter\r")
    assert "hunter" not in shown.expect("ADA HUNTER")
    assert shown.wait() == 0
    assert shown.mode() == shown.mode_before


@pytest.mark.parametrize("flag", ["--sandbox=w", "--no-sandbox"])
def test_job_control_outside_and_inside(world, window, flag):
    world.write("job.sh", "echo started; read line; echo got $line")
    shown = window("bash", "--norc", "-i")
    shown.type(f"sandgate run {flag} -- sh job.sh\r")
    shown.expect("started")
    shown.type("\x1a")
    shown.expect("Stopped")
    shown.type("fg\r")
    shown.expect("job.sh\r\n")
    eventually(lambda: not shown.mode()[3] & termios.ISIG)
    shown.type("more\r")
    shown.expect("got more")
    shown.expect("outer$ ")

    shown.type("sandgate run -- echo in the back''ground & wait; echo status $?\r")
    shown.expect("in the background")
    shown.expect("status 0")

    shown.type("PS1='in''ner$ ' sandgate run -- bash --norc -i\r")
    shown.expect("inner$ ")
    shown.type("sh job.sh\r")
    shown.expect("started")
    shown.type("\x1a")
    assert "outer$" not in shown.expect("Stopped") + shown.expect("inner$ ")
