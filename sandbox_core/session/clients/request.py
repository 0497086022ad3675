"""A request that has no reply yet: its client may cancel it, signal it, and be sent its output."""

import threading
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from signal import SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM

from ...backends.base import Process
from ...protocol.events import Event, OutputChunk, Progress, Stream
from .peers import Peer

_ENDING_SIGNALS = (SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGKILL)


class OpenRequest:
    def __init__(self, peer: Peer, id: int, descriptors: list[int]) -> None:
        self.peer = peer
        self.id = id
        self.descriptors = descriptors
        # Set by `cancel`, and when the client leaves.
        self.cancelled = threading.Event()
        self.process: Process | None = None
        self._on_cancel: list[Callable[[], object]] = []
        self._signalling = threading.Lock()
        self._kept_signals: list[int] | None = None

    @contextmanager
    def on_cancel(self, callback: Callable[[], object]) -> Iterator[None]:
        self._on_cancel.append(callback)
        try:
            if self.cancelled.is_set():
                callback()
            yield
        finally:
            self._on_cancel.remove(callback)

    def start(self, starter: Callable[[], Process]) -> Process:
        """Signals that come meanwhile are kept: the command may be running before `starter` returns."""
        self._kept_signals = []
        try:
            self.process = starter()
        finally:
            with self._signalling:
                kept, self._kept_signals = self._kept_signals, None
        for number in kept:
            self.process.signal(number)
        return self.process

    def signal(self, number: int) -> None:
        with self._signalling:
            if self._kept_signals is not None:
                self._kept_signals.append(number)
                return
        if self.process and not self.process.exited.done():
            self.process.signal(number)
        elif number in _ENDING_SIGNALS:
            self.cancel()  # it waits for approval, or for an answer about a rerun

    def cancel(self) -> None:
        self.cancelled.set()
        for callback in reversed(self._on_cancel.copy()):
            callback()

    def output(self, stream: Stream, data: bytes) -> None:
        self._send_paced(OutputChunk(request=self.id, stream=stream, data=b64encode(data).decode()))

    def progress(self, text: str) -> None:
        self._send_paced(Progress(request=self.id, text=text))

    def _send_paced(self, event: Event) -> None:
        self.peer.connection.send_paced(event.to_wire(), self.cancelled)
