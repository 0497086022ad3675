"""The user's files, reached one name at a time, so that no symlink is ever followed."""

import contextlib
import errno
import fcntl
import os
import stat
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, Protocol, Self, TypeVar

from .state import State, state_of

# O_PATH, where there is one, passes through folders that may be entered but not listed.
PASS_THROUGH = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
_LISTING = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
_FICLONE = 0x40049409
_CHUNK_BYTES = 1 << 20

_Result = TypeVar("_Result")


class Named(Protocol):
    """A name in an open folder, and the absolute path that it has."""

    @property
    def path(self) -> str: ...
    @property
    def folder(self) -> int | None: ...
    @property
    def name(self) -> str: ...


class Name(NamedTuple):
    path: str
    folder: int | None
    name: str


class Tree:
    """It keeps the last folder open, so paths are best taken in order."""

    def __init__(self) -> None:
        self._last: tuple[str, int] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._last:
            os.close(self._last[1])
            self._last = None

    def name(self, path: str) -> Name:
        """It is good until the next call."""
        above, _, name = path.rpartition("/")
        return Name(path, self._folder(above), name or ".")

    def look(self, path: str) -> State | None:
        """None also if anything but a folder is on the way to it."""
        try:
            place = self.name(path)
            return _with_access(place.folder, partial(look, place))[1]
        except OSError as error:
            if error.errno not in _ABSENT:
                raise
            return None

    def names_in(self, path: str) -> list[str]:
        folder = self._folder(path)
        with closing(_with_access(folder, partial(os.open, ".", _LISTING, dir_fd=folder))) as opened:
            return os.listdir(opened)

    def _folder(self, path: str) -> int:
        if self._last and self._last[0] == path:
            return self._last[1]
        folder = os.open("/", PASS_THROUGH)
        for name in filter(None, path.split("/")):
            with closing(folder):
                folder = _with_access(folder, partial(os.open, name, PASS_THROUGH, dir_fd=folder))
        self.__exit__()
        self._last = path, folder
        return folder


@contextlib.contextmanager
def closing(descriptor: int) -> Iterator[int]:
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def look(place: Named) -> tuple[int, State]:
    """Its device, and its state."""
    found = os.lstat(place.name, dir_fd=place.folder)
    target = os.readlink(place.name, dir_fd=place.folder) if stat.S_ISLNK(found.st_mode) else ""
    return found.st_dev, state_of(found, target)


def below(place: Named) -> Iterator[Name]:
    """Every name in a folder, at any depth. Each is good until the next."""
    pending = [place.path]
    with Tree() as tree:
        while pending:
            for name in tree.names_in(folder := pending.pop()):
                if (found := tree.look(path := f"{folder}/{name}")) is not None:
                    pending += [path] * found.is_folder
                    yield tree.name(path)


def open_file(place: Named, flags: int = os.O_RDONLY) -> int:
    opened = os.open(place.name, flags | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY, dir_fd=place.folder)
    if not stat.S_ISREG(os.fstat(opened).st_mode):
        os.close(opened)
        raise OSError(errno.EINVAL, "It is no longer a regular file", place.path)
    return opened


def copy(source: int, target: int) -> None:
    """By a reflink where the file system has them. It stops at the size that the source has now."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            fcntl.ioctl(target, _FICLONE, source)
            return
    left = os.fstat(source).st_size
    with open(target, "wb", closefd=False) as file:
        while left and (chunk := os.read(source, min(left, _CHUNK_BYTES))):
            left -= file.write(chunk)


def _with_access(folder: int | None, action: Callable[[], _Result]) -> _Result:
    """After `chmod -R 644`, not even their owner can look into folders. This opens one for an instant."""
    try:
        return action()
    except PermissionError:
        if folder is None or (found := os.fstat(folder)).st_uid != os.geteuid():
            raise
    handle = f"/proc/self/fd/{folder}" if hasattr(os, "O_PATH") else folder
    os.chmod(handle, stat.S_IMODE(found.st_mode) | stat.S_IRUSR | stat.S_IXUSR)
    try:
        return action()
    finally:
        os.chmod(handle, stat.S_IMODE(found.st_mode))
