"""A blocking client. `sandgate run` starts with this, so it imports as little as it can."""

from __future__ import annotations

import _socket
import sys

from ..errors import SandgateError, SessionEndedError, SessionError
from ..locations import Locations
from . import wire
from .dialing import dial

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any, Self, Unpack

    from .requests import Reply, SessionRequest
    from .wire import HelloFields, Message

HELLO_SECONDS = 30
_START_ATTEMPTS = 3


class Client:
    """One connection. Use it from one thread; only `send` may also be called from a signal handler."""

    def __init__(self, connection: _socket.socket) -> None:
        self._connection = connection
        self._lines = wire.Lines()
        self._set_aside: list[Message] = []
        self._last_id = 0
        self.session_pid = 0

    @classmethod
    def attach(
        cls, locations: Locations, role: str, patience: float | None = None, **hello: Unpack[HelloFields]
    ) -> Self | None:
        """Join the project's session if it has one. `patience` shortens the wait for its welcome."""
        connection = dial(locations)
        if connection is None:
            return None
        client = cls(connection)
        try:
            connection.settimeout(min(patience or HELLO_SECONDS, HELLO_SECONDS))
            welcome = client.call("hello", **wire.greeting(locations, role, hello))
            wire.check_release(welcome.get("release"))
        except SessionEndedError:
            client.close()
            return None  # it was just leaving
        except SandgateError:
            client.close()
            raise
        connection.settimeout(None)
        client.session_pid = welcome["pid"]
        return client

    @classmethod
    def connect(
        cls, locations: Locations, role: str, patience: float | None = None, **hello: Unpack[HelloFields]
    ) -> Self:
        """Join the project's session, and start it if need be."""
        for _ in range(_START_ATTEMPTS):
            if client := cls.attach(locations, role, patience, **hello):
                return client
            from .startup import ensure_session

            ensure_session(locations)
        raise SessionError(f"The session keeps ending as it starts. See {locations.session_log}.")

    def ask(self, request: SessionRequest[Reply]) -> Reply:
        """Send a request and wait for its reply. What else arrives is kept for `receive()`."""
        return request.read_reply(self.call(request.op, **request.to_wire()))

    def post(self, request: SessionRequest[Any]) -> int:
        """Send a request and return its id. Its reply comes through `receive()`."""
        return self.send(request.op, **request.to_wire())

    def send(self, op: str, descriptors: Sequence[int] = (), **fields: Any) -> int:
        """`post()`, for code that cannot wait for pydantic to load. `descriptors` are a command's stdio."""
        self._last_id = request = self._last_id + 1
        if descriptors:
            fields["descriptors"] = True
        line = wire.encode({"id": request, "op": op, **fields})
        try:
            if descriptors:
                rights = b"".join(number.to_bytes(4, sys.byteorder) for number in descriptors)
                sent = self._connection.sendmsg([line], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, rights)])
                line = line[sent:]
            if line:
                self._connection.sendall(line)
        except OSError:
            raise SessionEndedError from None
        return request

    def pending(self) -> bool:
        """Whether `receive()` has a message already, which `select` on `fileno()` would not show."""
        return bool(self._set_aside) or self._lines.ready()

    def receive(self) -> Message:
        """The next reply or event."""
        return self._set_aside.pop(0) if self._set_aside else self._read()

    def call(self, op: str, **fields: Any) -> Message:
        """`ask()`, in the terms of the wire."""
        request = self.send(op, **fields)
        while True:
            message = self._read()
            if "event" not in message and message.get("id") in (request, None):
                return wire.result_of(message)
            self._set_aside.append(message)

    def _read(self) -> Message:
        while (line := self._lines.take()) is None:
            try:
                data = self._connection.recv(256 * 1024)
            except TimeoutError:
                raise SessionError(
                    "The session does not answer. Run `sandgate stop`, then try again."
                ) from None
            except OSError:
                data = b""
            if not data:
                raise SessionEndedError
            self._lines.feed(data)
        return wire.decode(line)

    def fileno(self) -> int:
        return self._connection.fileno()

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
