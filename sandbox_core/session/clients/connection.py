"""The session's end of one client's socket. A client that never reads holds up nobody else."""

import contextlib
import os
import select
import socket
import struct
import sys
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

from ...protocol import wire

MAX_BACKLOG_BYTES = 16 * 1024 * 1024
_COMFORTABLE_BACKLOG_BYTES = 512 * 1024
_MAX_DESCRIPTORS = 48
_MACOS_LOCAL_PEERCRED, _MACOS_LOCAL_PEERPID = 1, 2


def peer_identity(stream: socket.socket) -> tuple[int, int]:
    """The pid and uid at the other end, as the kernel knows them."""
    if sys.platform == "linux":
        pid, uid, _ = struct.unpack("iII", stream.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        return pid, uid
    _, uid = struct.unpack_from("II", stream.getsockopt(0, _MACOS_LOCAL_PEERCRED, 76))
    return stream.getsockopt(0, _MACOS_LOCAL_PEERPID), uid


class Connection:
    def __init__(self, stream: socket.socket) -> None:
        # MSG_DONTWAIT would not do: macOS takes no notice of it when it sends.
        stream.setblocking(False)
        self._stream = stream
        self._descriptors: list[int] = []
        self._state = threading.Condition()
        self._backlog: deque[bytes] = deque()
        self._backlog_bytes = 0
        self.closed = False

    def lines(self) -> Iterator[bytes]:
        """Each line until the client leaves. Raises SessionError for one that is too long."""
        lines = wire.Lines()
        while True:
            try:
                self._wait_until(select.POLLIN)
                data, descriptors, _, _ = socket.recv_fds(self._stream, 64 * 1024, 3)
            except BlockingIOError:
                continue
            except OSError:
                return
            for descriptor in descriptors:
                os.set_inheritable(descriptor, False)
            self._descriptors += descriptors
            if not data or len(self._descriptors) > _MAX_DESCRIPTORS:
                return
            lines.feed(data)
            while (line := lines.take()) is not None:
                yield line

    def take_descriptors(self) -> list[int]:
        """The three that came with the current line. They are now the caller's to close."""
        taken, self._descriptors = self._descriptors[:3], self._descriptors[3:]
        return taken

    def send(self, message: Mapping[str, Any]) -> None:
        """Never waits. A client that falls too far behind is dropped."""
        data = wire.encode(dict(message))
        with self._state:
            if self.closed:
                return
            if self._backlog_bytes > MAX_BACKLOG_BYTES:
                self.hang_up()
                return
            if not self._backlog:
                try:
                    data = data[self._stream.send(data) :]
                except BlockingIOError:
                    pass
                except OSError:
                    self.hang_up()
                    return
                if not data:
                    return
                threading.Thread(target=self._drain, name="send", daemon=True).start()
            self._backlog.append(data)
            self._backlog_bytes += len(data)

    @property
    def behind(self) -> bool:
        return self._backlog_bytes > _COMFORTABLE_BACKLOG_BYTES

    def send_paced(self, message: Mapping[str, Any], given_up: threading.Event) -> None:
        """For bulk: wait until the client has read most of what it was sent."""
        with self._state:
            self.wait_for_room(given_up)
            if not (self.behind and given_up.is_set()):
                self.send(message)

    def wait_for_room(self, given_up: threading.Event) -> None:
        with self._state:
            while self.behind and not self.closed and not given_up.is_set():
                self._state.wait(0.2)

    def flush(self, seconds: float) -> None:
        with self._state:
            self._state.wait_for(lambda: self.closed or not self._backlog, seconds)

    def hang_up(self) -> None:
        """Make `lines()` end, from any thread."""
        with self._state:
            self.closed = True
            with contextlib.suppress(OSError):
                self._stream.shutdown(socket.SHUT_RDWR)
            self._state.notify_all()

    def close(self) -> None:
        """For the reading thread, once `lines()` has ended."""
        with self._state:
            self.hang_up()
            self._state.wait_for(lambda: not self._backlog)
            self._stream.close()
        while self._descriptors:
            os.close(self._descriptors.pop())

    def _wait_until(self, event: int) -> None:
        waiting = select.poll()
        waiting.register(self._stream, event)
        waiting.poll()

    def _send_all(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[self._stream.send(rest) :]
            except BlockingIOError:
                self._wait_until(select.POLLOUT)

    def _drain(self) -> None:
        while True:
            with self._state:
                data = self._backlog[0]
            try:
                self._send_all(data)
            except OSError:
                self.hang_up()
            with self._state:
                self._backlog.popleft()
                self._backlog_bytes -= len(data)
                if self.closed:
                    self._backlog.clear()
                self._state.notify_all()
                if not self._backlog:
                    return
