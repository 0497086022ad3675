"""Measuring on macOS, which has no /proc and lets nobody adopt orphans."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterator

import psutil

from .meter import Member, Meter

_OUT_OF_REACH = (psutil.Error, ProcessLookupError, PermissionError)
# `struct rusage_info_v0` in 64-bit words, and the place of `ri_phys_footprint` in it.
_USAGE_WORDS, _FOOTPRINT = 12, 9


class GroupMeter(Meter):
    """The processes of a command's session, and each that was ever seen as the child of a member."""

    def __init__(self, session: int) -> None:
        self._session = session
        # psutil tells a process from a later one with the same pid.
        self._ours: dict[int, psutil.Process] = {}
        self._others: set[int] = set()

    def members(self) -> Iterator[Member]:
        pids = psutil.pids()
        self._others.intersection_update(pids)
        self._ours = {pid: process for pid, process in self._ours.items() if process.is_running()}
        for pid in pids:
            try:
                if not self._belongs(pid):
                    continue
                process = self._ours[pid]
                yield Member(pid, process.num_threads(), process.memory_info().rss)
            except _OUT_OF_REACH:
                continue

    def _belongs(self, pid: int) -> bool:
        unknown: list[psutil.Process] = []
        while pid > 1 and pid not in self._ours and pid not in self._others:
            process = psutil.Process(pid)
            if os.getsid(pid) == self._session:
                self._ours[pid] = process
            else:
                unknown.append(process)
                pid = process.ppid()
        if pid in self._ours:
            self._ours.update((process.pid, process) for process in unknown)
        else:
            self._others.update(process.pid for process in unknown)
        return pid in self._ours

    def memory(self, member: Member) -> int:
        if sys.platform == "darwin":
            # What Activity Monitor shows. psutil's own figure for this needs root there.
            usage = (ctypes.c_uint64 * _USAGE_WORDS)()
            failed = ctypes.CDLL(None).proc_pid_rusage(member.pid, 0, usage)
            return 0 if failed else int(usage[_FOOTPRINT])
        with contextlib.suppress(*_OUT_OF_REACH):
            return int(self._ours[member.pid].memory_full_info().pss)
        return 0

    def kill_strays(self) -> None:
        for process in self._ours.values():
            with contextlib.suppress(*_OUT_OF_REACH):
                process.kill()
