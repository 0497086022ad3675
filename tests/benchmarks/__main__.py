"""Runs every `bench_NAME.py`, or those named, and prints a table for each."""

import argparse
import importlib
import os
import platform
import sys
from pathlib import Path

from tests.benchmarks.report import table


def main() -> int:
    known = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(known)}")
    parser.add_argument("--strict", action="store_true", help="exit with 1 if a target is missed")
    options = parser.parse_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"there is no benchmark called {min(unknown)}")

    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]
    machine = f"{platform.system()} {platform.release()}, {platform.machine()}, {os.cpu_count()} cores"
    print(f"{machine}, Python {platform.python_version()}, load {os.getloadavg()[0]:.1f} at the start")
    missed = False
    for name in options.names or known:
        print(f"\n## {name}\n", flush=True)
        rows = importlib.import_module(f"tests.benchmarks.bench_{name}").measure()
        print(table(rows), flush=True)
        missed |= any(row.met is False for row in rows)
    return int(missed and options.strict)


if __name__ == "__main__":
    sys.exit(main())
