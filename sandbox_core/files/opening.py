"""Opens the very path that was checked.

A decision is made on a path with its symlinks resolved. A command may swap any part of that path
for a symlink before it is used, so it is opened one name at a time, and no symlink is followed.
"""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator

from ..changes.recorder import NO_RECORDER, Recorder
from ..changes.tree import PASS_THROUGH, Name


@contextlib.contextmanager
def folder_at(path: str, *, create: bool = False, recorder: Recorder = NO_RECORDER) -> Iterator[int]:
    """A descriptor to use as `dir_fd`."""
    folder, reached = os.open("/", PASS_THROUGH), ""
    try:
        for name in filter(None, path.split("/")):
            reached += f"/{name}"
            try:
                inner = os.open(name, PASS_THROUGH, dir_fd=folder)
            except FileNotFoundError:
                if not create:
                    raise
                with contextlib.suppress(FileExistsError), recorder.creating(Name(reached, folder, name)):
                    os.mkdir(name, dir_fd=folder)
                inner = os.open(name, PASS_THROUGH, dir_fd=folder)
            os.close(folder)
            folder = inner
        yield folder
    finally:
        os.close(folder)


def open_regular(path: str, flags: int) -> int:
    """Open a regular file. With O_CREAT, its missing folders are made too."""
    parent, name = os.path.split(path)
    with folder_at(parent, create=bool(flags & os.O_CREAT)) as folder:
        return open_regular_in(folder, name or ".", flags)


def open_to_write(path: str, recorder: Recorder) -> int:
    """A regular file, which is made with its folders if need be."""
    parent, name = os.path.split(path)
    with folder_at(parent, create=True, recorder=recorder) as folder:
        place = Name(path, folder, name or ".")
        with contextlib.suppress(FileExistsError), recorder.creating(place):
            return open_regular_in(folder, place.name, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
        recorder.before_write(place)
        return open_regular_in(folder, place.name, os.O_WRONLY)


def open_regular_in(folder: int, name: str, flags: int) -> int:
    # Merely opening a device or a FIFO has effects, so look first. Look again in case it was swapped.
    with contextlib.suppress(FileNotFoundError):
        _require_regular(os.lstat(name, dir_fd=folder).st_mode)
    descriptor = os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY, 0o666, dir_fd=folder)
    try:
        _require_regular(os.fstat(descriptor).st_mode)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


@contextlib.contextmanager
def listing(path: str) -> Iterator[Iterator[os.DirEntry[str]]]:
    with folder_at(path) as folder:
        descriptor = os.open(".", os.O_RDONLY | os.O_DIRECTORY, dir_fd=folder)
    try:
        with os.scandir(descriptor) as entries:
            yield entries
    finally:
        os.close(descriptor)


def mode_of(path: str) -> int:
    parent, name = os.path.split(path)
    with folder_at(parent) as folder:
        return os.lstat(name or ".", dir_fd=folder).st_mode


def _require_regular(mode: int) -> None:
    if stat.S_ISDIR(mode):
        raise OSError(errno.EISDIR, "It is a folder")
    if stat.S_ISLNK(mode):
        raise OSError(errno.ELOOP, "It is a symlink that loops, or that appeared after the path was checked")
    if not stat.S_ISREG(mode):
        raise OSError(errno.EINVAL, "It is a pipe, a socket or a device, not a regular file")
