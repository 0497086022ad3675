"""Cgroups of a test's own, below those that the test runs in, so that their limits still hold."""

import contextlib
import os
import tempfile
from pathlib import Path

from tests.support.world import eventually

ROOT = Path("/sys/fs/cgroup")


def usable_parents():
    """Empty where this user can make no cgroup with both controllers."""
    if not ROOT.exists():
        return []
    rows = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    own = {controllers: path.lstrip("/") for _, controllers, path in rows}
    if {"memory", "pids"} <= own.keys():
        parents = [ROOT / name / own[name] for name in ("memory", "pids")]
    else:
        parents = [ROOT / own.get("", "")]
        passed_on = parents[0] / "cgroup.subtree_control"
        if not passed_on.exists() or not {"memory", "pids"} <= set(passed_on.read_text().split()):
            return []
    return parents if all(os.access(parent, os.W_OK) for parent in parents) else []


def below(folders):
    return [child for folder in folders for child in folder.iterdir() if child.is_dir()]


def _removed(folder):
    with contextlib.suppress(OSError):
        folder.rmdir()
    return not folder.exists()


@contextlib.contextmanager
def delegated():
    folders = [Path(tempfile.mkdtemp(prefix="sg-test-", dir=parent)) for parent in usable_parents()]
    try:
        yield folders
    finally:
        for folder in (*below(folders), *folders):
            eventually(lambda folder=folder: _removed(folder), what=f"{folder} to empty")
