"""The host's files, reached without following a symlink, so that the file served is the file checked.

The caller's kernel follows symlinks itself, so one met here was swapped in, and could lead anywhere.
"""

import errno
import os
import stat
from collections.abc import Callable

from .. import syscalls
from ..syscalls import failure
from .protocol import FolderEntry, inode_number

DOTS = (".", "..")


class Descriptor:
    """A descriptor for the length of a `with`. Nearly every call makes one, and a generator is slower."""

    __slots__ = ("number",)

    def __init__(self, number: int) -> None:
        self.number = number

    def __enter__(self) -> int:
        return self.number

    def __exit__(self, *_: object) -> None:
        os.close(self.number)


def open_path(path: str, flags: int, mode: int = 0) -> int:
    flags |= os.O_NOFOLLOW
    try:
        return syscalls.openat2(syscalls.AT_FDCWD, path, flags, syscalls.RESOLVE_NO_SYMLINKS, mode)
    except OSError as error:
        # The kernel took something on the way for a folder. ESTALE makes it walk the path afresh.
        if error.errno in (errno.ELOOP, errno.ENOTDIR):
            raise failure(errno.ESTALE) from None
        raise


def located(path: str) -> Descriptor:
    return Descriptor(open_path(path, os.O_PATH))


def status(path: str) -> os.stat_result:
    with located(path) as descriptor:
        return os.fstat(descriptor)


def link_target(path: str) -> bytes:
    with located(path) as descriptor:
        return os.readlink(b"", dir_fd=descriptor)


def permits(path: str, wanted: int) -> bool:
    with located(path) as descriptor:
        return os.access(f"/proc/self/fd/{descriptor}", wanted)


def attribute(path: str, name: bytes) -> bytes:
    with located(path) as descriptor:
        return os.getxattr(f"/proc/self/fd/{descriptor}", name)


def attribute_names(path: str) -> bytes:
    with located(path) as descriptor:
        return b"".join(os.fsencode(name) + b"\0" for name in os.listxattr(f"/proc/self/fd/{descriptor}"))


def open_file(path: str) -> int:
    """To read, and only a regular file: opening a FIFO could wait, and opening a device could act."""
    with located(path) as descriptor:
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise failure(errno.EACCES)
        return os.open(f"/proc/self/fd/{descriptor}", os.O_RDONLY | os.O_NONBLOCK)


def entries(path: str, is_shown: Callable[[str, bool], bool] | None = None) -> list[FolderEntry]:
    """The dots, and the names that `is_shown`, which is also told whether each is a folder."""
    with Descriptor(open_path(path, os.O_DIRECTORY)) as descriptor, os.scandir(descriptor) as children:
        folder = os.fstat(descriptor)
        found = [FolderEntry(name, inode_number(folder.st_dev, folder.st_ino), stat.S_IFDIR) for name in DOTS]
        for child in children:
            kind = _kind(child)
            if is_shown is None or is_shown(child.name, kind == stat.S_IFDIR):
                found.append(FolderEntry(child.name, inode_number(folder.st_dev, child.inode()), kind))
        return found


def _kind(child: os.DirEntry[str]) -> int:
    if child.is_symlink():
        return stat.S_IFLNK
    if child.is_dir():
        return stat.S_IFDIR
    return stat.S_IFREG if child.is_file() else 0
