"""One command in the container. `run.sh` is its other half.

Killing the `docker exec` client would leave the command running, so signals are sent from inside,
to every process that carries the command's tag.
"""

import contextlib
import os
import re
import secrets
import select
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping
from typing import IO

from ...errors import BackendError
from ...faults import logged
from ..base import Command, Process
from .container import DockerContainer
from .engine import failure
from .mounts import HELPERS
from .tags import Tags

_KILL_ROUNDS = 20
_PIDS = re.compile(r"[0-9 ]+")
_KILL_PATIENCE_SECONDS = 15
_STATUS_DIGITS = 3
_TICK_SECONDS = 0.2


class MarkedStream:
    """Copies one of the client's outputs, without the two marks that `run.sh` puts around the command's."""

    def __init__(self, source: IO[bytes], sink: int, mark: bytes, on_broken: Callable[[], None]) -> None:
        self.started = False
        self.status: int | None = None
        # What the engine said before the command began.
        self.preamble = b""
        # Set at the closing mark, or at the end of the stream.
        self.finished = threading.Event()
        self.abandoned = False
        self._source, self._sink, self._mark, self._on_broken = source, os.dup(sink), mark, on_broken
        self.thread = threading.Thread(target=self._copy, name="container-output", daemon=True)

    def _copy(self) -> None:
        held = b""
        try:
            while chunk := os.read(self._source.fileno(), 1 << 16):
                held = self._pass_on(held + chunk)
            self._emit(held)
        finally:
            self._source.close()
            os.close(self._sink)
            self.finished.set()

    def _pass_on(self, data: bytes) -> bytes:
        """Emit all that is surely not part of a mark, and return the rest."""
        whole = len(self._mark) + _STATUS_DIGITS
        while self.status is None and (at := data.find(self._mark)) >= 0 and len(data) >= at + whole:
            self._emit(data[:at])
            digits, data = data[at + len(self._mark) : at + whole], data[at + whole :]
            if self.started:
                self.status = int(digits) if digits.isdigit() else 1
                self.finished.set()
            self.started = True
        at = data.rfind(self._mark[:1], -whole)
        if self.status is not None or at < 0 or not self._mark.startswith(data[at : at + len(self._mark)]):
            at = len(data)
        self._emit(data[:at])
        return data[at:]

    def _emit(self, data: bytes) -> None:
        if not self.started:
            self.preamble += data
            return
        try:
            while data and not self.abandoned:
                try:
                    data = data[os.write(self._sink, data) :]
                except BlockingIOError:
                    ready = select.poll()
                    ready.register(self._sink, select.POLLOUT)
                    ready.poll(_TICK_SECONDS * 1000)
        except OSError:
            self.abandoned = True
            self._on_broken()


class ContainerProcess(Process):
    """`command.cwd` and `command.env` are already the container's."""

    def __init__(self, container: DockerContainer, tags: Tags, tag: int, command: Command) -> None:
        super().__init__()
        self._container, self._tags, self._tag = container, tags, tag
        self._sent: set[int] = set()
        self._killed = threading.Event()
        self._streams: list[MarkedStream] = []
        self._terminal: int | None = None
        mark = secrets.token_hex(8)
        descriptors = (command.stdin, command.stdout, command.stderr)
        if command.terminal and all(map(os.isatty, descriptors)):
            # The usual keys for detaching would swallow Ctrl-P.
            options = ("--tty", "--detach-keys=ctrl-^,ctrl-_")
            self._client = self._spawn(command, mark, "terminal", options, command.stdout)
            self._terminal = os.dup(command.stdout)
        else:
            # Two pipes would lose the order of lines that are bound for one place.
            streams = "merged" if os.path.sameopenfile(command.stdout, command.stderr) else "apart"
            self._client = self._spawn(command, mark, streams, (), subprocess.PIPE)
            for source, sink in (
                (self._client.stdout, command.stdout),
                (self._client.stderr, command.stderr),
            ):
                assert source
                self._streams.append(MarkedStream(source, sink, b"\xff" + mark.encode(), self._break_pipe))
        for stream in self._streams:
            stream.thread.start()
        threading.Thread(target=self._follow, name="container-command", daemon=True).start()

    def signal(self, number: int) -> None:
        self._sent.add(number)
        threading.Thread(target=self._deliver, args=(number,), name="container-signal", daemon=True).start()

    def kill(self) -> None:
        self._killed.set()
        self._tags.retire(self._tag)

    def _spawn(
        self, command: Command, mark: str, streams: str, options: tuple[str, ...], output: int
    ) -> subprocess.Popen[bytes]:
        setting = (str(self._tag), mark, streams, command.cwd, f"{command.umask:03o}")
        script = ("/bin/sh", f"{HELPERS}/run.sh", *setting, *command.argv)
        # Arguments show in every user's `ps`, and the proxy's address holds a secret.
        with tempfile.TemporaryFile() as variables:
            options += ("--interactive", *_environment_options(command.env, variables))
            return self._container.engine.spawn(
                [*self._container.exec_arguments(*options), *script],
                stdin=command.stdin,
                stdout=output,
                stderr=output,
                pass_fds=(variables.fileno(),),
            )

    def _follow(self) -> None:
        try:
            self.exited.set_result(self._await_exit())
        except BackendError as error:
            self.exited.set_exception(error)
        while self._client.poll() is None and not self._killed.is_set():
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._client.wait(_TICK_SECONDS)
        self._tags.retire(self._tag)
        # Only a script that came to its own end has seen the last of the command's processes.
        if self._client.poll() != 0 or self._terminal is not None:
            self._end_processes()
        if self._terminal is not None:
            os.close(self._terminal)
        for stream in self._streams:
            stream.abandoned |= self._killed.is_set()
            stream.thread.join(_TICK_SECONDS if stream.abandoned else None)
        self.ended.set_result(None)

    def _await_exit(self) -> int:
        size = None
        while not self._has_exited():
            if self._killed.is_set():
                self._end_processes()
                return -signal.SIGKILL
            if self._terminal is not None:
                # The pty is not the client's controlling terminal, so the kernel does not tell it.
                with contextlib.suppress(OSError):
                    if size != (size := os.get_terminal_size(self._terminal)):
                        self._client.send_signal(signal.SIGWINCH)
        if self._killed.is_set() and self._terminal is None and self._streams[0].status is None:
            return -signal.SIGKILL
        status = self._status()
        # The engine reports a death by signal as a shell would.
        return 128 - status if status - 128 in self._sent else status

    def _has_exited(self) -> bool:
        if self._streams:
            return all(stream.finished.wait(_TICK_SECONDS) for stream in self._streams)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._client.wait(_TICK_SECONDS)
        return self._client.returncode is not None

    def _status(self) -> int:
        output = self._streams[0] if self._streams else None
        if output and output.status is not None:
            return output.status
        status = self._client.wait()
        if (status or output) and not self._container_answers():
            self._container.stop()
            raise BackendError("The container stopped while the command ran. The next one starts another.")
        if output and not output.started:
            said = b" ".join(stream.preamble for stream in self._streams).decode(errors="replace")
            raise failure("The command could not be started in the container", said)
        return status

    def _container_answers(self) -> bool:
        """The engine goes on calling a dead container running for a moment, so try to enter it."""
        return not self._shell("-c", ":").returncode

    def _shell(self, *words: str) -> subprocess.CompletedProcess[str]:
        arguments = (*self._container.exec_arguments(), "/bin/sh", *words)
        return self._container.engine.attempt(*arguments, patience=_KILL_PATIENCE_SECONDS)

    def _break_pipe(self) -> None:
        self.signal(signal.SIGPIPE)

    def _deliver(self, number: int) -> None:
        with logged("signalling a command in a container", BackendError, ValueError):
            # A command that is still starting has no process yet.
            while not self._send(number, self._tag, self._tag) and not self.exited.done():
                self._killed.wait(_TICK_SECONDS)

    def _send(self, number: int, lowest: int, highest: int, *spared: int) -> set[str]:
        """The ids of the processes that were signalled."""
        name = signal.Signals(number).name.removeprefix("SIG")
        done = self._shell(f"{HELPERS}/signal.sh", name, *map(str, (lowest, highest, *spared)))
        if done.returncode or done.stderr:
            raise failure("The command could not be signalled", done.stderr or done.stdout)
        return {word for line in done.stdout.splitlines() if _PIDS.fullmatch(line) for word in line.split()}

    def _end_processes(self) -> None:
        """Kill whatever belongs to no live command. If that fails, as under a fork bomb, stop it all."""
        clean = not self._container.running
        killed: set[str] = set()
        with logged("killing a container's processes", BackendError):
            for _ in range(0 if clean else _KILL_ROUNDS):
                began = self._client.poll() is not None or any(stream.started for stream in self._streams)
                found = self._send(signal.SIGKILL, 0, *self._tags.highest_and_live())
                # One that was killed before is waiting in the kernel, and will never run again.
                if clean := found <= killed and (began or bool(killed)):
                    break
                killed |= found
        if not clean:
            self._container.stop()
        self._client.kill()
        self._client.wait()


def _environment_options(env: Mapping[str, str], file: IO[bytes]) -> list[str]:
    """Fill `file` with the variables that its format can hold."""
    options = [f"--env-file=/dev/fd/{file.fileno()}"]
    for name, value in env.items():
        line = f"{name}={value}"
        if line.isprintable():
            file.write(line.encode() + b"\n")
        else:
            options.append(f"--env={line}")
    file.flush()
    file.seek(0)
    return options
