"""The host's files, reached without following a symlink, so that the file served is the file checked."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager

from .. import syscalls
from .protocol import FolderEntry, inode_number


def failure(number: int) -> OSError:
    return OSError(number, os.strerror(number))


def _open(path: str, flags: int) -> int:
    try:
        return syscalls.openat2(syscalls.AT_FDCWD, path, flags | os.O_NOFOLLOW, syscalls.RESOLVE_NO_SYMLINKS)
    except OSError as error:
        # The kernel took something on the way for a folder. ESTALE makes it walk the path afresh.
        if error.errno in (errno.ELOOP, errno.ENOTDIR):
            raise failure(errno.ESTALE) from None
        raise


@contextmanager
def located(path: str) -> Iterator[int]:
    descriptor = _open(path, os.O_PATH)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def status(path: str) -> os.stat_result:
    with located(path) as descriptor:
        return os.fstat(descriptor)


def link_target(path: str) -> bytes:
    with located(path) as descriptor:
        return os.readlink(b"", dir_fd=descriptor)


def permits(path: str, wanted: int) -> bool:
    with located(path) as descriptor:
        return os.access(f"/proc/self/fd/{descriptor}", wanted)


def open_file(path: str) -> int:
    """Only a regular file: opening a FIFO could wait, and opening a device could act."""
    with located(path) as descriptor:
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise failure(errno.EACCES)
        return os.open(f"/proc/self/fd/{descriptor}", os.O_RDONLY | os.O_NONBLOCK)


def entries(path: str) -> list[FolderEntry]:
    descriptor = _open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        folder = os.fstat(descriptor)
        itself = inode_number(folder.st_dev, folder.st_ino)
        found = [FolderEntry(name, itself, stat.S_IFDIR) for name in (b".", b"..")]
        with os.scandir(descriptor) as children:
            for child in children:
                inode = inode_number(folder.st_dev, child.inode())
                found.append(FolderEntry(os.fsencode(child.name), inode, _kind(child)))
        return found
    finally:
        os.close(descriptor)


def _kind(child: os.DirEntry[str]) -> int:
    if child.is_symlink():
        return stat.S_IFLNK
    if child.is_dir():
        return stat.S_IFDIR
    return stat.S_IFREG if child.is_file() else 0
