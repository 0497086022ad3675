"""Whatever commands do to a tree, undoing them gives the tree back, and undoing that redoes."""

import contextlib
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from tests.native.changes.conftest import User
from tests.support.trees import snapshot
from tests.support.world import World

PROGRAM = Path(__file__).with_name("random_work.py").read_text()
# A longer search: SANDGATE_TEST_SEEDS=500.
SEEDS = int(os.environ.get("SANDGATE_TEST_SEEDS", "6"))


def work(user, seed, count=30):
    folder = seed.partition(".")[0]
    return user.run(f"cd {folder} && python3 -S -c {shlex.quote(PROGRAM)} {seed} {count}").change


def test_random_commands_are_undone_and_redone(any_user):
    user = any_user
    for seed in range(SEEDS):
        (root := user.world.project / str(seed)).mkdir()
        work(user, f"{seed}.start", 80)
        trees, changes = [snapshot(root)], []
        for round in range(3):
            if change := work(user, f"{seed}.{round}"):
                changes.append(change)
                trees.append(snapshot(root))

        all_at_once = user.undo(changes[0], since=True).done
        assert snapshot(root) == trees[0], seed
        user.undo(all_at_once.id)
        assert snapshot(root) == trees[-1], seed
        for change, before in reversed(list(zip(changes, trees, strict=False))):
            user.undo(change)
            assert snapshot(root) == before, (seed, change)


def test_the_native_path_records_what_python_does(user):
    with (
        tempfile.TemporaryDirectory(prefix="sg-", dir="/tmp") as root,
        contextlib.closing(World(root)) as world,
    ):
        world.session_forker = user.world.session_forker
        other = User(world, "python")
        with other.client:
            for each in (user, other):
                (each.world.project / "0").mkdir()
            for round in range(SEEDS):
                native, python = (each.paths(work(each, f"0.{round}", 60)) for each in (user, other))
                assert native == python, round
        subprocess.run(["chmod", "-R", "u+rwX", root], check=True)
