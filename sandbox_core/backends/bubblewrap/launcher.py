"""The session's side of the launcher process, and of the namespaces that its commands share."""

import contextlib
import marshal
import os
import select
import socket
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

from ...errors import BackendError
from ...network.ports.host_ports import listeners_seen_by
from ..start.interpreter import start_helper
from . import bwrap
from .helper.channel import DONE, FAILED, JOB, MAKE_SOCKET, Channel

_LISTENING = "0A"


def is_readable(descriptor: int, seconds: float = 0) -> bool:
    events = select.poll()
    events.register(descriptor, select.POLLIN)
    return bool(events.poll(seconds * 1000))


def has_hung_up(descriptor: int) -> bool:
    events = select.poll()
    events.register(descriptor, select.POLLHUP)
    return bool(events.poll(0))


class Launcher:
    """It starts when it is first needed, and again if it has died. The namespaces outlive it."""

    def __init__(self, namespaces: Sequence[int]) -> None:
        self._namespaces = namespaces
        self._lock = threading.Lock()
        self._closed = False
        self._channel: Channel | None = None
        self._parent_thread: threading.Thread | None = None
        self._pid = 0
        self._diagnostics: socket.socket | None = None
        self._diagnostics_lock = threading.Lock()

    def fork(self, kind: bytes, job: dict[str, Any], descriptors: Sequence[int]) -> Channel:
        """Have a new process do `job`, and return the channel on which it reports."""
        ours, theirs = Channel.pair()
        try:
            ours.send(JOB, marshal.dumps(job))
            with self._lock:
                self._send(kind, b"", [theirs.fileno(), *descriptors])
        except (OSError, BackendError):
            ours.close()
            raise
        finally:
            theirs.close()
        return ours

    def run_job(self, kind: bytes, job: dict[str, Any], descriptors: Sequence[int] = ()) -> str:
        """`fork()`, for a job that has one answer."""
        channel, text, _ = self.start_job(kind, job, descriptors)
        channel.close()
        return text

    def start_job(
        self, kind: bytes, job: dict[str, Any], descriptors: Sequence[int] = ()
    ) -> tuple[Channel, str, list[int]]:
        """`fork()`, and wait for the job's first answer, with its text and descriptors."""
        with contextlib.ExitStack() as on_failure:
            try:
                channel = on_failure.enter_context(contextlib.closing(self.fork(kind, job, descriptors)))
                answered = is_readable(channel.fileno(), bwrap.START_SECONDS)
                outcome, text, brought = channel.receive() if answered else (FAILED, b"its helper hung", [])
            except OSError as error:
                raise bwrap.failure(str(error.strerror)) from None
            if outcome != DONE:
                raise bwrap.failure(os.fsdecode(text) or "its helper died", outcome)
            on_failure.pop_all()
        return channel, os.fsdecode(text), brought

    def make_socket(self, family: socket.AddressFamily) -> socket.socket:
        with self._lock:
            try:
                kind, data, descriptors = self._send(MAKE_SOCKET, b"%d" % family).receive()
            except BackendError as error:
                raise OSError(error.message) from None
        if not descriptors:
            raise OSError(int(data), os.strerror(int(data))) if kind == FAILED else ConnectionResetError()
        return socket.socket(fileno=descriptors[0])

    def listening_ports(self) -> frozenset[int]:
        with self._diagnostics_lock:
            try:
                self._diagnostics = self._diagnostics or self.make_socket(socket.AF_NETLINK)
                return frozenset(listener.port for listener in listeners_seen_by(self._diagnostics))
            except OSError:
                self._close_diagnostics()
        return self._listening_ports_in_proc()

    def _close_diagnostics(self) -> None:
        if self._diagnostics:
            self._diagnostics.close()
        self._diagnostics = None

    def _listening_ports_in_proc(self) -> frozenset[int]:
        """For a kernel without sock_diag. It walks every socket on the machine, which takes milliseconds."""
        ports = set()
        for table in ("tcp", "tcp6"):
            # There may be no IPv6, or no launcher just now.
            with contextlib.suppress(OSError), open(f"/proc/{self._pid}/net/{table}") as lines:
                rows = (line.split() for line in lines)
                ports |= {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == _LISTENING}
        return frozenset(ports)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._stop()
        with self._diagnostics_lock:
            self._close_diagnostics()

    def _send(self, kind: bytes, data: bytes, descriptors: Sequence[int] = ()) -> Channel:
        if self._channel:
            with contextlib.suppress(ConnectionError):
                self._channel.send(kind, data, descriptors)
                return self._channel
            self._stop()
        channel = self._start()
        channel.send(kind, data, descriptors)
        return channel

    def _start(self) -> Channel:
        if self._closed:
            raise BackendError("The sandbox has been closed.")
        ours, theirs = Channel.pair()
        started: Future[int] = Future()
        ours.send(JOB, descriptors=self._namespaces)
        self._channel = ours
        self._parent_thread = threading.Thread(
            target=_run_launcher, args=(theirs, started), name="launcher", daemon=True
        )
        self._parent_thread.start()
        kind, complaint, _ = ours.receive()
        if kind != DONE:
            self._stop()
            raise bwrap.failure(str(started.exception() or os.fsdecode(complaint) or "its helper died"), kind)
        self._pid = started.result()
        return ours

    def _stop(self) -> None:
        if self._channel and self._parent_thread:
            self._channel.hang_up()
            self._parent_thread.join()
            self._channel.close()
        self._channel = self._parent_thread = None


def _run_launcher(channel: Channel, started: Future[int]) -> None:
    """The launcher dies with the thread that started it, so this one does nothing else."""
    try:
        process = start_helper(f"{__package__}.helper.launcher", channel.fileno())
    except OSError as error:
        started.set_exception(error)
        return
    finally:
        channel.close()
    started.set_result(process.pid)
    process.wait()
