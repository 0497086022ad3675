"""The System V objects that a session's commands have made among the host's.

A kind is the prefix of its calls: `shm`, `sem` or `msg`.
"""

import contextlib
import ctypes
import errno
import os
import struct
import threading

from .. import syscalls
from ..syscalls import failure

IPC_RMID, IPC_STAT = 0, 2
_IPC_PRIVATE, _IPC_CREAT, _IPC_EXCL = 0, 0o1000, 0o2000
# `shm_cpid` in `struct shmid64_ds`.
_CREATOR = struct.Struct("80xi28x")


class IpcObjects:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._made: set[tuple[str, int]] = set()

    def get(self, kind: str, key: int, size: list[int], flags: int) -> int:
        """`shmget()` and its like. A queue has no size."""
        with self._lock:
            if key == _IPC_PRIVATE or flags & _IPC_CREAT:
                try:
                    made = syscalls.call(f"{kind}get", key, *size, flags | _IPC_EXCL)
                except FileExistsError:
                    if flags & _IPC_EXCL:
                        raise
                else:
                    self._made = {entry for entry in self._made if self._has(*entry)} | {(kind, made)}
                    return made
            found = syscalls.call(f"{kind}get", key, *size, flags & ~_IPC_CREAT)
            if not self._has(kind, found):
                raise failure(errno.EACCES)
            return found

    def require_ours(self, kind: str, number: int) -> None:
        with self._lock:
            if not self._has(kind, number):
                _control(kind, number, IPC_STAT)  # EINVAL if there is none
                # Not EACCES, from which postgres concludes that no server of the user's has the segment.
                raise failure(errno.EPERM)

    def remove(self, kind: str, number: int) -> None:
        self.require_ours(kind, number)
        with self._lock:
            _control(kind, number, IPC_RMID)
            if kind != "shm":  # A removed segment can be attached until its last user has left.
                self._made.discard((kind, number))

    def close(self) -> None:
        with self._lock:
            for entry in self._made:
                if self._has(*entry):
                    with contextlib.suppress(OSError):  # The user has removed it.
                        _control(*entry, IPC_RMID)
            self._made.clear()

    def _has(self, kind: str, number: int) -> bool:
        if (kind, number) not in self._made:
            return False
        # A segment goes without a call that we see, and its id may then pass to one of the host's.
        try:
            return kind != "shm" or _CREATOR.unpack(_control(kind, number, IPC_STAT)) == (os.getpid(),)
        except OSError:
            return False


def _control(kind: str, number: int, command: int) -> bytes:
    status = ctypes.create_string_buffer(256)
    syscalls.call(f"{kind}ctl", number, *([0] if kind == "sem" else []), command, status)
    return status.raw[: _CREATOR.size]
