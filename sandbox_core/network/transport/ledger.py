"""The open connections, and the bytes that each host has had."""

import contextlib
import socket
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..base import HostTotal, OpenConnection, Traffic

MAX_HOSTS = 1000


@dataclass(eq=False)
class Flow:
    """One relayed connection. Only its own thread adds to the counts."""

    host: str
    port: int
    still_allowed: Callable[[], bool]
    # Its command has ended, so nobody is left to read a reply.
    abandoned: Callable[[], bool]
    inbound: bool = False
    # Traffic that stays in the sandbox is not shown.
    listed: bool = True
    sent: int = 0
    received: int = 0
    cut: bool = False
    # A write found one end reset, so the end of what it sent is not a clean one.
    reset: bool = False


class Ledger:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[Flow, socket.socket] = {}
        self._totals: dict[str, HostTotal] = {}
        self._closed = False

    @contextlib.contextmanager
    def tracking(self, flow: Flow, far: socket.socket) -> Iterator[None]:
        """Keep `far` open until this ends: a cut wakes the flow's thread by shutting it down."""
        with self._lock:
            self._open[flow] = far
        try:
            # The policy may have changed while the connection was being made.
            if self._closed or not flow.still_allowed():
                flow.cut = True
            yield
        finally:
            with self._lock:
                del self._open[flow]
                if flow.listed:
                    _add(self._totals, flow)
                    if len(self._totals) > MAX_HOSTS:
                        del self._totals[next(iter(self._totals))]

    def cut_revoked(self) -> None:
        with self._lock:
            flows = list(self._open)
        self.cut([flow for flow in flows if self._closed or not flow.still_allowed()])

    def close(self) -> None:
        self._closed = True
        self.cut_revoked()

    def cut(self, flows: list[Flow]) -> None:
        with self._lock:
            for flow in flows:
                flow.cut = True
                if far := self._open.get(flow):
                    # It fails only on a connection that has ended, with an error that varies by system.
                    with contextlib.suppress(OSError):
                        # Not a TLS socket's own method, which would unwrap it under the relay's feet.
                        socket.socket.shutdown(far, socket.SHUT_RDWR)

    def traffic(self) -> Traffic:
        with self._lock:
            flows = [flow for flow in self._open if flow.listed]
            totals = dict(self._totals)
        for flow in flows:
            _add(totals, flow)
        return Traffic(
            tuple(OpenConnection(f.host, f.port, f.sent, f.received, f.inbound) for f in flows if not f.cut),
            tuple(sorted(totals.values(), key=lambda total: -total.sent - total.received)),
        )


def _add(totals: dict[str, HostTotal], flow: Flow) -> None:
    # Moved to the end, so that the host unused for longest is the first to be forgotten.
    before = totals.pop(flow.host, None) or HostTotal(flow.host, 0, 0, 0)
    totals[flow.host] = HostTotal(
        flow.host, before.connections + 1, before.sent + flow.sent, before.received + flow.received
    )
