"""Mounts inside a sandbox that bubblewrap has built.

bubblewrap creates a mount point that is missing, which could leave a placeholder on the host;
before 0.12 it follows a symlink planted there; and each of its mounts costs more than the last.
These work on descriptors, opened without following any symlink, and create nothing.
"""

import contextlib
import errno
import os
import struct
from collections.abc import Sequence

from ....linux import syscalls
from .channel import FAILED, NAMESPACE_FAILED, PROC_FAILED
from .forking import SetupStep

# The source outside, the destination inside, attributes, and whether it takes access away.
Bind = tuple[str, str, int, bool]

# What the mount table shows as the source of our own mounts.
SOURCE = "sandgate"

READ_ONLY = 0x1
NO_SETUID = 0x2
NO_DEVICES = 0x4

_MS_NOSUID, _MS_NODEV, _MS_NOEXEC = 0x2, 0x4, 0x8
_MS_RDONLY, _MS_REMOUNT, _MS_REC, _MS_SLAVE = 0x1, 0x20, 0x4000, 0x80000
_OPEN_TREE_CLONE = 1
_AT_RECURSIVE = 0x8000
_MOVE_BOTH_BY_DESCRIPTOR = 0x4 | 0x40
_DETACH_WITHOUT_FOLLOWING = 0x2 | 0x8
_OPEN_AT_ONCE = 128
_GONE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ESTALE)


def leave_host() -> None:
    """Take a mount namespace whose changes the host never sees, and that ends with its last process."""
    with SetupStep("making a mount namespace", NAMESPACE_FAILED):
        syscalls.unshare(syscalls.CLONE_NEWNS)
        syscalls.call("mount", None, b"/", None, _MS_REC | _MS_SLAVE, None)


def mount(kind: str, point: str, options: str = "") -> None:
    flags = _MS_NOSUID | _MS_NODEV | (_MS_NOEXEC if kind == "proc" else 0)
    with SetupStep(f"mounting {kind}", PROC_FAILED if kind == "proc" else FAILED):
        syscalls.call("mount", SOURCE.encode(), os.fsencode(point), kind.encode(), flags, options.encode())


def freeze(point: str) -> None:
    flags = _MS_REMOUNT | _MS_RDONLY | _MS_NOSUID | _MS_NODEV
    syscalls.call("mount", None, os.fsencode(point), None, flags, None)


def try_binding() -> None:
    if (tree := copy("/", READ_ONLY)) is not None:
        os.close(tree)


def attach(binds: Sequence[Bind], outside: int, inside: int) -> bool:
    """Bind in order, and end up inside. False if one that takes access away found no place to go."""
    complete = True
    for start in range(0, len(binds), _OPEN_AT_ONCE):
        batch = binds[start : start + _OPEN_AT_ONCE]
        syscalls.setns(outside, syscalls.CLONE_NEWNS)
        trees = [copy(source, attributes) for source, _, attributes, _ in batch]
        syscalls.setns(inside, syscalls.CLONE_NEWNS)
        for tree, (source, destination, _, restricts) in zip(trees, batch, strict=True):
            if tree is None and source != destination:
                raise OSError(errno.ENOENT, "What should cover it is missing", destination)
            placed = tree is not None and place(tree, destination)
            complete &= placed or not restricts
    syscalls.setns(inside, syscalls.CLONE_NEWNS)
    return complete


def locate(path: str) -> int | None:
    try:
        flags = os.O_PATH | os.O_NOFOLLOW
        return syscalls.openat2(syscalls.AT_FDCWD, path, flags, syscalls.RESOLVE_NO_SYMLINKS)
    except OSError as error:
        # What we may not reach, a command with fewer rights cannot reach either.
        if error.errno in (*_GONE, errno.EACCES):
            return None
        raise OSError(error.errno, error.strerror, path) from None


def copy(source: str, attributes: int) -> int | None:
    if (found := locate(source)) is None:
        return None
    whole = syscalls.AT_EMPTY_PATH | _AT_RECURSIVE
    with SetupStep(f"binding {source}"):
        tree = syscalls.call("open_tree", found, b"", whole | _OPEN_TREE_CLONE | os.O_CLOEXEC)
        wanted = struct.pack("QQQQ", attributes, 0, 0, 0)
        syscalls.call("mount_setattr", tree, b"", whole, wanted, len(wanted))
    os.close(found)
    return tree


def place(tree: int, destination: str) -> bool:
    try:
        with SetupStep(f"mounting on {destination}"):
            with contextlib.suppress(FileNotFoundError):
                return _move_to(tree, destination)
            # Nothing can be mounted on a bind whose source was deleted, so take that away first.
            with contextlib.suppress(OSError):  # the second move tells whether it mattered
                syscalls.call("umount2", os.fsencode(destination), _DETACH_WITHOUT_FOLLOWING)
            with contextlib.suppress(FileNotFoundError):
                return _move_to(tree, destination)
            return False
    finally:
        os.close(tree)


def _move_to(tree: int, destination: str) -> bool:
    if (point := locate(destination)) is None:
        return False
    try:
        move(tree, point)
    finally:
        os.close(point)
    return True


def move(tree: int, point: int, name: str = "") -> None:
    """Onto `point`, or onto a name in that folder."""
    syscalls.call("move_mount", tree, b"", point, os.fsencode(name), _MOVE_BOTH_BY_DESCRIPTOR)


def make_writable(point: str) -> None:
    if (found := locate(point)) is not None:
        wanted = struct.pack("QQQQ", 0, READ_ONLY, 0, 0)
        with contextlib.suppress(PermissionError):  # It is read-only on the host too.
            syscalls.call("mount_setattr", found, b"", syscalls.AT_EMPTY_PATH, wanted, len(wanted))
        os.close(found)
