"""Telling a dev server from the ports that test suites and build tools open by the hundred.

A server counts once it has listened for a moment. One whose number the kernel picked is listed,
but not offered: nobody knows that number, so no browser is waiting for it.
"""

import threading
import time
from collections.abc import Callable, Collection

from ..base import Server

SETTLE_SECONDS = 2.0
MAX_LISTED = 64
# Tests ask the kernel for a free port, close it, and hand the number to a server.
_REMEMBERED_PICKS = 1024
# Linux picks from here upwards. With no guard to see a bind, that is all there is to go by.
_FIRST_EPHEMERAL = 32768


class ServerWatch:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._since: dict[int, float] = {}
        self._picked: dict[int, None] = {}

    def __bool__(self) -> bool:
        return bool(self._since)

    def picked(self, port: int) -> None:
        with self._lock:
            self._pick(port)

    def _pick(self, port: int) -> None:
        self._picked.pop(port, None)
        self._picked[port] = None
        if len(self._picked) > _REMEMBERED_PICKS:
            # One that still listens must not turn into an offer.
            unused = next((old for old in self._picked if old not in self._since), port)
            del self._picked[unused]

    def listening(self, port: int) -> None:
        """The wait starts again, so a port that each test of a suite opens anew never counts."""
        with self._lock:
            self._since[port] = self._clock()

    def settled(
        self, look: Callable[[], frozenset[int]], is_published: Callable[[int], bool], *, reported: bool
    ) -> list[Server]:
        """`look` gives the open ports. If a guard has not `reported` them, they are timed from now."""
        now = self._clock()
        ports = look()
        with self._lock:
            # A port that was reported while we looked is kept.
            self._since = {port: at for port, at in self._since.items() if port in ports or at >= now}
            if not reported:
                self._adopt(ports, now)
            old = [port for port, at in self._since.items() if now - at >= SETTLE_SECONDS]
            listed = sorted((port in self._picked, port) for port in old)[:MAX_LISTED]
        return [Server(port, is_published(port), ephemeral) for ephemeral, port in listed]

    def _adopt(self, ports: Collection[int], now: float) -> None:
        for port in ports:
            if port not in self._since:
                self._since[port] = now
                if port >= _FIRST_EPHEMERAL:
                    self._pick(port)
