"""The tag of each calling thread. A walk of the project asks for the same thread's thousands of times."""

import errno
import os

from ....linux.syscalls import failure

MAX_THREADS = 64

_LINE = b"\nMax resident set "


class ThreadTags:
    """Only the file is kept, not what it said. It belongs to one thread, whoever gets the number next."""

    def __init__(self) -> None:
        self._limits: dict[int, int] = {}

    def tag_of(self, thread: int) -> int | None:
        """None for a thread with no tag. One that has gone, or is hidden from us, is refused."""
        words = self._read(thread).partition(_LINE)[2].split(maxsplit=2)
        if len(words) < 2:
            raise failure(errno.EACCES)
        return None if words[1] == b"unlimited" else int(words[1]) // 1024

    def _read(self, thread: int) -> bytes:
        if thread in self._limits:
            if text := _content(self._limits[thread]):
                return text
            os.close(self._limits.pop(thread))
        if len(self._limits) >= MAX_THREADS:
            os.close(self._limits.pop(next(iter(self._limits))))
        try:
            self._limits[thread] = os.open(f"/proc/{thread}/limits", os.O_RDONLY)
        except OSError:
            return b""
        return _content(self._limits[thread])

    def close(self) -> None:
        while self._limits:
            os.close(self._limits.popitem()[1])


def _content(descriptor: int) -> bytes:
    try:
        return os.pread(descriptor, 4096, 0)
    except OSError:
        return b""
