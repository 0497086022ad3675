"""The session's side of the spawner."""

import marshal
import os
import socket
import subprocess
import sys
import threading
from typing import NamedTuple

from ...errors import BackendError
from ..base import Command

_SCRIPT = os.path.join(os.path.dirname(__file__), "spawner.py")
_START_SECONDS = 60
_STOP_SECONDS = 10
MAX_MESSAGE = 4096


class Started(NamedTuple):
    line: socket.socket
    supervisor: int
    listener: int


class SpawnerClient:
    def __init__(self) -> None:
        self._orders, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._lock = threading.Lock()
        with theirs:
            self._spawner = subprocess.Popen(
                [sys.executable, "-I", "-S", _SCRIPT],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                cwd="/",
                # Each command starts as a copy of this process, so it must know no credential.
                env={name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ},
                start_new_session=True,
            )
        self.pid = self._spawner.pid

    @property
    def alive(self) -> bool:
        return self._spawner.poll() is None

    def launch(self, command: Command, ruleset: int, trap: bytes, deny: bytes) -> Started:
        line, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        try:
            with theirs, open(os.memfd_create("plan"), "wb") as plan:
                plan.write(_plan(command, trap, deny))
                plan.flush()
                stdio = (command.stdin, command.stdout, command.stderr)
                with self._lock:
                    socket.send_fds(self._orders, [b"!"], (theirs.fileno(), plan.fileno(), ruleset, *stdio))
            line.settimeout(_START_SECONDS)
            supervisor = int(line.recv(MAX_MESSAGE) or 0)
            message, listeners, _, _ = socket.recv_fds(line, MAX_MESSAGE, 1)
            line.settimeout(None)
            if not listeners:
                reason = message.removeprefix(b"failed ").decode(errors="replace") or "its helper ended"
                raise BackendError(f"Landlock could not start the command: {reason}. Run `sandgate doctor`.")
        except (OSError, BackendError):
            line.close()
            raise
        return Started(line, supervisor, listeners[0])

    def close(self) -> None:
        """The spawner ends every command before it leaves."""
        with self._lock:
            self._orders.close()
        try:
            self._spawner.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._spawner.kill()
            self._spawner.wait()


def _plan(command: Command, trap: bytes, deny: bytes) -> bytes:
    argv = [os.fsencode(word) for word in command.argv]
    env = {os.fsencode(name): os.fsencode(value) for name, value in command.env.items()}
    if not argv or b"\0" in b"".join([*argv, *env, *env.values()]) or any(not n or b"=" in n for n in env):
        raise BackendError("A command needs a program, no NUL in its words, and valid variable names.")
    cwd = os.fsencode(command.cwd)
    return marshal.dumps(
        {
            "argv": argv,
            "env": env,
            "cwd": cwd,
            "terminal": command.terminal,
            "umask": command.umask,
            "trap": trap,
            "deny": deny,
        }
    )
