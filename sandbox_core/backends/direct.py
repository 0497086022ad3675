"""A plain child process: for commands that run outside the sandbox, and under wrappers like Seatbelt's."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence

from ..errors import BackendError
from .base import Command, Process

_BACKGROUND_POLL_SECONDS = 0.25

# Python cannot safely run code between fork and exec in a threaded process, so a fresh one takes the pty.
_TAKE_TERMINAL = """
import fcntl, os, signal, sys, termios
for number in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(number, signal.SIG_DFL)
fcntl.ioctl(next(filter(os.isatty, (0, 1, 2))), termios.TIOCSCTTY, 0)
try:
    os.execvp(sys.argv[1], sys.argv[1:])
except OSError as error:
    print(f"sandgate: {sys.argv[1]}: {error.strerror}", file=sys.stderr)
    sys.exit(127 if isinstance(error, FileNotFoundError) else 126)
"""
# Reads the command's process group, then waits. The pipe closes with no second line if the session dies.
_END_WITH_SESSION = 'read -r group && { read -r _ || kill -s KILL -- "-$group"; }'


class DirectProcess(Process):
    """Its process group stands for the command. A process that leaves the group is not followed."""

    def __init__(self, command: Command, wrapper: Sequence[str] = ()) -> None:
        super().__init__()
        self._child: subprocess.Popen[bytes] | None = None
        argv = [*wrapper, *command.argv]
        if command.terminal:
            argv = [sys.executable, "-I", "-S", "-c", _TAKE_TERMINAL, *argv]
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _END_WITH_SESSION],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={},
            bufsize=0,
            start_new_session=True,
        )
        try:
            self._child = subprocess.Popen(
                argv,
                stdin=command.stdin,
                stdout=command.stdout,
                stderr=command.stderr,
                cwd=command.cwd,
                env=command.env,
                umask=command.umask,
                start_new_session=True,
            )
        except OSError as error:
            self._watchdog.communicate()
            self._failed_to_start(command, error, bool(wrapper))
            return
        assert self._watchdog.stdin
        self._watchdog.stdin.write(b"%d\n" % self._child.pid)
        threading.Thread(target=self._follow, args=(self._child,), name="direct", daemon=True).start()

    def signal(self, number: int) -> None:
        if self._child and not self.ended.done():
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, number)

    def kill(self) -> None:
        self.signal(signal.SIGKILL)

    def _failed_to_start(self, command: Command, error: OSError, wrapped: bool) -> None:
        if wrapped or error.filename == command.cwd:
            raise BackendError(f"Cannot start the command: {error.filename}: {error.strerror}.")
        os.write(command.stderr, os.fsencode(f"sandgate: {command.argv[0]}: {error.strerror}\n"))
        self.exited.set_result(127 if isinstance(error, FileNotFoundError) else 126)
        self.ended.set_result(None)

    def _follow(self, child: subprocess.Popen[bytes]) -> None:
        self.exited.set_result(child.wait())
        with contextlib.suppress(ProcessLookupError, PermissionError):
            while True:
                os.killpg(child.pid, 0)
                time.sleep(_BACKGROUND_POLL_SECONDS)
        self._watchdog.communicate(b"\n")
        self.ended.set_result(None)
