"""What a session costs while nothing happens, with all of its helper processes."""

import time
from pathlib import Path

from sandbox_core.protocol.client import Client
from tests.benchmarks.contenders import live_sandbox
from tests.benchmarks.report import SUBJECT, Row
from tests.benchmarks.timing import temporary_world
from tests.support.bubblewrap import descendants

SETTLE_SECONDS = 6
SECONDS = 10


def _seconds_run(processes):
    threads = (thread for pid in processes for thread in Path(f"/proc/{pid}/task").iterdir())
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def _megabytes(processes):
    """Resident sizes, which count a shared page once for each process that maps it."""
    lines = (line for pid in processes for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return sum(int(line.split()[1]) for line in lines if line.startswith("VmRSS")) * 1024 / 1e6


def _observe(world):
    time.sleep(SETTLE_SECONDS)
    (session,) = world.session_pids()
    processes = [session, *descendants(session)]
    before = _seconds_run(processes)
    time.sleep(SECONDS)
    return (_seconds_run(processes) - before) / SECONDS * 100, _megabytes(processes)


def measure():
    with (
        temporary_world() as world,
        live_sandbox(world) as sandbox,
        Client.connect(world.locations, "agent", name="bench") as agent,
    ):
        # As pi does first, which loads what serves it.
        agent.call("pi.state")
        assert sandbox.run("true", env=world.env).status == 0
        processor, memory = _observe(world)
        assert sandbox.run("sleep 300 &", env=world.env).status == 0
        processor_with_job, _ = _observe(world)
    return [
        Row("Processor, idle", "% of a core", {SUBJECT: processor}, at_most=1),
        Row(
            "Processor, with a sleeping background job",
            "% of a core",
            {SUBJECT: processor_with_job},
            at_most=1,
        ),
        Row("Memory, idle", "MB", {SUBJECT: memory}, at_most=100),
    ]
