"""Copies of a command's sockets, for machines where the guard cannot borrow a descriptor.

Docker's default profile blocks `pidfd_getfd`. There the guard makes each socket itself, and keeps
a twin until the socket is connected or listening. A twin keeps a closed socket's port in use, so
those that the command has dropped are swept before every bind.
"""

import os

from .proc import open_files

MAX_TWINS = 256


class Twins:
    def __init__(self) -> None:
        # By inode: the guard's descriptor, and the process that the socket was made for.
        self._twins: dict[int, tuple[int, int]] = {}

    def add(self, descriptor: int, process: int) -> None:
        if len(self._twins) >= MAX_TWINS:
            self.sweep()
        if len(self._twins) >= MAX_TWINS:
            self.drop(next(iter(self._twins)))
        self._twins[os.fstat(descriptor).st_ino] = (os.dup(descriptor), process)

    def copy(self, inode: int) -> int | None:
        return os.dup(self._twins[inode][0]) if inode in self._twins else None

    def drop(self, inode: int) -> None:
        if inode in self._twins:
            os.close(self._twins.pop(inode)[0])

    def sweep(self) -> None:
        held = {
            process: set(open_files(process).values()) for process in {p for _, p in self._twins.values()}
        }
        for inode, (_, process) in list(self._twins.items()):
            if f"socket:[{inode}]" not in held[process]:
                self.drop(inode)

    def close(self) -> None:
        for inode in list(self._twins):
            self.drop(inode)
