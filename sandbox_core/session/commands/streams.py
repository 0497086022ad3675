"""A command's stdin, stdout and stderr.

A client's pipe is never handed to the command. A background job would hold it open, and whoever
reads the client's output would wait for that job.
"""

import contextlib
import fcntl
import os
import select
import stat
import struct
import sys
import termios
import threading
from collections.abc import Callable
from functools import partial

from ...faults import logged
from ...protocol.events import Stream
from ..clients.request import OpenRequest
from ..clients.threads import in_thread

CHUNK_BYTES = 64 * 1024
TAIL_BYTES = 64 * 1024

# Takes a chunk; False once nobody is reading any more.
_Sink = Callable[[bytes], bool]


class Streams:
    """Give `stdin`, `stdout` and `stderr` to a command, call `started()`, and `finish()` when it exits."""

    def __init__(self, call: OpenRequest, keep_errors: bool) -> None:
        self.error_tail = b""
        self._call = call
        self._sinks: dict[int, _Sink] = {}
        self._command_ends: list[int] = []
        self._own_copies: list[int] = []
        self._error_pipe: int | None = None
        self._delivered = threading.Event()
        revocable = filter(os.isatty, call.descriptors) if sys.platform == "darwin" else ()
        self._terminals = {descriptor: os.ttyname(descriptor) for descriptor in revocable}
        self._wake_reader, self._wake_writer = os.pipe()
        if call.descriptors:
            self.stdin, out, errors = call.descriptors
            self.stdout = self._pass_on(out, relay=False)
            # One pipe for both keeps their order, as with `2>&1`.
            same = os.path.sameopenfile(out, errors) and (self.stdout != out or not keep_errors)
            self.stderr = self.stdout if same else self._pass_on(errors, relay=keep_errors)
        else:
            self.stdin = os.open(os.devnull, os.O_RDONLY)
            self._command_ends.append(self.stdin)
            self.stdout = self._pipe_to(partial(self._send_event, "stdout"))
            self.stderr = self._pipe_to(partial(self._send_event, "stderr"))
        if keep_errors and self.stderr in self._command_ends:
            self._error_pipe = list(self._sinks)[-1]

    def started(self) -> None:
        """Call this even if the command failed to start."""
        for descriptor in self._command_ends:
            os.close(descriptor)
        in_thread("output", self._pump)

    def finish(self) -> None:
        """Wait until what the command wrote has been delivered. Later output is discarded."""
        os.close(self._wake_writer)
        self._reopen_terminals()
        with self._call.on_cancel(lambda: threading.Timer(1, self._delivered.set).start()):
            self._delivered.wait()

    def _reopen_terminals(self) -> None:
        """macOS revokes a terminal when its command ends, and a rerun needs it."""
        for descriptor, name in self._terminals.items():
            if not os.isatty(descriptor) and not self._call.cancelled.is_set():
                with contextlib.suppress(OSError):  # The client has closed it.
                    fresh = os.open(name, os.O_RDWR | os.O_NOCTTY)
                    os.dup2(fresh, descriptor, inheritable=False)
                    os.close(fresh)

    def _pass_on(self, descriptor: int, relay: bool) -> int:
        mode = os.fstat(descriptor).st_mode
        if os.isatty(descriptor) or not (relay or stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)):
            return descriptor
        self._own_copies.append(os.dup(descriptor))
        return self._pipe_to(partial(_write_all, self._own_copies[-1]))

    def _pipe_to(self, sink: _Sink) -> int:
        reader, writer = os.pipe()
        self._sinks[reader] = sink
        self._command_ends.append(writer)
        return writer

    def _send_event(self, stream: Stream, data: bytes) -> bool:
        self._call.output(stream, data)
        return True

    def _pump(self) -> None:
        poller = select.poll()
        for descriptor in (*self._sinks, self._wake_reader):
            poller.register(descriptor, select.POLLIN)

        def move(pipe: int, size: int) -> int:
            data = os.read(pipe, size)
            if pipe == self._error_pipe:
                self.error_tail = (self.error_tail + data)[-TAIL_BYTES:]
            # Closing our end gives the command the SIGPIPE that it would have had.
            if not data or not self._sinks[pipe](data):
                poller.unregister(pipe)
                del self._sinks[pipe]
                os.close(pipe)
            return len(data)

        while self._sinks and self._wake_reader not in (ready := dict(poller.poll())):
            for pipe in ready:
                move(pipe, CHUNK_BYTES)
        # Only what is there now: a background job may never stop writing.
        for pipe in list(self._sinks):
            left = _unread_bytes(pipe)
            while left > 0 and pipe in self._sinks:
                left -= move(pipe, min(left, CHUNK_BYTES))
        poller.unregister(self._wake_reader)
        for descriptor in (self._wake_reader, *self._own_copies):
            os.close(descriptor)
        self._sinks, self._error_pipe = dict.fromkeys(self._sinks, lambda _: True), None
        self._delivered.set()
        while self._sinks:
            for pipe, _ in poller.poll():
                move(pipe, CHUNK_BYTES)


def _unread_bytes(pipe: int) -> int:
    count: int = struct.unpack("i", fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))[0]
    return count


def _write_all(descriptor: int, data: bytes) -> bool:
    rest = memoryview(data)
    with logged("passing output on", OSError), contextlib.suppress(ConnectionError):
        while rest:
            try:
                rest = rest[os.write(descriptor, rest) :]
            except BlockingIOError:
                poller = select.poll()
                poller.register(descriptor, select.POLLOUT)
                poller.poll()
    return not rest
