"""Measuring a command through Linux's /proc.

Pages that a file backs are left out: the kernel drops those before it would kill anything in a cgroup.
"""

import contextlib
import os
import re
import time
from abc import abstractmethod
from collections.abc import Iterator

from ..limits.meter import Member, Meter
from .guard.proc import all_processes, process_fields, root_mount

_THREADS = re.compile(rb"^Threads:\s+(\d+)", re.MULTILINE)
_RESIDENT = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s+(\d+)", re.MULTILINE)
_PROPORTIONAL = re.compile(rb"^(?:Pss_Anon|Pss_Shmem|SwapPss):\s+(\d+)", re.MULTILINE)
_GONE = (FileNotFoundError, ProcessLookupError)
# Pids are used again, and a process can be misjudged while its parent dies.
_REMEMBERED_SECONDS = 1


class _ProcMeter(Meter):
    def __init__(self, proc: str) -> None:
        self._proc = proc
        self._ours: dict[int, bool] = {}
        self._forgotten = time.monotonic()

    @abstractmethod
    def _belongs(self, pid: int) -> bool: ...

    def members(self) -> Iterator[Member]:
        if time.monotonic() - self._forgotten > _REMEMBERED_SECONDS:
            self._ours, self._forgotten = {}, time.monotonic()
        for pid in all_processes(self._proc):
            try:
                if pid not in self._ours:
                    self._ours[pid] = self._belongs(pid)
                if not self._ours[pid]:
                    continue
                status = self._read(pid, "status")
            except (*_GONE, PermissionError):
                continue
            threads = _THREADS.search(status)
            yield Member(pid, int(threads[1]) if threads else 1, _bytes(_RESIDENT, status))

    def memory(self, member: Member) -> int:
        try:
            return _bytes(_PROPORTIONAL, self._read(member.pid, "smaps_rollup"))
        except _GONE:
            return 0
        except PermissionError:  # It made itself undumpable.
            return member.most_memory

    def _read(self, pid: int, name: str) -> bytes:
        for folder in self._folders(pid):
            with contextlib.suppress(*_GONE), open(f"{folder}/{name}", "rb", buffering=0) as file:
                if b" kB\n" in (text := file.readall()):
                    return text
        # A zombie has no memory, but keeps its pid.
        os.stat(f"{self._proc}/{pid}")
        return b""

    def _folders(self, pid: int) -> Iterator[str]:
        """Its own, then its threads': the first thread may have ended alone."""
        yield f"{self._proc}/{pid}"
        threads = f"{self._proc}/{pid}/task"
        yield from (f"{threads}/{thread}" for thread in all_processes(threads) if thread != pid)


class RootMeter(_ProcMeter):
    """The processes whose root is one mount. It takes over `proc`, a descriptor."""

    def __init__(self, proc: int, root: int) -> None:
        super().__init__(f"/proc/self/fd/{proc}")
        self._descriptor, self._root = proc, root

    def _belongs(self, pid: int) -> bool:
        if (root := root_mount(pid, self._proc)) is not None:
            return root == self._root
        threads = f"{self._proc}/{pid}/task"
        for thread in all_processes(threads):
            if (root := root_mount(thread, threads)) is not None:
                return root == self._root
        # A zombie has no root, and counts for the parent that does not reap it.
        return self._ours.get(int(process_fields(pid, self._proc)[1]), False)

    def close(self) -> None:
        os.close(self._descriptor)


class TreeMeter(_ProcMeter):
    """The processes below one that adopts their orphans."""

    def __init__(self, top: int) -> None:
        super().__init__("/proc")
        self._top = top

    def _belongs(self, pid: int) -> bool:
        while (pid := int(process_fields(pid)[1])) not in (0, self._top):
            if pid in self._ours:
                return self._ours[pid]
        return pid == self._top


def _bytes(lines: re.Pattern[bytes], text: bytes) -> int:
    return 1024 * sum(map(int, lines.findall(text)))
