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
    channel: socket.socket
    supervisor: int
    listener: int


class SpawnerClient:
    def __init__(self) -> None:
        self._requests, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._lock = threading.Lock()
        with theirs:
            self._process = start_helper(f"{__package__}.spawner", theirs.fileno())
        self.pid = self._process.pid

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def launch(self, order: bytes, streams: Sequence[int], ruleset: int, trap: bytes, deny: bytes) -> Started:
        channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        try:
            with theirs, open(os.memfd_create("job"), "wb") as job_file:
                job_file.write(marshal.dumps((order, trap, deny)))
                job_file.flush()
                with self._lock:
                    socket.send_fds(
                        self._requests, [b"!"], (theirs.fileno(), job_file.fileno(), ruleset, *streams)
                    )
            channel.settimeout(_START_SECONDS)
            supervisor = int(channel.recv(MAX_MESSAGE) or 0)
            message, listeners, _, _ = socket.recv_fds(channel, MAX_MESSAGE, 1)
            channel.settimeout(None)
            if not listeners:
                reason = message.partition(b"failed ")[2].decode(errors="replace") or "its helper ended"
                raise BackendError(f"Landlock could not start the command: {reason}. Run `sandgate doctor`.")
        except (OSError, BackendError):
            channel.close()
            raise
        return Started(channel, supervisor, listeners[0])

    def close(self) -> None:
        """The spawner ends every command before it leaves."""
        with self._lock:
            self._requests.close()
        try:
            self._process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
