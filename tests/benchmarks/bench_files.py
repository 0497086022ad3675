"""Work that creates and removes many files, each of which the guard must see. Start-up is included."""

import contextlib
import io
import os
import subprocess
import tarfile
import tempfile
from functools import partial

from tests.benchmarks.contenders import PLAIN, as_libraries, running
from tests.benchmarks.report import Row
from tests.benchmarks.timing import interleaved, temporary_world

FILES = 10_000
ROUNDS = 7
UNTAR = ("tar", "--no-same-owner", "--no-same-permissions", "-xf", "small.tar", "-C")


def write_archive(world):
    with tarfile.open(world.project / "small.tar", "w") as archive:
        for number in range(FILES):
            member = tarfile.TarInfo(f"tree/d{number // 100}/f{number}.txt")
            content = f"{number:599}\n".encode()
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def set_aside(world, *names):
    """ext4 is slow to reuse the inodes of files just deleted, which would flatter every ratio."""
    for name in names:
        with contextlib.suppress(FileNotFoundError):
            os.rename(world.project / name, tempfile.mkdtemp(dir=world.root))


def measure():
    with temporary_world() as world, as_libraries(world) as runners:
        host = partial(subprocess.run, cwd=world.project, env=world.env, check=True)
        write_archive(world)
        host([*UNTAR, "."])
        # Not called .git, which Codex keeps read-only.
        git = ["git", "--git-dir=store", "--work-tree=tree", "-c", "gc.auto=0"]
        host(["git", "init", "-q", "--bare", "store"])
        host([*git, "add", "-A"])
        host([*git, "-c", "user.name=Bench", "-c", "user.email=bench@example.com", "commit", "-qm", "Start"])
        host([*git, "gc", "-q"])

        def empty():
            set_aside(world, "out")
            (world.project / "out").mkdir()

        def full():
            empty()
            host([*UNTAR, "out"])

        checkout = ["git", "--git-dir=store", "--work-tree=out", "checkout", "-qf", "HEAD", "--", "."]
        works = {
            "Unpack 10,000 small files": ([*UNTAR, "out"], empty),
            "`cp -a` of that tree": (["cp", "-a", "tree", "out"], empty),
            "`git checkout` of it": (checkout, empty),
            "`rm -rf` of it": (["rm", "-rf", "out"], full),
        }
        return [
            Row(work, "ms", interleaved(running(runners, *argv), ROUNDS, prepare), PLAIN, 2.5)
            for work, (argv, prepare) in works.items()
        ]
