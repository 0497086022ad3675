"""Replays a part of the day. `make bench ARGS=day` replays all of it."""

import argparse
import sys

from tests.benchmarks.day import replay, tally
from tests.benchmarks.report import table


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.day", description=__doc__)
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"any of: {', '.join(replay.SECTIONS)}"
    )
    own = "a step of your own, for bash; several run in turn in one project"
    parser.add_argument("-c", dest="scripts", action="append", default=[], metavar="SCRIPT", help=own)
    parser.add_argument("--sandboxed", action="store_true", help="leave out the run with no sandbox")
    parser.add_argument("-v", "--verbose", action="store_true", help="print all output, and prompts in full")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(replay.SECTIONS):
        parser.error(f"there is no section called {min(unknown)}")
    names = [*options.sections, *options.scripts] or list(replay.SECTIONS)
    rows = tally.measure(names, outside=not options.sandboxed, verbose=options.verbose)
    print(table(rows))
    return int(any(row.met is False for row in rows))


if __name__ == "__main__":
    sys.exit(main())
