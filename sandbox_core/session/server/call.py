"""One request being served, and what its handler may use."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar, cast, get_type_hints

from pydantic import BaseModel

from ...backends.base import Backend
from ...policy.model import Policy
from ...protocol.replies import Done
from ...protocol.requests import Reply, SessionRequest
from ..approval.gatekeeper import CommandGatekeeper
from ..clients.peers import Peer
from ..clients.request import OpenRequest
from ..core import Session

_Function = TypeVar("_Function", bound=Callable[["Call", Any], BaseModel | None])


@dataclass(frozen=True)
class Operation:
    request_type: type[SessionRequest[Any]]
    # It runs on a thread of its own and may wait. It fails with a SandgateError.
    handler: Callable[["Call", Any], BaseModel | None]
    # Quick, and done before the client's next line is read: an answer counts even if the client then leaves.
    in_order: bool


class Operations(dict[str, Operation]):
    """Handlers, by the name of their operation."""

    def handler(self, *, in_order: bool = False) -> Callable[[_Function], _Function]:
        """Serve the request that the function is annotated to take. None stands for the reply `Done`."""

        def register(function: _Function) -> _Function:
            _, request_type, returned = get_type_hints(function).values()
            if (Done if returned is type(None) else returned) is not request_type.reply_type():
                raise TypeError(f"{function.__name__} must return {request_type.reply_type().__name__}.")
            self[request_type.op] = Operation(request_type, function, in_order)
            return function

        return register


class Call(OpenRequest):
    def __init__(
        self,
        peer: Peer,
        id: int,
        descriptors: list[int],
        session: Session,
        operations: Mapping[str, Operation],
        open_calls: Mapping[int, "Call"],
    ) -> None:
        super().__init__(peer, id, descriptors)
        self.session = session
        # This client's, by id.
        self.open_calls = open_calls
        self._operations = operations
        # A tool call may check several things, and is still one row of the timeline.
        self.run = ""

    def invoke(self, request: SessionRequest[Reply]) -> Reply:
        """Perform an operation as this client. Handlers use this to build on each other."""
        return cast(Reply, self._operations[request.op].handler(self, request) or Done())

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
        gatekeeper.run = self.run = self.run or gatekeeper.run
        try:
            with self.on_cancel(gatekeeper.close):
                yield gatekeeper
        finally:
            gatekeeper.close()
