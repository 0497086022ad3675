"""Agents that connect once for each call. Each counts as connected for as long as its process runs.

So its session grants last from one call to the next, and the status names it in between.
"""

import socket
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from ...policy.file_rules import Scratch
from ...protocol.requests import Role
from .connection import Connection
from .peers import Peer, is_running

_MOST_NEWS = 5


class Residents:
    def __init__(
        self, join: Callable[[Peer, Callable[[], None]], None], leave: Callable[[Peer], None]
    ) -> None:
        self._join = join
        self._leave = leave
        self._lock = threading.Lock()
        self._by_pid: dict[int, Peer] = {}
        self._news: dict[int, deque[str]] = {}

    def resident_for(self, caller: Peer, pid: int) -> Peer:
        """The client that stands for the caller's agent. It starts with the caller's name and flags."""
        with self._lock:
            if resident := self._by_pid.get(pid):
                return resident
            resident = self._by_pid[pid] = replace(
                caller, connection=_nowhere(), role=Role.AGENT, pid=pid, said_goodbye=True, scratch=Scratch()
            )
        self._join(resident, lambda: None)
        return resident

    def leave_news(self, text: str) -> None:
        """For each one's model. No connection is open, so it waits for the next command."""
        with self._lock:
            for pid in self._by_pid:
                self._news.setdefault(pid, deque(maxlen=_MOST_NEWS)).append(text)

    def take_news(self, pid: int) -> list[str]:
        with self._lock:
            return list(self._news.pop(pid, ()))

    def drop_ended(self) -> None:
        with self._lock:
            ended = [self._by_pid.pop(pid) for pid in list(self._by_pid) if not is_running(pid)]
            for resident in ended:
                self._news.pop(resident.pid, None)
        for resident in ended:
            self._leave(resident)


def _nowhere() -> Connection:
    connection = Connection(socket.socket(socket.AF_UNIX))
    connection.close()
    return connection
