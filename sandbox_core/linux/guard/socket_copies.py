"""Copies of a command's sockets, for machines where the guard cannot borrow a descriptor.

Docker's default profile blocks `pidfd_getfd`. There the guard makes each socket itself, and keeps
a copy until the socket is connected or listening. A copy keeps a closed socket's port in use, so
those that the command has dropped are swept before every bind.
"""

import os

from .proc import open_files

MAX_COPIES = 256


class SocketCopies:
    def __init__(self) -> None:
        # By inode: the guard's descriptor, and the process that the socket was made for.
        self._copies: dict[int, tuple[int, int]] = {}

    def add(self, descriptor: int, process: int) -> None:
        if len(self._copies) >= MAX_COPIES:
            self.sweep()
        if len(self._copies) >= MAX_COPIES:
            self.drop(next(iter(self._copies)))
        self._copies[os.fstat(descriptor).st_ino] = (os.dup(descriptor), process)

    def copy(self, inode: int) -> int | None:
        return os.dup(self._copies[inode][0]) if inode in self._copies else None

    def drop(self, inode: int) -> None:
        if inode in self._copies:
            os.close(self._copies.pop(inode)[0])

    def sweep(self) -> None:
        held = {
            process: set(open_files(process).values()) for process in {p for _, p in self._copies.values()}
        }
        for inode, (_, process) in list(self._copies.items()):
            if f"socket:[{inode}]" not in held[process]:
                self.drop(inode)

    def close(self) -> None:
        for inode in list(self._copies):
            self.drop(inode)
