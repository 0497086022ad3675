"""Folders deeper than PATH_MAX. Programs reach them in steps, and the kernel will not name them."""

import errno
import os
from collections.abc import Callable

from .. import syscalls
from ..fuse.protocol import inode_number
from ..syscalls import AT_FDCWD, RESOLVE_NO_SYMLINKS, failure
from .caller import PATH_MAX, own_link

MAX_PATH_BYTES = 32 * 1024
_FOLDER = os.O_PATH | os.O_DIRECTORY


def open_folder(path: str) -> int:
    """An absolute path of any length, with symlinks forbidden."""
    rest, folder = os.fsencode(path or "/"), AT_FDCWD
    if len(rest) > MAX_PATH_BYTES:
        raise failure(errno.ENAMETOOLONG)
    while rest:
        end = len(rest) if len(rest) < PATH_MAX else rest.rfind(b"/", 0, PATH_MAX)
        if end <= 0:  # One name is too long, which the kernel will say.
            end = len(rest)
        folder, rest = _step(folder, rest[:end]), rest[end:].lstrip(b"/")
    return folder


def _step(folder: int, path: str | bytes) -> int:
    """Closes `folder`."""
    try:
        return syscalls.openat2(folder, path, _FOLDER, RESOLVE_NO_SYMLINKS)
    finally:
        if folder != AT_FDCWD:
            os.close(folder)


def folder_path(start: int, on_host: Callable[[str], str]) -> str:
    """Climb until the kernel has a name, then find the way back down by inode numbers.

    The way down is on the host, since listing a folder of the read gate could make the guard wait.
    Closes `start`.
    """
    path, inodes = _climb(start)
    if not inodes:
        return path
    folder = open_folder(on_host(path))
    for inode in reversed(inodes):
        try:
            name = _name_in(folder, inode)
        except OSError:
            os.close(folder)
            raise
        folder, path = _step(folder, name), f"{path}/{name}"
    os.close(folder)
    return path


def _climb(folder: int) -> tuple[str, list[int]]:
    """Closes `folder`."""
    inodes: list[int] = []
    try:
        while len(inodes) < MAX_PATH_BYTES // 2:
            try:
                return os.readlink(own_link(folder)), inodes
            except OSError as error:
                if error.errno != errno.ENAMETOOLONG:
                    raise
            inodes.append(os.fstat(folder).st_ino)
            below, folder = folder, os.open("..", _FOLDER, dir_fd=folder)
            os.close(below)
        raise failure(errno.ENAMETOOLONG)
    finally:
        os.close(folder)


def _name_in(folder: int, inode: int) -> str:
    with os.scandir(own_link(folder)) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                found = entry.stat(follow_symlinks=False)
                if inode in (found.st_ino, inode_number(found.st_dev, found.st_ino)):
                    return entry.name
    raise failure(errno.ENOENT)
