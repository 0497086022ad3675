"""The session's side of the spawner."""

import marshal
import os
import socket
import subprocess
import threading
from collections.abc import Sequence
from typing import NamedTuple

from ...errors import BackendError
from ..start.interpreter import start_helper

_START_SECONDS = 60
_STOP_SECONDS = 10
MAX_MESSAGE = 4096


class Started(NamedTuple):
    line: socket.socket
    supervisor: int
    listener: int


class SpawnerClient:
    def __init__(self) -> None:
        self._requests, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._lock = threading.Lock()
        with theirs:
            self._spawner = start_helper(f"{__package__}.spawner", theirs.fileno())
        self.pid = self._spawner.pid

    @property
    def alive(self) -> bool:
        return self._spawner.poll() is None

    def launch(self, order: bytes, streams: Sequence[int], ruleset: int, trap: bytes, deny: bytes) -> Started:
        line, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        try:
            with theirs, open(os.memfd_create("plan"), "wb") as plan:
                plan.write(marshal.dumps((order, trap, deny)))
                plan.flush()
                with self._lock:
                    socket.send_fds(
                        self._requests, [b"!"], (theirs.fileno(), plan.fileno(), ruleset, *streams)
                    )
            line.settimeout(_START_SECONDS)
            supervisor = int(line.recv(MAX_MESSAGE) or 0)
            message, listeners, _, _ = socket.recv_fds(line, MAX_MESSAGE, 1)
            line.settimeout(None)
            if not listeners:
                reason = message.partition(b"failed ")[2].decode(errors="replace") or "its helper ended"
                raise BackendError(f"Landlock could not start the command: {reason}. Run `sandgate doctor`.")
        except (OSError, BackendError):
            line.close()
            raise
        return Started(line, supervisor, listeners[0])

    def close(self) -> None:
        """The spawner ends every command before it leaves."""
        with self._lock:
            self._requests.close()
        try:
            self._spawner.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._spawner.kill()
            self._spawner.wait()
