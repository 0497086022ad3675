"""How long it takes to run a command that does nothing."""

import itertools

from sandbox_core.protocol.startup import stop_session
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
    return Row(f"The same, {IN_A_ROW} in a row", "ms", each, PLAIN, 0.7)


def _after_a_change(world, runners):
    """A new match for a deny glob makes the waiting sandbox useless, so one is built on the spot."""
    numbers = itertools.count()
    work = "The same, right after a new file matches a glob"
    return _true(work, runners, 11, before_each=lambda: world.write(f"new{next(numbers)}.pem"))


def _first(work, world, command_lines, at_most=None):
    """bubblewrap is timed apart, or it would share the machine with a session that is still ending."""
    runs = running(_ours(command_lines), "true")
    figures = interleaved({PLAIN: runs.pop(PLAIN)}, 21)
    figures |= interleaved(runs, 5, before_each=lambda: stop_session(world.locations))
    return Row(work, "ms", figures, PLAIN, at_most)


def measure():
    rows = []
    with temporary_world() as world:
        with as_libraries(world) as runners:
            rows.append(_true("`true` through a live session, empty project", runners, 41, 0.7))
            rows.append(_in_a_row(_ours(runners)))
            command_lines = as_command_lines(world)
            rows.append(_true("`true` from the command line", command_lines, 15, 3))
        rows.append(_first("The same, starting the session", world, command_lines, 60))
        fill_project(world)
        with as_libraries(world, DENIED) as runners:
            rows.append(_true("`true` through a live session, 50,000 files and deny globs", runners, 21, 2))
            rows.append(_after_a_change(world, _ours(runners)))
        rows.append(_first("The same project, starting the session", world, command_lines))
    return rows
