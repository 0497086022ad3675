"""Reading and writing the few messages that come before a connection's data."""

import socket
import time
from collections.abc import Callable
from typing import TypeVar

_Message = TypeVar("_Message")


class Handshake:
    """One deadline covers all of the reading, so a peer cannot stall by sending a byte now and then."""

    def __init__(self, peer: socket.socket, seconds: float) -> None:
        self.peer = peer
        # What has arrived beyond the last message.
        self.unread = b""
        self._seconds = seconds
        self._deadline = time.monotonic() + seconds

    def read(self, parse: Callable[[bytes], tuple[_Message, bytes] | None]) -> _Message:
        while not self.unread or (parsed := parse(self.unread)) is None:
            remaining = self._deadline - time.monotonic()
            if remaining <= 0:
                raise TimeoutError("timed out")
            self.peer.settimeout(remaining)
            if not (data := self.peer.recv(16 * 1024)):
                raise ConnectionAbortedError("the connection was closed")
            self.unread += data
        message, self.unread = parsed
        return message

    def first_byte(self) -> int:
        return self.read(lambda data: (data[0], data))

    def write(self, data: bytes) -> None:
        self.peer.settimeout(self._seconds)
        self.peer.sendall(data)
