"""The processes behind a plain child: its starter, the spare one and the watchdog."""

import contextlib
import os
import subprocess
import sys

import pytest

from sandbox_core.backends.base import Command
from sandbox_core.backends.direct import DirectProcess, SpareStarter, Starter
from sandbox_core.errors import BackendError
from tests.support.world import REPOSITORY, alive, eventually

pytestmark = pytest.mark.native
EXIT_3 = Command(("/bin/sh", "-c", "exit 3"), "/", {}, 0, 1, 2)

OWNER = """
import os, sys
from sandbox_core.backends.base import Command
from sandbox_core.backends.direct import DirectProcess, Starter
spare = Starter()
script, terminal = "trap '' HUP; sleep 300 & echo $!; wait", sys.argv[1] == "terminal"
DirectProcess(Command(("sh", "-c", script), "/", os.environ, os.openpty()[1], 1, 2, terminal))
os.write(1, b"%d\\n" % spare.child.pid)
sys.stdin.read()
"""


def test_a_spare_serves_one_command_and_a_dead_one_is_passed_over():
    with contextlib.closing(SpareStarter()) as spare:
        spare.prepare()
        starter = spare.take()
        assert DirectProcess(EXIT_3, starter=starter).exited.result(60) == starter.child.returncode == 3
        assert spare.take() is None
        spare.prepare()
        spare._waiting.child.kill()
        spare._waiting.child.wait()
        assert spare.take() is None
        spare.prepare()
        last = spare._waiting.child.pid
    spare.prepare()
    assert (alive(last), spare.take()) == (False, None)


def test_a_missing_wrapper_or_a_dead_starter_is_an_error_and_leaks_nothing():
    before = len(os.listdir("/dev/fd"))
    with pytest.raises(BackendError, match="/missing/wrapper"):
        DirectProcess(EXIT_3, ["/missing/wrapper"])
    starter = Starter()
    starter.child.kill()
    with pytest.raises(BackendError, match="Cannot start"):
        DirectProcess(EXIT_3, starter=starter)
    assert len(os.listdir("/dev/fd")) <= before


@pytest.mark.parametrize("kind", ["plain", "terminal"])
def test_nothing_outlives_a_killed_owner(kind):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", OWNER, kind], cwd=REPOSITORY, **pipes) as owner:
        pids = [int(owner.stdout.readline()) for _ in range(2)]
        assert all(map(alive, pids))
        owner.kill()
    eventually(lambda: not any(map(alive, pids)))
