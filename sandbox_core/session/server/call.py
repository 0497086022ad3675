"""One request being served, and what its handler may use."""

import threading
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from signal import SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM
from typing import Any

from pydantic import BaseModel, ValidationError

from ...backends.base import Backend, Process
from ...errors import UsageError
from ...files.base import FileTools
from ...files.host import HostFiles
from ...policy.model import Policy
from ..approval.gatekeeper import CommandGatekeeper
from ..clients.peers import Peer
from ..core import Session

Result = BaseModel | Mapping[str, Any] | None
_ENDING_SIGNALS = (SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGKILL)


@dataclass(frozen=True)
class Operation:
    """`handler(call, params)` runs on a thread of its own and may wait. It fails with a SandgateError."""

    params: type[BaseModel]
    handler: Callable[["Call", Any], Result]
    # Quick, and done before the client's next line is read: an answer counts even if the client then leaves.
    in_order: bool = False


@dataclass(eq=False)
class Call:
    session: Session
    operations: Mapping[str, Operation]
    peer: Peer
    id: int
    # This client's open calls, by id.
    open_calls: Mapping[int, "Call"]
    descriptors: list[int] = field(default_factory=list)
    # Set by `cancel`, and when the client leaves.
    cancelled: threading.Event = field(default_factory=threading.Event)
    process: Process | None = None
    _on_cancel: list[Callable[[], object]] = field(default_factory=list)
    _signalling: threading.Lock = field(default_factory=threading.Lock)
    _kept_signals: list[int] | None = None

    def invoke(self, op: str, /, **fields: Any) -> dict[str, Any]:
        """Perform an operation as this client. Handlers use this to build on each other."""
        operation = self.operations.get(op)
        if operation is None:
            raise UsageError(f"This session has no operation {op!r}. After an upgrade, run `sandgate stop`.")
        result = operation.handler(self, validated(operation.params, fields, op))
        return result.model_dump() if isinstance(result, BaseModel) else dict(result or {})

    @property
    def policy(self) -> Policy:
        """This client's policy, under the config as it is on disk now."""
        self.session.refresh()
        return self.session.policies.of(self.peer)

    def backend(self, policy: Policy) -> Backend | None:
        """None while commands run outside any sandbox, or not at all."""
        return (
            self.session.backends.get(policy.backend).backend
            if policy.confined and not policy.locked
            else None
        )

    @contextmanager
    def gatekeeper(self, label: str) -> Iterator[CommandGatekeeper]:
        """A gatekeeper whose prompts are withdrawn when the block ends or the call is cancelled."""
        gatekeeper = self.session.gatekeeper(self.peer, label)
        try:
            with self.on_cancel(gatekeeper.close):
                yield gatekeeper
        finally:
            gatekeeper.close()

    @contextmanager
    def file_tools(self, label: str) -> Iterator[FileTools]:
        """`label` stands for the command in prompts and the log, such as "read a.txt"."""
        with self.gatekeeper(label) as gatekeeper:
            backend = self.backend(gatekeeper.policy)
            yield (backend and backend.file_tools(gatekeeper)) or HostFiles(gatekeeper)

    @contextmanager
    def on_cancel(self, callback: Callable[[], object]) -> Iterator[None]:
        self._on_cancel.append(callback)
        try:
            if self.cancelled.is_set():
                callback()
            yield
        finally:
            self._on_cancel.remove(callback)

    def start(self, starter: Callable[[], Process]) -> Process:
        """Signals that come meanwhile are kept: the command may be running before `starter` returns."""
        self._kept_signals = []
        try:
            self.process = starter()
        finally:
            with self._signalling:
                kept, self._kept_signals = self._kept_signals, None
        for number in kept:
            self.process.signal(number)
        return self.process

    def signal(self, number: int) -> None:
        with self._signalling:
            if self._kept_signals is not None:
                self._kept_signals.append(number)
                return
        if self.process and not self.process.exited.done():
            self.process.signal(number)
        elif number in _ENDING_SIGNALS:
            self.cancel()  # it waits for approval, or for an answer about a rerun

    def cancel(self) -> None:
        self.cancelled.set()
        for callback in reversed(self._on_cancel.copy()):
            callback()

    def output(self, stream: str, data: bytes) -> None:
        """Send bytes as an `output` event, at the pace at which the client reads."""
        event = {"event": "output", "request": self.id, "stream": stream, "data": b64encode(data).decode()}
        self.peer.connection.send_paced(event, self.cancelled)

    def progress(self, text: str) -> None:
        self.peer.connection.send_paced(
            {"event": "progress", "request": self.id, "text": text}, self.cancelled
        )


def validated(model: type[BaseModel], fields: Mapping[str, Any], op: str) -> Any:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join(map(str, first["loc"]))
        raise UsageError(f"{op}: {place + ': ' if place else ''}{first['msg']}.") from None
