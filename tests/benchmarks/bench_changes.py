"""What recording for undo adds: the same command in the same session, with `changes.enabled` off and on."""

import os
import shutil
import subprocess
import time
from functools import partial

from sandbox_core.protocol.changes import ListChanges
from sandbox_core.protocol.client import Client
from tests.benchmarks.bench_files import UNTAR, set_aside, write_archive
from tests.benchmarks.contenders import fill_project, live_sandbox
from tests.benchmarks.report import SUBJECT, Row
from tests.benchmarks.timing import interleaved, temporary_world

OFF = "Not recording"
ROUNDS = 5
SOURCES = 40
_MAKEFILE = """\
out/program: $(patsubst c/%.c,out/%.o,$(wildcard c/*.c))
\tcc -shared $^ -o $@
out/%.o: c/%.c
\tcc -O1 -fPIC -c $< -o $@
"""


def measure():
    with temporary_world() as recording, temporary_world() as plain:
        worlds = {OFF: plain, SUBJECT: recording}
        plain.configure(changes={"enabled": False})
        for world in worlds.values():
            _fill(world)
        with (
            live_sandbox(plain) as off,
            live_sandbox(recording) as on,
            Client.connect(recording.locations, "cli") as client,
        ):
            return _rows(worlds, {OFF: off, SUBJECT: on}, lambda: client.ask(ListChanges()))


def _fill(world):
    write_archive(world)
    fill_project(world)
    world.write("Makefile", _MAKEFILE)
    for number in range(SOURCES):
        world.write(f"c/f{number}.c", f'#include <stdio.h>\nint f{number}(void) {{ return puts("f"); }}\n')


def _rows(worlds, sandboxes, catch_up):
    def run(name, argv):
        result = sandboxes[name].run(argv, env=worlds[name].env)
        assert (result.status, result.footer) == (0, ""), result

    def empty():
        catch_up()
        for world in worlds.values():
            set_aside(world, "out")
            (world.project / "out").mkdir()

    def full():
        empty()
        for world in worlds.values():
            subprocess.run([*UNTAR, "out"], cwd=world.project, check=True)

    def at_rest():
        full()
        os.sync()

    def row(work, argv, prepare, rounds=ROUNDS, at_most=1.15):
        contenders = {name: partial(run, name, argv) for name in worlds}
        return Row(work, "ms", interleaved(contenders, rounds, prepare), OFF, at_most)

    rows = [
        row("`true` in a project of 50,000 files", ["true"], lambda: time.sleep(0.02), 100, 1.05),
        row("Unpack 10,000 small files", [*UNTAR, "out"], empty),
        row("`rm -rf` of that tree, just unpacked", ["rm", "-rf", "out"], full),
        row("The same, once it is on disk", ["rm", "-rf", "out"], at_rest),
    ]
    if shutil.which("cc") and shutil.which("make"):
        rows.append(row(f"Build {SOURCES} C files", ["make", "-s"], empty, 5))
    empty()
    run(SUBJECT, [*UNTAR, "out"])
    started = time.perf_counter()
    catch_up()
    return [
        *rows,
        Row(
            "Listing that unpacking, after it has exited",
            "ms",
            {SUBJECT: (time.perf_counter() - started) * 1000},
        ),
    ]
