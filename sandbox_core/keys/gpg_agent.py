"""The user's own GnuPG, outside the sandbox: its agent, and the names of its signing keys."""

import os
import re
import shutil
import socket
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass

from ..host.ownership import is_beyond_commands
from ..policy.model import Policy
from .base import SECONDS_TO_ANSWER

# Assuan's limit, with the line's end.
MAX_LINE_BYTES = 1002

# How the agent finds the user, to ask for a passphrase. A command has no say in that.
_OPTIONS = {"GPG_TTY": "ttyname", "TERM": "ttytype", "DISPLAY": "display", "XAUTHORITY": "xauthority"}
_PASSED_ON = ("WAYLAND_DISPLAY", "XDG_SESSION_TYPE", "DBUS_SESSION_BUS_ADDRESS", "PINENTRY_USER_DATA")
_FOR_PROGRAMS = (*_OPTIONS, *_PASSED_ON, "XDG_RUNTIME_DIR", "LANG", "LC_ALL", "LC_CTYPE", "USER")
_ESCAPE = re.compile(rb"\\x([0-9a-f]{2})")


class AgentUnavailableError(Exception):
    """Its text completes "The user's GnuPG agent cannot be used:"."""


@dataclass(frozen=True)
class SigningKey:
    # Of the primary key, which is how people know it.
    fingerprint: str
    user_id: str


class GpgAgent:
    """One connection, made when it is first needed."""

    def __init__(self, home: str, policy: Policy, env: Mapping[str, str]) -> None:
        self._home, self._policy, self._env = home, policy, env
        self._connection: socket.socket | None = None

    def close(self) -> None:
        if self._connection:
            self._lines.close()
            self._connection.close()
            self._connection = None

    def exchange(self, line: bytes, seconds: float = SECONDS_TO_ANSWER) -> list[bytes]:
        """The reply's lines, of which the last is `OK` or `ERR`."""
        try:
            connection = self._connection or self._connect()
            connection.settimeout(seconds)
            connection.sendall(line + b"\n")
            return self._reply(connection)
        except OSError as error:
            self.close()
            raise AgentUnavailableError(error.strerror or str(error)) from None

    def signing_key(self, grip: str) -> SigningKey | None:
        listing = self._run(
            "gpg", "--batch", "--no-auto-check-trustdb", "--with-colons", "--with-keygrip", "-K"
        )
        for block in re.split(rb"^(?=sec:)", listing, flags=re.MULTILINE):
            records = [fields for line in block.splitlines() if len(fields := line.split(b":")) > 9]
            signs = False
            for fields in records:
                if fields[0] in (b"sec", b"ssb"):
                    signs = b"s" in b"".join(fields[11:12])
                elif signs and (fields[0], fields[9]) == (b"grp", grip.upper().encode()):
                    return SigningKey(_first(records, b"fpr"), _first(records, b"uid"))
        return None

    def _connect(self) -> socket.socket:
        # gpg starts the agent on demand too.
        self._run("gpgconf", "--launch", "gpg-agent")
        path = self._run("gpgconf", "--list-dirs", "agent-socket").removesuffix(b"\n")
        self._connection = connection = socket.socket(socket.AF_UNIX)
        self._lines = connection.makefile("rb")
        connection.settimeout(SECONDS_TO_ANSWER)
        connection.connect(path)
        self._reply(connection)
        options = _OPTIONS | {name: f"putenv={name}" for name in _PASSED_ON}
        for name, option in options.items():
            if (value := self._env.get(name)) and value.isprintable():
                self.exchange(os.fsencode(f"OPTION {option}={value}"))
        return connection

    def _reply(self, connection: socket.socket) -> list[bytes]:
        lines = []
        while (line := self._lines.readline(MAX_LINE_BYTES + 1)).endswith(b"\n"):
            if line.startswith(b"INQUIRE"):
                connection.sendall(b"CAN\n")
                continue
            lines.append(line)
            if line.startswith((b"OK", b"ERR")):
                return lines
        raise ConnectionResetError("it closed the connection")

    def _run(self, name: str, *arguments: str) -> bytes:
        path = os.pathsep.join(filter(self._is_trusted, self._env.get("PATH", os.defpath).split(os.pathsep)))
        program = shutil.which(name, path=path)
        if program is None or not self._is_trusted(program):
            raise AgentUnavailableError(f"{name} is in no folder on PATH that commands cannot write")
        env = {key: self._env[key] for key in _FOR_PROGRAMS if key in self._env}
        try:
            done = subprocess.run(
                [program, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                cwd="/",
                env=env | {"HOME": self._policy.home, "GNUPGHOME": self._home, "PATH": path},
                timeout=2 * SECONDS_TO_ANSWER,
            )
        except (OSError, subprocess.TimeoutExpired):
            raise AgentUnavailableError(f"{name} did not run to its end") from None
        if done.returncode and not done.stdout:
            raise AgentUnavailableError(f"`{name} {' '.join(arguments)}` fails outside the sandbox")
        return done.stdout

    def _is_trusted(self, path: str) -> bool:
        return is_beyond_commands(self._policy, path)


def _first(records: list[list[bytes]], kind: bytes) -> str:
    value = next((fields[9] for fields in records if fields[0] == kind), b"")
    return _ESCAPE.sub(lambda found: bytes.fromhex(found[1].decode()), value).decode(errors="replace")
