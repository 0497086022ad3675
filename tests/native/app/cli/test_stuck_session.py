"""`stop`, `--timeout` and signals, when the session can do nothing about them."""

import os
import signal
import subprocess
import sys

import pytest

from tests.support.world import alive, eventually

pytestmark = [pytest.mark.native, pytest.mark.cold_start]

# On SIGUSR1 the real session calls C code that keeps the interpreter's lock, and waits there for ever.
STICKY_SESSION = """
import ctypes, runpy, signal
def stick(*_):
    open(MARK, "w").close()
    while True:
        ctypes.PyDLL(None).system(b"while kill -0 $PPID; do sleep 0.1; done")
signal.signal(signal.SIGUSR1, stick)
runpy.run_module("sandbox_core.daemon", run_name="__main__")
"""


@pytest.fixture
def stick(world):
    mark = world.root / "stuck"
    program = STICKY_SESSION.replace("MARK", repr(str(mark)))
    subprocess.run([sys.executable, "-c", program, world.project], env=world.env, stdout=subprocess.PIPE)
    (pid,) = world.session_pids()

    def make_stuck():
        os.kill(pid, signal.SIGUSR1)
        eventually(mark.exists)
        return pid

    yield make_stuck
    if alive(pid) and mark.exists():
        os.kill(pid, signal.SIGKILL)


def sleeper(world, *flags):
    client = world.start("run", *flags, "--", "sh", "-c", "echo started; sleep 300")
    assert client.stdout.readline() == "started\n"
    return client


def test_stop(world, stick):
    client, pid = sleeper(world), stick()
    assert world.sandgate("stop", timeout=12).stdout == "The session has ended.\n"
    client.communicate(timeout=10)
    assert not alive(pid)
    assert not os.path.exists(world.locations.session_dir)


@pytest.mark.parametrize(("flags", "status"), [((), -signal.SIGTERM), (("--timeout", "2"), 124)])
def test_a_signal_or_the_timeout_ends_the_client_and_its_command(world, stick, flags, status):
    client = sleeper(world, *flags)
    stick()
    if not flags:
        client.terminate()
    # The pipes close only when the command has gone too.
    assert "The session did not answer" in client.communicate(timeout=20)[1]
    assert client.returncode == status


def test_a_session_that_was_only_stopped_carries_on(world):
    client = sleeper(world)
    (pid,) = world.session_pids()
    os.kill(pid, signal.SIGSTOP)
    try:
        client.terminate()
        assert client.communicate(timeout=20) == ("", "")
    finally:
        os.kill(pid, signal.SIGCONT)
    assert (client.returncode, world.session_pids()) == (-signal.SIGTERM, [pid])


def test_ctrl_c_on_a_terminal(window, stick):
    shown = window("sandgate", "run", "--", "sh", "-c", "echo started; sleep 300")
    shown.expect("started")
    stick()
    shown.type("\x03")
    shown.expect("The session did not answer")
    assert shown.wait() == -signal.SIGINT
    assert shown.mode() == shown.mode_before
