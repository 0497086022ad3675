"""Ordinary work in the project, start-up included."""

import subprocess
import sys
from functools import partial

from tests.benchmarks.contenders import PLAIN, as_libraries, fill_project, running
from tests.benchmarks.report import SUBJECT, Row
from tests.benchmarks.timing import interleaved, temporary_world

NATIVE = 1.15
IMPORTS = "import argparse, asyncio, decimal, email.parser, http.client, json, logging, sqlite3, unittest"
BUILD = "cd c && for file in *.c; do gcc -O1 -c $file || exit; done && gcc -o program *.o && ./program"


def _write_c_program(world, files=12):
    headers = "".join(f"#include <{name}.h>\n" for name in ("stdio", "stdlib", "string", "math", "unistd"))
    for file in range(files):
        functions = (
            f"int f{file}_{n}(char *s) {{ for (int i = 0; s[i]; i++) s[i] ^= {n}; return puts(s); }}\n"
            for n in range(20)
        )
        world.write(f"c/part{file}.c", headers + "".join(functions))
    world.write("c/main.c", "int main(void) { return 0; }\n")


def _make_repository(world):
    git = partial(subprocess.run, cwd=world.project, env=world.env, check=True)
    git(["git", "init", "-q"])
    git(["git", "add", "-A"])
    identity = ["-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]
    git(["git", *identity, "commit", "-qm", "Start"])
    git(["git", "status", "--short"])


def _through_the_gate(world, runners):
    """What an allow glob opens is never bound natively."""
    for number in range(2000):
        world.write(world.outside / f"d{number // 25}/f{number}.txt", "text\n" * 100)
    ours = {name: runners[name] for name in (PLAIN, SUBJECT)}
    times = interleaved(running(ours, "sh", "-c", f"! rg -q missing {world.outside}"), 3)
    return Row("rg over 2,000 files served by the gate", "ms", times, PLAIN)


def measure():
    rows = []
    with temporary_world() as world:
        _write_c_program(world)
        readable = [sys.prefix, sys.base_prefix, f"{world.outside}*"]

        with as_libraries(world, readable=readable) as runners:

            def add(work, argv, rounds, at_most=NATIVE, **options):
                rows.append(
                    Row(work, "ms", interleaved(running(runners, *argv), rounds, **options), PLAIN, at_most)
                )

            add("Python imports", [sys.executable, "-I", "-c", IMPORTS], 21)
            add("A gcc build of 13 files", ["sh", "-c", BUILD], 7)
            gated = _through_the_gate(world, runners)
            fill_project(world)
            _make_repository(world)
            add("rg over 50,000 files", ["rg", "-c", "function_49999", "."], 11)
            add("`git status` over 50,000 files", ["git", "status", "--short"], 11)
    return [*rows, gated]
