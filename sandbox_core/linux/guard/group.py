"""What the guards of one session share."""

import contextlib
import os
import threading
from collections.abc import Iterator

MAX_SOCKET_NAMES = 512


class GuardGroup:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pause_lock = threading.Lock()
        self._call_locks: set[threading.Lock] = set()
        # Each socket file is kept open, so that no socket of the host's can inherit its inode number.
        self._socket_files: dict[tuple[int, int], int] = {}
        self._abstract_names: dict[bytes, None] = {}

    @contextlib.contextmanager
    def membership(self) -> Iterator[threading.Lock]:
        """The lock that a guard holds from resolving a path until it has made the call."""
        call_lock = threading.Lock()
        with self._pause_lock:
            self._call_locks.add(call_lock)
        try:
            yield call_lock
        finally:
            with self._pause_lock:
                self._call_locks.remove(call_lock)

    @contextlib.contextmanager
    def all_paused(self) -> Iterator[None]:
        """No command of this session changes any name meanwhile."""
        with self._pause_lock, contextlib.ExitStack() as held:
            for call_lock in self._call_locks:
                held.enter_context(call_lock)
            yield

    def add_socket_file(self, handle: int) -> None:
        """Remember that a command made this socket. The descriptor now belongs to the group."""
        found = os.fstat(handle)
        with self._lock:
            files = self._socket_files
            stale = [key for key, kept in files.items() if os.fstat(kept).st_nlink == 0]
            if not stale and len(files) >= MAX_SOCKET_NAMES:
                stale = [next(iter(files))]
            for key in stale:
                os.close(files.pop(key))
            files[found.st_dev, found.st_ino] = handle

    def has_socket_file(self, found: os.stat_result) -> bool:
        return (found.st_dev, found.st_ino) in self._socket_files

    def add_abstract_name(self, name: bytes) -> None:
        with self._lock:
            if len(self._abstract_names) >= MAX_SOCKET_NAMES:
                del self._abstract_names[next(iter(self._abstract_names))]
            self._abstract_names[name] = None

    def has_abstract_name(self, name: bytes) -> bool:
        return name in self._abstract_names

    def close(self) -> None:
        with self._lock:
            while self._socket_files:
                os.close(self._socket_files.popitem()[1])
