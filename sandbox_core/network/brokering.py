"""What the network needs from whoever adds credentials to a command's connections."""

import socket
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Protocol

from ..gatekeeper import Gatekeeper
from ..policy.types import Decision, Request
from .transport.ledger import Flow
from .transport.relay import Relay

Header = tuple[bytes, bytes]

# A tunnel to this name reaches the broker itself, and no host.
HELPER_HOST = "git-credential.sandgate.invalid"


class Caller(Protocol):
    gatekeeper: Gatekeeper
    guarded: bool
    private: bool
    ended: bool

    def ask(self, request: Request, program: str | None) -> Future[Decision]: ...


@dataclass(frozen=True)
class Passage:
    """An allowed connection to a server outside the sandbox. The network closes both sockets."""

    caller: Caller
    program: str | None
    client: socket.socket
    server: socket.socket
    flow: Flow
    relay: Relay
    # Connects to the same server again. Raises OSError or ConnectionRefusal.
    redial: Callable[[], socket.socket]
    # Relays it as any other connection.
    carry_unread: Callable[[], None]
    # What the client has sent already.
    first: bytes = b""
    # Set if the client sent the proxy a whole URL. `first` then starts with the request.
    scheme: str | None = None
    # False if only the address is known.
    named: bool = True

    @property
    def host(self) -> str:
        return self.flow.host

    @property
    def port(self) -> int:
        return self.flow.port


class Broker(Protocol):
    """One command's."""

    @property
    def uses_loopback(self) -> bool:
        """Whether it may add a credential for a host on loopback."""

    def carry(self, passage: Passage) -> None:
        """Serve the connection to its end."""

    def without_logins(self, host: str, port: int, headers: list[Header]) -> list[Header]:
        """For a request in plain HTTP that it does not carry: less the placeholders of offered logins."""

    def serve_helper(self, caller: Caller, client: socket.socket, first: bytes) -> None:
        """Answer git's request for a login, which starts with `first`."""
