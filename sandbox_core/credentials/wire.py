"""One side of an HTTP/1.1 conversation, on a socket that never blocks."""

import select
import socket
import ssl
from collections import deque
from collections.abc import Iterable, Iterator

import h11

from ..network.proxy.http_messages import MAX_HEAD_BYTES

_READ_BYTES = 256 * 1024
_RECORD_BYTES = 16 * 1024
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)
_RECHECK_MS = 500


class Wire:
    def __init__(self, peer: socket.socket, role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        self.socket = peer
        self.http = h11.Connection(role, MAX_HEAD_BYTES)
        self.written = 0
        self.ended = False
        # It is raised once what came before it has been used.
        self._failure: OSError | None = None
        self._queued: deque[Iterator[h11.Event]] = deque()
        self._unsent = memoryview(b"")
        peer.setblocking(False)
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    @property
    def busy(self) -> bool:
        """It has something to send that its peer has not taken yet."""
        return bool(self._unsent or self._queued)

    def next_event(self) -> h11.Event | None:
        """None if none has arrived."""
        while (event := self.http.next_event()) is h11.NEED_DATA:
            if not self.read():
                return None
        return event if isinstance(event, h11.Event) else None

    def read(self) -> bool:
        """Whether anything came, be it the end."""
        if self._failure:
            raise self._failure
        size = 0
        try:
            # TLS gives one record at a time, and each event costs far more than a read.
            while size < _READ_BYTES:
                data = self.socket.recv(_READ_BYTES)
                self.http.receive_data(data)
                self.ended, size = not data, size + len(data)
                if len(data) < _RECORD_BYTES:
                    return True
        except _WOULD_BLOCK:
            pass
        except OSError as error:
            if not size:
                raise
            self._failure = error
        return size > 0

    def queue(self, events: Iterable[h11.Event]) -> None:
        """They are taken one by one as the peer reads, so a generator bounds the memory in use."""
        self._queued.append(iter(events))

    def flush(self) -> bool:
        """Whether it got any further."""
        moved = False
        while self.busy:
            if self._unsent:
                try:
                    count = self.socket.send(self._unsent)
                except _WOULD_BLOCK:
                    break
                self._unsent = self._unsent[count:]
                self.written += count
            elif (event := next(self._queued[0], None)) is None:
                self._queued.popleft()
            else:
                self._unsent = memoryview(self.http.send(event) or b"")
            moved = True
        return moved

    def discard(self) -> None:
        self._queued.clear()
        self._unsent = memoryview(b"")


def wait(*wanted: tuple[Wire, bool]) -> None:
    """Until a wire can send what it has, or has input if its flag asks for that; or for a moment."""
    poller = select.poll()
    for wire, reading in wanted:
        if events := select.POLLIN * reading | select.POLLOUT * wire.busy:
            poller.register(wire.socket, events)
    poller.poll(_RECHECK_MS)
