"""Carrying bytes both ways between two sockets, on the calling thread.

Small exchanges are copied. A direction that fills its buffer borrows a pipe, and on Linux the
kernel then moves the bytes with `splice`. An end of stream is passed on as one, and a reset or a
cut as a reset, so that a broken download never looks whole.
"""

import contextlib
import fcntl
import os
import select
import socket
import struct
import sys
import threading
from dataclasses import dataclass
from typing import Protocol

from ..explanations import ConnectionRefusal
from .ledger import Flow, Ledger
from .tls import is_secured, would_block

_COPY_BYTES = 64 * 1024
_PIPE_BYTES = 1024 * 1024
# Linux gives one user 64 MiB of pipes, and shrinks all of their new ones after that.
_MAX_PIPES = 16
_ROUNDS_PER_TURN = 16
_RECHECK_MS = 500


class Filter(Protocol):
    # From here on, bytes pass unchanged.
    finished: bool

    def feed(self, data: bytes) -> bytes: ...


@dataclass(frozen=True)
class End:
    """A socket, what was already read from it, and what the rest must pass through."""

    socket: socket.socket
    first: bytes = b""
    filter: Filter | None = None


class _Direction:
    def __init__(self, source: End, sink: socket.socket, flow: Flow, pipes: threading.Semaphore) -> None:
        self.source, self.sink = source.socket, sink
        self.moved = 0
        self.done = False
        self._flow = flow
        self._filter = source.filter
        self._pending = memoryview(source.first)
        self._pipes = pipes
        self._pipe: tuple[int, int] | None = None
        self._in_pipe = 0
        self._may_splice = not (is_secured(self.source) or is_secured(sink))

    @property
    def blocked(self) -> bool:
        """It holds bytes that the sink has not taken yet."""
        return bool(self._in_pipe or self._pending)

    @property
    def at_rest(self) -> bool:
        return not (self.done or self.blocked or self._pipe)

    def advance(self) -> None:
        try:
            for _ in range(_ROUNDS_PER_TURN):
                more = self.blocked or self._read()
                if self._flow.cut or self.done:
                    return
                if self.blocked:
                    self._write()
                if not more or self.done:
                    return
        except OSError as error:
            if not would_block(error, self.source, self.sink):
                raise

    def _read(self) -> bool:
        """Whether more is likely to be waiting."""
        if sys.platform == "linux" and self._pipe:
            flags = os.SPLICE_F_MOVE | os.SPLICE_F_NONBLOCK
            count = self._in_pipe = os.splice(self.source.fileno(), self._pipe[1], _PIPE_BYTES, flags=flags)
        else:
            data = self.source.recv(_COPY_BYTES)
            count = len(data)
            if data and self._filter and not self._filter.finished:
                data = self._filter.feed(data)
            elif count == _COPY_BYTES and self._may_splice:
                self._borrow_pipe()
            self._pending = memoryview(data)
        if count == 0 and self._flow.reset:
            self._flow.cut = True
        elif count == 0 and not self._flow.cut:
            self.done = True
            if not is_secured(self.sink):
                # The sink may have closed already.
                with contextlib.suppress(OSError):
                    self.sink.shutdown(socket.SHUT_WR)
        return count >= _COPY_BYTES

    def _write(self) -> None:
        try:
            if self._pending:
                count = self.sink.send(self._pending)
                self._pending = self._pending[count:]
                self.moved += count
            elif sys.platform == "linux" and self._pipe:
                flags = os.SPLICE_F_MOVE | os.SPLICE_F_NONBLOCK
                count = os.splice(self._pipe[0], self.sink.fileno(), self._in_pipe, flags=flags)
                self._in_pipe -= count
                self.moved += count
        except (BrokenPipeError, ConnectionResetError) as error:
            # What the sink said before it closed, such as why it rejects an upload, must still arrive.
            self.done = True
            self._flow.reset |= isinstance(error, ConnectionResetError)

    def _borrow_pipe(self) -> None:
        if sys.platform != "linux" or not self._pipes.acquire(blocking=False):
            return
        try:
            self._pipe = os.pipe()
            fcntl.fcntl(self._pipe[1], fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        except OSError:
            self._may_splice = False
            if self._pipe:
                self.return_pipe()
            else:
                self._pipes.release()

    def return_pipe(self) -> None:
        if self._pipe:
            for descriptor in self._pipe:
                os.close(descriptor)
            self._pipe = None
            self._pipes.release()


class Relay:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._pipes = threading.Semaphore(_MAX_PIPES)

    def tracking(self, flow: Flow, end: socket.socket) -> contextlib.AbstractContextManager[None]:
        """For a connection that its caller carries. A cut shuts `end` down."""
        return self._ledger.tracking(flow, end)

    def cut(self, flow: Flow) -> None:
        self._ledger.cut([flow])

    def carry(self, flow: Flow, near: End, far: End) -> None:
        """Relay until both directions end. `near` is the sandbox's end; the caller closes both sockets."""
        outward = _Direction(near, far.socket, flow, self._pipes)
        inward = _Direction(far, near.socket, flow, self._pipes)
        with self._ledger.tracking(flow, far.socket):
            try:
                for end in (near.socket, far.socket):
                    end.setblocking(False)
                    if end.family != socket.AF_UNIX:
                        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                _run(flow, outward, inward)
            except (OSError, ConnectionRefusal):
                flow.cut = True
            finally:
                flow.sent, flow.received = outward.moved, inward.moved
                outward.return_pipe()
                inward.return_pipe()
        if flow.cut:
            reset_on_close(near.socket)
            reset_on_close(far.socket)


def _run(flow: Flow, outward: _Direction, inward: _Direction) -> None:
    while not flow.cut and (live := [way for way in (outward, inward) if not way.done]):
        wanted = [
            (way.sink.fileno(), select.POLLOUT) if way.blocked else (way.source.fileno(), select.POLLIN)
            for way in live
        ]
        masks: dict[int, int] = {}
        poller = select.poll()
        for descriptor, event in wanted:
            masks[descriptor] = masks.get(descriptor, 0) | event
            poller.register(descriptor, masks[descriptor])
        # At rest, the far socket is being watched, so a cut wakes it and no timer is needed.
        ready = dict(poller.poll(None if outward.at_rest and inward.at_rest else _RECHECK_MS))
        if not ready and outward.done and flow.abandoned():
            return
        for way, (descriptor, event) in zip(live, wanted, strict=True):
            if ready.get(descriptor, 0) & (event | select.POLLHUP | select.POLLERR | select.POLLNVAL):
                way.advance()
            elif not ready and not way.blocked:
                way.return_pipe()
        flow.sent, flow.received = outward.moved, inward.moved


def reset_on_close(connection: socket.socket) -> None:
    # macOS refuses options on a connection that has been reset already.
    with contextlib.suppress(OSError):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
