"""Noticing that a host path which a container mounts, or mounts over, has been replaced.

Its inode number cannot tell: ext4 hands a deleted file's number to the next new file. Elsewhere than
on Linux there are no pins, and the number has to do.
"""

import os
import sys
from collections.abc import Iterable

from ...errors import BackendError


class Pins:
    """Holds each name open. Like a mount, a descriptor stays with a name that is moved or deleted."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._names: dict[int, str] = {}
        self._complete = True
        for path in paths:
            self._pin(path)

    @property
    def in_place(self) -> bool:
        return self._complete and all(_name_of(held) == name for held, name in self._names.items())

    def close(self) -> None:
        while self._names:
            os.close(self._names.popitem()[0])

    def _pin(self, path: str) -> None:
        if sys.platform != "linux":
            return
        try:
            held = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            self._complete = False
        except OSError as error:
            self.close()
            raise BackendError(f"Cannot keep track of {path}: {error.strerror}. Try again.") from None
        else:
            self._names[held] = _name_of(held)


def _name_of(descriptor: int) -> str:
    return os.readlink(f"/proc/self/fd/{descriptor}")
