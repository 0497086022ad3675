"""The meter that Seatbelt uses, on this machine's processes."""

import contextlib
import os

import pytest

from sandbox_core.backends.base import Command
from sandbox_core.backends.direct import DirectProcess
from sandbox_core.limits.limiter import Watch
from sandbox_core.policy.limits import Limits, Resource
from tests.support.world import alive, eventually

pytestmark = pytest.mark.native

STRAY = """
import os, time
if os.fork() == 0:
    os.setsid()
    open("stray", "w").write(str(os.getpid()))
    held = b"x" * (100 << 20)
    time.sleep(15)
time.sleep(15)
"""


@contextlib.contextmanager
def watched(world, limits, *argv):
    with open(os.devnull, "r+b") as nothing:
        process = DirectProcess(Command(argv, str(world.project), world.env, *[nothing.fileno()] * 3))
    watch = Watch(limits, None)
    watch.follow(process)
    try:
        yield watch
    finally:
        process.kill()


def test_a_child_that_left_the_session_counts_and_is_ended(world):
    with watched(world, Limits("60m"), "python3", "-c", STRAY) as watch:
        assert watch.stopped.result(10) is Resource.MEMORY
    eventually(lambda: not alive(int((world.project / "stray").read_text())), seconds=5)


def test_orphans_count(world):
    script = "for n in $(seq 40); do (sleep 15 &); done; sleep 15"
    with watched(world, Limits(processes=20), "sh", "-c", script) as watch:
        assert watch.stopped.result(10) is Resource.PROCESSES


def test_other_programs_do_not_count(world):
    with watched(world, Limits("60m", 3), "sleep", "0.3") as watch:
        watch.closed.result(10)
        assert not watch.has_stopped()
