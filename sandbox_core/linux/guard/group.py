"""What the guards of one session share."""

import contextlib
import os
import select
import threading
from collections.abc import Mapping

from .. import syscalls
from .ipc_objects import IpcObjects
from .native import library
from .pausing import NativeLocks, PythonLocks

MAX_SOCKET_NAMES = 512


class GuardGroup:
    def __init__(self, environ: Mapping[str, str]) -> None:
        compiled = library.load(environ)
        self.locks = NativeLocks(compiled) if compiled else PythonLocks()
        self._lock = threading.Lock()
        # Each socket file is kept open, so that no socket of the host's can inherit its inode number.
        self._socket_files: dict[tuple[int, int], int] = {}
        # The inode behind each name in the host's network. Each type of socket has its own names.
        self._abstract_names: dict[tuple[bytes, int], int] = {}
        # Never polled: it lists those sockets for as long as they live, without keeping them alive.
        self._living_sockets = select.epoll()
        self.ipc_objects = IpcObjects()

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

    def add_abstract_name(self, bound: int, kind: int) -> None:
        with self._lock:
            if len(self._abstract_names) >= MAX_SOCKET_NAMES:
                del self._abstract_names[next(iter(self._abstract_names))]
            with contextlib.suppress(FileExistsError):  # A bind with no name can be repeated.
                self._living_sockets.register(bound, 0)
            self._abstract_names[syscalls.socket_name(bound), kind] = os.fstat(bound).st_ino

    def has_abstract_name(self, name: bytes, kind: int) -> bool:
        """Once a command's socket is closed, a program of the host's may take its name."""
        if (inode := self._abstract_names.get((name, kind))) is None:
            return False
        with open(f"/proc/self/fdinfo/{self._living_sockets.fileno()}", "rb") as listing:
            return b" ino:%x " % inode in listing.read()

    def close(self) -> None:
        self.ipc_objects.close()
        with self._lock:
            self._living_sockets.close()
            while self._socket_files:
                os.close(self._socket_files.popitem()[1])
