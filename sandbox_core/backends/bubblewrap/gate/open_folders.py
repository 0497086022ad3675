"""The folders that a command has open through the gate. Mounting must keep clear of them.

A listing that is held has its folder locked, so a mount on it would wait for the user. And a
program that walks a tree, such as `du` or `rm`, gives up if the device changes under it.
"""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass

from ....linux.fuse.callers import process_of
from ....policy.patterns import within


@dataclass(eq=False)
class OpenFolder:
    path: str
    thread: int
    held: bool = False


class OpenFolders:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._open: set[OpenFolder] = set()
        self._held_off: str | None = None

    def add(self, path: str, thread: int) -> OpenFolder | None:
        """None while that folder is being mounted on."""
        with self._lock:
            if self._held_off and within(path, self._held_off):
                return None
            self._open.add(folder := OpenFolder(path, thread))
            return folder

    def remove(self, folder: OpenFolder) -> None:
        with self._lock:
            self._open.discard(folder)

    def is_free(self, root: str, process: int | None) -> bool:
        """What `process` itself has open does not count, unless it is held."""
        with self._lock:
            inside = [folder for folder in self._open if within(folder.path, root)]
        return all(process and not folder.held and process_of(folder.thread) == process for folder in inside)

    @contextlib.contextmanager
    def held_off(self, root: str, process: int | None) -> Iterator[bool]:
        """Let nobody open a folder in `root` meanwhile. Yields `is_free()`."""
        with self._lock:
            self._held_off = root
        try:
            yield self.is_free(root, process)
        finally:
            self._held_off = None
