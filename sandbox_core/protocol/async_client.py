"""A client for asyncio programs, such as the panel."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import socket
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any, Self, Unpack

from ..errors import SandgateError, SessionEndedError, SessionError
from ..faults import logged
from ..locations import Locations
from . import wire
from .client import HELLO_SECONDS
from .dialing import dial
from .events import Event, read_event
from .startup import ensure_session

if TYPE_CHECKING:
    from .requests import Reply, SessionRequest
    from .wire import HelloFields, Message


class AsyncClient:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        self._ids = itertools.count(1)
        self._replies: dict[int, asyncio.Future[Message | None]] = {}
        self._events: asyncio.Queue[Event | None] = asyncio.Queue()
        self._reading = asyncio.create_task(self._read(reader))
        self.session_pid = 0

    @classmethod
    async def attach(cls, locations: Locations, role: str, **hello: Unpack[HelloFields]) -> Self | None:
        """Join the project's session if it has one."""
        connection = dial(locations)
        if connection is None:
            return None
        stream = socket.socket(fileno=connection.detach())
        client = cls(*await asyncio.open_unix_connection(sock=stream, limit=wire.MAX_LINE_BYTES))
        try:
            async with asyncio.timeout(HELLO_SECONDS):
                welcome = await client.call("hello", **wire.greeting(locations, role, hello))
            wire.check_release(welcome.get("release"))
        except TimeoutError:
            client.close()
            raise SessionError("The session does not answer. Run `sandgate stop`, then try again.") from None
        except SessionEndedError:
            client.close()
            return None  # it was just leaving
        except SandgateError:
            client.close()
            raise
        client.session_pid = welcome["pid"]
        return client

    @classmethod
    async def connect(cls, locations: Locations, role: str, **hello: Unpack[HelloFields]) -> Self:
        """Join the project's session, and start it if need be."""
        for _ in range(3):
            if client := await cls.attach(locations, role, **hello):
                return client
            await asyncio.to_thread(ensure_session, locations)
        raise SessionError(f"The session keeps ending as it starts. See {locations.session_log}.")

    async def ask(self, request: SessionRequest[Reply]) -> Reply:
        """Wait for a request's reply. Cancelling the task cancels the request."""
        return request.read_reply(await self.call(request.op, **request.to_wire()))

    async def call(self, op: str, **fields: Any) -> Message:
        """`ask()`, in the terms of the wire."""
        if self._reading.done():
            raise SessionEndedError
        request = self._send(op, fields)
        self._replies[request] = asyncio.get_running_loop().create_future()
        try:
            reply = await self._replies[request]
        except asyncio.CancelledError:
            self._send("cancel", {"request": request})
            raise
        finally:
            del self._replies[request]
        if reply is None:
            raise SessionEndedError
        return wire.result_of(reply)

    async def events(self) -> AsyncIterator[Event]:
        """Each event in turn, until the connection closes."""
        while (event := await self._events.get()) is not None:
            yield event

    def close(self) -> None:
        self._writer.close()

    def _send(self, op: str, fields: Message) -> int:
        request = next(self._ids)
        if not self._writer.is_closing():
            self._writer.write(wire.encode({"id": request, "op": op, **fields}))
        return request

    async def _read(self, reader: asyncio.StreamReader) -> None:
        try:
            # The session may hang up at any time.
            with logged("reading from the session"), contextlib.suppress(ConnectionError):
                while line := await reader.readline():
                    message = wire.decode(line)
                    if event := read_event(message):
                        self._events.put_nowait(event)
                    elif (reply := self._replies.get(message.get("id", 0))) and not reply.done():
                        reply.set_result(message)
        finally:
            self._writer.close()
            self._events.put_nowait(None)
            for reply in self._replies.values():
                if not reply.done():
                    reply.set_result(None)
