"""Notice when names come and go in folders."""

import ctypes
import os
import struct
from collections.abc import Iterator

from .syscalls import last_error

_MOVED_FROM, _MOVED_TO, _CREATE, _DELETE = 0x40, 0x80, 0x100, 0x200
_MOVE_SELF, _UNMOUNT, _OVERFLOW, _WATCH_ENDED = 0x800, 0x2000, 0x4000, 0x8000
_ONLY_FOLDERS, _DONT_FOLLOW = 0x1000000, 0x2000000
_WANTED = _MOVED_FROM | _MOVED_TO | _CREATE | _DELETE | _MOVE_SELF | _ONLY_FOLDERS | _DONT_FOLLOW
_EVENT = struct.Struct("iIII")

APPEARED = _MOVED_TO | _CREATE
IS_FOLDER = 0x40000000
FOLDER_LEFT = _MOVE_SELF | _WATCH_ENDED
LOST_TRACK = _UNMOUNT | _OVERFLOW


def watch_budget() -> int:
    """Half of what the user may have, so that their editor and dev server still get theirs."""
    try:
        with open("/proc/sys/fs/inotify/max_user_watches") as limit:
            return int(limit.read()) // 2
    except (OSError, ValueError):
        return 0


class Inotify:
    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._descriptor: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self._descriptor < 0:
            raise last_error()

    def fileno(self) -> int:
        return self._descriptor

    def add(self, folder: str) -> int | None:
        watch: int = self._libc.inotify_add_watch(self._descriptor, os.fsencode(folder), _WANTED)
        return watch if watch >= 0 else None

    def remove(self, watch: int) -> None:
        self._libc.inotify_rm_watch(self._descriptor, watch)

    def events(self) -> Iterator[tuple[int, int, str]]:
        """The watch, mask and name of each event so far."""
        while True:
            try:
                data = os.read(self._descriptor, 256 * 1024)
            except BlockingIOError:
                return
            position = 0
            while position < len(data):
                watch, mask, _, length = _EVENT.unpack_from(data, position)
                position += _EVENT.size + length
                yield watch, mask, os.fsdecode(data[position - length : position].rstrip(b"\0"))

    def close(self) -> None:
        os.close(self._descriptor)
