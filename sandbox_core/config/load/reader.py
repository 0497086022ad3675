"""Reading files, and later telling cheaply whether any has changed."""

import os
from typing import Protocol

from ..jsonc.text import read_bytes

# File systems round their times, so a second save this soon can leave the same stamp.
_COARSEST_CLOCK_NS = 2_000_000_000
# An editor that saves in place empties the file first, and an empty file denies nothing.
_TRUNCATION_SECONDS = 0.1

_Stamp = tuple[int, ...]


class WallClock(Protocol):
    """The clock that file times are compared with. The `time` module is one."""

    def time_ns(self) -> int: ...

    def sleep(self, seconds: float, /) -> None: ...


class Reader:
    def __init__(self, clock: WallClock) -> None:
        self._clock = clock
        self._stamps: dict[str, _Stamp] = {}
        self._unsettled: dict[str, bytes | None] = {}

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(self._stamps)

    def read(self, path: str) -> bytes | None:
        self._stamps[path] = _stamp(path)
        content = read_bytes(path)
        if content == b"" and self._age(path) < _TRUNCATION_SECONDS * 1e9:
            self._clock.sleep(_TRUNCATION_SECONDS)
            self._stamps[path] = _stamp(path)
            content = read_bytes(path)
        if self._age(path) < _COARSEST_CLOCK_NS:
            self._unsettled[path] = content
        return content

    def changed(self) -> bool:
        if any(_stamp(path) != stamp for path, stamp in self._stamps.items()):
            return True
        for path, content in list(self._unsettled.items()):
            settled = self._age(path) >= _COARSEST_CLOCK_NS
            if read_bytes(path) != content:
                return True
            if settled:
                del self._unsettled[path]
        return False

    def _age(self, path: str) -> int:
        return abs(self._clock.time_ns() - self._stamps[path][0])


def _stamp(path: str) -> _Stamp:
    try:
        found = os.stat(path)
    except OSError as error:
        return (0, error.errno or 0)
    return (found.st_ctime_ns, found.st_mtime_ns, found.st_size, found.st_ino, found.st_dev)
