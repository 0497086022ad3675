"""One client, from its hello to its last request."""

import os
import socket
import threading
from collections.abc import Mapping
from functools import partial
from typing import Any

from ...config.flags import parse_flags
from ...errors import SandgateError, SessionError, UsageError
from ...faults import log_fault
from ...locations import CONFIG_FOLDER_VARIABLE
from ...protocol import wire
from ...protocol.first_actions import FIRST_ACTIONS
from ...protocol.replies import Problem, Welcome
from ...protocol.requests import Hello, Role
from ...version import RELEASE
from ..clients.connection import Connection, peer_identity
from ..clients.peers import Peer, open_files_of, umask_of
from ..clients.threads import in_thread
from ..core import Session
from .call import Call, Operation

MAX_OPEN_REQUESTS = 2048
_LAST_WORDS_SECONDS = 1.0


class Conversation:
    def __init__(
        self, session: Session, operations: Mapping[str, Operation], stream: socket.socket, umask: int
    ) -> None:
        self._session = session
        self._operations = operations
        self._stream = stream
        self._umask = umask
        self._connection = Connection(stream)
        self._peer: Peer | None = None
        self._calls: dict[int, Call] = {}

    def serve(self) -> None:
        try:
            pid, uid = peer_identity(self._stream)
            # The guard connects on a command's behalf, so our own pid means a sandboxed caller.
            if uid == os.getuid() and pid != os.getpid():
                for line in self._connection.lines():
                    self._receive(line, pid)
        except SandgateError as error:
            self._fail(None, error)
            self._connection.flush(_LAST_WORDS_SECONDS)
        finally:
            self._connection.close()
            for call in list(self._calls.values()):
                call.cancel()
            if self._peer:
                self._session.leave(self._peer)

    def _receive(self, line: bytes, pid: int) -> None:
        """A line that is not a request at all ends the conversation."""
        fields = wire.decode(line)
        number, op = fields.pop("id", None), fields.pop("op", None)
        if type(number) is not int or not isinstance(op, str):
            raise UsageError("A request needs a whole number `id` and a text `op`.")
        if self._peer is None:
            self._greet(number, op, fields, pid)
            return
        descriptors = self._connection.take_descriptors() if fields.get("descriptors") else []
        call = Call(self._peer, number, descriptors, self._session, self._operations, self._calls)
        in_order = op not in self._operations or self._operations[op].in_order
        if number in self._calls or (len(self._calls) >= MAX_OPEN_REQUESTS and not in_order):
            _close_all(descriptors)
            self._fail(
                number,
                UsageError(f"Give each request its own id, and keep {MAX_OPEN_REQUESTS} open at most."),
            )
            return
        self._calls[number] = call
        if in_order:
            self._perform(call, op, fields)
        else:
            in_thread(op, partial(self._perform, call, op, fields))

    def _greet(self, number: int, op: str, fields: dict[str, Any], pid: int) -> None:
        try:
            if op != "hello":
                raise UsageError("The first request must be `hello`.")
            peer = self._peer_from(Hello.from_wire(fields), pid)
        except SandgateError as error:
            self._fail(number, error)
            return
        welcome = Welcome(version=wire.VERSION, release=RELEASE, pid=os.getpid()).model_dump()
        self._peer = peer
        self._session.join(peer, lambda: self._connection.send({"id": number, "ok": welcome}))

    def _peer_from(self, hello: Hello, pid: int) -> Peer:
        if hello.version != wire.VERSION:
            raise SessionError(
                f"This session speaks protocol {wire.VERSION} (Sandgate {RELEASE}), not {hello.version}. "
                "Run `sandgate stop`, then try again."
            )
        ours = self._session.locations.global_config
        runs_commands = hello.role in (Role.AGENT, Role.RUN, Role.LIBRARY)
        if (
            runs_commands
            and hello.global_config
            and os.path.realpath(hello.global_config) != os.path.realpath(ours)
        ):
            raise SessionError(
                f"This project's session follows {ours}, but your environment names {hello.global_config}. "
                f"Set HOME and {CONFIG_FOLDER_VARIABLE} alike in every pane, and run `sandgate stop`."
            )
        return Peer(
            self._connection,
            hello.role,
            hello.name[:100] or hello.role.value,
            pid,
            parse_flags(hello.flags, hello.ceiling),
            tuple(hello.agent_paths),
            hello.can_prompt,
            hello.can_review,
            umask_of(pid, self._umask),
            open_files_of(pid),
            actions=frozenset({*FIRST_ACTIONS, *hello.actions}),
            always_prompt=hello.always_prompt,
        )

    def _perform(self, call: Call, op: str, fields: dict[str, Any]) -> None:
        failure: SandgateError | None = None
        try:
            if op not in self._operations:
                raise UsageError(
                    f"This session has no operation {op!r}. After an upgrade, run `sandgate stop`."
                )
            result = call.invoke(self._operations[op].request_type.from_wire(fields)).model_dump()
        except SandgateError as error:
            failure = error
        except Exception as error:  # noqa: BLE001
            # A fault of ours must fail this request, not leave its client waiting.
            log_fault(f"serving {op}")
            failure = SessionError(f"{op} failed: {error}. See {self._session.locations.session_log}.")
        finally:
            _close_all(call.descriptors)
            del self._calls[call.id]
        if failure:
            self._fail(call.id, failure)
        elif result:
            self._connection.send_paced({"id": call.id, "ok": result}, threading.Event())
        else:
            self._connection.send({"id": call.id, "ok": {}})

    def _fail(self, number: int | None, error: SandgateError) -> None:
        self._connection.send({"id": number, "error": Problem.of(error).model_dump(exclude_none=True)})


def _close_all(descriptors: list[int]) -> None:
    while descriptors:
        os.close(descriptors.pop())
