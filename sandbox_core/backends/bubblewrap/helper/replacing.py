"""Replacing a folder in a running sandbox, and taking along the processes that work in it.

A new mount hides the old one only from paths that are walked afterwards. `pivot_root` is the one
call that also moves other processes' working folders, if they are exactly at the old mount's root.
"""

import contextlib
import os
from collections.abc import Sequence

from ....linux import syscalls
from . import mounts
from .forking import SetupStep

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def replace(job: "dict[str, Any]", outside: int, inside: int) -> bool:
    """The first of its `binds` is the folder, and the rest lie in it. False if nothing was changed.

    `carried` are mounts below it that must stay in view. `swap` says that it is a mount's root.
    """
    binds, carried, swap = job["binds"], job["carried"], job["swap"]
    point = binds[0][1]
    own = os.open("/proc/self", os.O_PATH)
    tree = _assemble(binds, outside, own)
    syscalls.setns(inside, syscalls.CLONE_NEWNS)
    kept = {path: found for path in carried if (found := mounts.locate(path)) is not None}
    old, parent, parking = map(mounts.locate, (point, os.path.dirname(point), job["parking"]))
    if tree is None or parent is None or not mounts.place(os.dup(tree), point):
        return False
    with SetupStep(f"moving processes into {point}"):
        if swap and old is not None and parking is not None and _pivot(old, tree, own):
            # That left the old mount on top. It must lie beneath, and not just be detached:
            # the guard finds a folder that is still open there by its path.
            mounts.move(old, parking)
            mounts.move(tree, parking)
            mounts.move(old, parent, os.path.basename(point))
        syscalls.setns(inside, syscalls.CLONE_NEWNS)
        for path, found in kept.items():
            mounts.place(found, path)
    return True


def _assemble(binds: Sequence[mounts.Bind], outside: int, own: int) -> int | None:
    """In a namespace of our own, so that the command never sees the folder without its covers."""
    syscalls.setns(outside, syscalls.CLONE_NEWNS)
    source, point, attributes, _ = binds[0]
    if len(binds) == 1:
        return mounts.copy(source, attributes)
    syscalls.unshare(syscalls.CLONE_NEWNS)
    stage = os.open("ns/mnt", os.O_RDONLY, dir_fd=own)
    whole = [(source, point, attributes, True), *binds[1:]]
    return mounts.copy(point, 0) if mounts.attach(whole, outside, stage) else None


def _pivot(old: int, new: int, own: int) -> bool:
    """By descriptor, since the gate may not let anyone enter the new folder."""
    with contextlib.suppress(OSError):  # The processes then stay where they are.
        os.fchdir(own)
        os.chroot(f"fd/{old}")
        syscalls.call("pivot_root", b"fd/%d" % new, b"fd/%d" % new)
        return True
    return False
