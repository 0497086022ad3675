"""How long it takes to run a command that does nothing."""

import itertools
import time

from tests.benchmarks.contenders import PLAIN, as_command_lines, as_libraries, fill_project, running
from tests.benchmarks.report import SUBJECT, Row
from tests.benchmarks.timing import interleaved, temporary_world

DENIED = ("**/.env", "**/*.pem")
IN_A_ROW = 50


def _true(work, runners, rounds, at_most=None, **options):
    return Row(work, "ms", interleaved(running(runners, "true"), rounds, **options), PLAIN, at_most)


def _ours(runners):
    return {name: runners[name] for name in (PLAIN, SUBJECT)}


def _in_a_row(runners):
    """With no pause in which to get a sandbox ready."""
    bursts = {
        name: lambda run=run: [run() for _ in range(IN_A_ROW)]
        for name, run in running(runners, "true").items()
    }
    each = {name: total / IN_A_ROW for name, total in interleaved(bursts, 5).items()}
    return Row(f"The same, {IN_A_ROW} in a row", "ms", each, PLAIN, 1)


def _after_a_change(world, runners):
    """A new match for a deny glob makes the waiting sandbox useless, so one is built on the spot."""
    numbers = itertools.count()
    work = "The same, right after a new file matches a glob"
    return _true(work, runners, 11, before_each=lambda: world.write(f"new{next(numbers)}.pem"))


def _first(world):
    def once():
        world.sandgate("stop", check=True)
        started = time.perf_counter()
        world.sandgate("run", "--", "true", check=True)
        return (time.perf_counter() - started) * 1000

    return sorted(once() for _ in range(3))[1]


def measure():
    rows = []
    with temporary_world() as world:
        with as_libraries(world) as runners:
            rows.append(_true("`true` through a live session, empty project", runners, 41, 1))
            rows.append(_in_a_row(_ours(runners)))
            rows.append(_true("`true` from the command line", as_command_lines(world), 15, 6))
        rows.append(Row("The same, starting the session", "ms", {SUBJECT: _first(world)}))
        fill_project(world)
        with as_libraries(world, DENIED) as runners:
            rows.append(_true("`true` through a live session, 50,000 files and deny globs", runners, 21, 2))
            rows.append(_after_a_change(world, _ours(runners)))
        rows.append(Row("The same project, starting the session", "ms", {SUBJECT: _first(world)}))
    return rows
