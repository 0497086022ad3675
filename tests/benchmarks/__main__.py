"""Runs every `bench_NAME.py`, or those named, and prints a table for each."""

import argparse
import importlib
import os
import platform
import re
import sys
from pathlib import Path

from tests.benchmarks.report import table

MANUAL = Path(__file__).parents[2] / "docs" / "performance.md"


def publish(name: str, text: str) -> None:
    """Replace what stands between the manual's two markers for this benchmark."""
    between = re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    manual, found = between.subn(lambda _: f"\n{text}\n\n", MANUAL.read_text(), count=1)
    if not found:
        sys.exit(f"{MANUAL} has no place for these figures. Add `<!-- {name} -->` and `<!-- end -->` to it.")
    MANUAL.write_text(manual)


def main() -> int:
    known = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(known)}")
    parser.add_argument("--strict", action="store_true", help="exit with 1 if a speed target is missed")
    parser.add_argument("--publish", action="store_true", help="put the tables in docs/performance.md")
    options = parser.parse_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"there is no benchmark called {min(unknown)}")

    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]
    machine = f"{platform.system()} {platform.release()}, {platform.machine()}, {os.cpu_count()} cores"
    print(f"{machine}, Python {platform.python_version()}")
    missed = False
    for name in options.names or known:
        print(f"\n## {name}\n", flush=True)
        load = os.getloadavg()[0]
        benchmark = importlib.import_module(f"tests.benchmarks.bench_{name}")
        rows = benchmark.measure()
        print(f"{table(rows)}\n\nLoad average at the start: {load:.1f}.", flush=True)
        if options.publish:
            publish(name, table(rows, targets=False))
        if options.strict or getattr(benchmark, "STRICT", False):
            missed |= any(row.met is False for row in rows)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
