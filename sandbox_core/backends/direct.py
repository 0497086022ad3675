"""A plain child process: for commands that run outside the sandbox, and under wrappers like Seatbelt's."""

import contextlib
import os
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Sequence

from ..errors import BackendError
from ..limits.meter import Meter
from .base import Command, Process
from .start.interpreter import start_helper
from .start.order import encode_order

_BACKGROUND_POLL_SECONDS = 0.25
# A line names the command's group, and an empty one says that it has ended. If the session dies, the
# pipe just closes.
_END_WITH_SESSION = (
    'while read -r group; do [ "$group" ] || exit; set -- "$group"; done; kill -s KILL -- "-$1"'
)
# The group is empty. macOS says EPERM for one of zombies, and any system for one that sudo took over.
_GROUP_GONE = (ProcessLookupError, PermissionError)


class Starter:
    """The process that will become a command, and the watchdog that kills its group if the session dies."""

    def __init__(self) -> None:
        try:
            self._start()
        except OSError as error:
            raise BackendError(f"Cannot start the command: {error.strerror}.") from None

    def _start(self) -> None:
        self._channel, theirs = socket.socketpair()
        with theirs, contextlib.ExitStack() as on_failure:
            on_failure.enter_context(self._channel)
            self.child = start_helper(f"{__package__}.start.starter", theirs.fileno())
            self.group = self.child.pid
            on_failure.callback(self.child.wait)
            on_failure.callback(self.child.kill)
            self._watchdog = subprocess.Popen(
                ["/bin/sh", "-c", _END_WITH_SESSION, "sh", str(self.child.pid)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={},
                start_new_session=True,
            )
            self._replies = self._channel.makefile("rb")
            on_failure.pop_all()

    def run(self, order: bytes, streams: Sequence[int]) -> None:
        try:
            socket.send_fds(self._channel, [b"!"], streams)
            self._channel.sendall(order)
            self._channel.shutdown(socket.SHUT_WR)
            ready = self._replies.readline().strip()
            if ready.isdigit() and int(ready) != self.group:
                self.group = int(ready)
                assert self._watchdog.stdin
                os.write(self._watchdog.stdin.fileno(), b"%d\n" % self.group)
        except OSError as error:
            raise BackendError(f"Cannot start the command: {error.strerror}.") from None
        if not ready.isdigit():
            raise BackendError("Cannot start the command: its helper ended.")

    def wait(self) -> int:
        """The command's exit status."""
        own = self.child.wait()
        return int(self._replies.readline().removeprefix(b"exited ") or own)

    def close(self) -> None:
        """For one whose command has ended, or never began."""
        self._replies.close()
        self._channel.close()
        self.child.kill()
        self.child.wait()
        self._watchdog.communicate(b"\n")


class SpareStarter:
    """Keeps a starter waiting, so that the next command need not wait for an interpreter."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: Starter | None = None
        self._closed = False

    def prepare(self) -> None:
        # If this fails, the next command reports why.
        with self._lock, contextlib.suppress(BackendError):
            if self._waiting is None and not self._closed:
                self._waiting = Starter()

    def take(self) -> Starter | None:
        with self._lock:
            starter, self._waiting = self._waiting, None
        if starter and starter.child.poll() is not None:
            starter.close()
            return None
        return starter

    def close(self) -> None:
        self._closed = True
        if starter := self.take():
            starter.close()


class DirectProcess(Process):
    """Its process group stands for the command. A process that leaves the group is not followed."""

    def __init__(self, command: Command, wrapper: Sequence[str] = (), starter: Starter | None = None) -> None:
        super().__init__()
        self._starter = starter or Starter()
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self._starter.close)
            if wrapper and not os.access(wrapper[0], os.X_OK):
                raise BackendError(f"Cannot start the command: {wrapper[0]} is missing.")
            self._starter.run(encode_order(command, wrapper=wrapper), command.descriptors)
            on_failure.pop_all()
        threading.Thread(target=self._follow, name="direct", daemon=True).start()

    def signal(self, number: int) -> None:
        if not self.ended.done():
            with contextlib.suppress(*_GROUP_GONE):
                os.killpg(self._starter.group, number)

    def kill(self) -> None:
        self.signal(signal.SIGKILL)

    def meter(self) -> Meter:
        from ..limits.group_meter import GroupMeter  # psutil is installed only on macOS

        return GroupMeter(self._starter.child.pid)

    def _follow(self) -> None:
        self.exited.set_result(self._starter.wait())
        with contextlib.suppress(*_GROUP_GONE):
            while True:
                os.killpg(self._starter.group, 0)
                time.sleep(_BACKGROUND_POLL_SECONDS)
        self._starter.close()
        self.ended.set_result(None)
