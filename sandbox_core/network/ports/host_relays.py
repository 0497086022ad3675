"""Granted ports of the host's loopback, for clients that know nothing of proxies.

Sandgate listens on the same port inside the namespace, and carries each connection to the host.
Gatekeepers are never called with the lock held.
"""

import errno
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from ...faults import log_fault
from ...policy.model import Policy
from ...policy.network import allowed_loopback_ports, reaches_loopback
from ...policy.network_hosts import LOOPBACK_ADDRESSES, endpoint
from ...policy.types import Action, Request
from ..base import NetworkSpace
from ..brokering import Passage
from ..callers import ARRIVAL_SECONDS, NetworkCaller
from ..transport.acceptor import Acceptor
from ..transport.dialing import dial, family_of
from ..transport.ledger import Flow
from ..transport.relay import End, Relay, reset_on_close
from .host_ports import ListeningPort

_Place = tuple[str, int]
# A server inside has the port and comes first, the port is privileged, or there is no IPv6.
_CANNOT_LISTEN = (errno.EADDRINUSE, errno.EACCES, errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT)


def host_request(address: str, port: int) -> Request:
    return Request(Action.CONNECT, endpoint(address, port))


@dataclass(frozen=True)
class Ticket:
    """Leave for one connection that the guard has let go."""

    caller: NetworkCaller
    still_allowed: Callable[[], bool]
    program: str | None = None
    expires: float = field(default_factory=lambda: time.monotonic() + ARRIVAL_SECONDS)


@dataclass
class _Door:
    """What a relayed port lets through. It closes once it has no ticket and is not standing."""

    listener: socket.socket | None = None
    tickets: deque[Ticket] = field(default_factory=deque)
    standing: bool = False
    # With no guard, a connection could be from any of these commands.
    judges: Sequence[NetworkCaller] = ()


class HostRelays:
    """Granted ports of the host, as seen from inside.

    With a guard, a port is held only from `connect()` to `accept()`, so that it stays free for a
    server inside. Without one, it stands for as long as a command that may use it runs.
    """

    def __init__(
        self, space: NetworkSpace, acceptor: Acceptor, relay: Relay, was_published: Callable[[int], bool]
    ) -> None:
        self._space, self._acceptor, self._relay = space, acceptor, relay
        self._was_published = was_published
        self._lock = threading.Lock()
        self._doors: dict[_Place, _Door] = {}

    def ports(self) -> set[int]:
        with self._lock:
            return {port for _, port in self._doors}

    def inside_ports(self) -> frozenset[int]:
        """The ports that the sandbox listens on, apart from these relays."""
        with self._lock:
            return self._space.listening_ports() - {port for _, port in self._doors}

    def expect(self, address: str, port: int, ticket: Ticket) -> None:
        with self._lock:
            self._open((address, port)).tickets.append(ticket)

    def refresh(
        self, callers: Sequence[NetworkCaller], listeners: Callable[[], list[ListeningPort] | None]
    ) -> None:
        """Open the standing relays that `callers` may use, and close every relay that is not needed."""
        wanted = _standing_places(callers, listeners)
        with self._lock:
            for place in wanted:
                try:
                    self._open(place).judges = callers
                except OSError as error:
                    if error.errno not in _CANNOT_LISTEN and not isinstance(error, ConnectionError):
                        log_fault("relaying a host port")
            for place, door in list(self._doors.items()):
                door.standing = place in wanted
                if callers:
                    door.judges = callers if door.standing else ()
                while door.tickets and door.tickets[0].expires < time.monotonic():
                    door.tickets.popleft()
                self._close_if_unused(place, door)

    def _open(self, place: _Place) -> _Door:
        if place not in self._doors:
            door = _Door()
            listener = self._space.make_socket(family_of(place[0]))
            door.listener = self._acceptor.listen(listener, place, partial(self._serve, place, door))
            self._doors[place] = door
        return self._doors[place]

    def _close_if_unused(self, place: _Place, door: _Door) -> None:
        if door.listener and not door.tickets and not door.standing:
            self._acceptor.remove(door.listener)
            door.listener = None
            del self._doors[place]

    def _serve(self, place: _Place, door: _Door, client: socket.socket) -> None:
        with self._lock:
            ticket = door.tickets.popleft() if door.tickets else None
            self._close_if_unused(place, door)
        address, port = place
        flow: Flow | None
        if ticket:
            flow = Flow(address, port, ticket.still_allowed, lambda: ticket.caller.ended)
        elif (flow := _judged_by_all(door.judges, address, port)) is None:
            return reset_on_close(client)
        try:
            service = dial([address], port)
        except OSError:
            return reset_on_close(client)
        with service:
            unread = partial(self._relay.carry, flow, End(client), End(service))
            if not (ticket and ticket.caller.broker) or self._was_published(port):
                return unread()
            redial, ends = partial(self._redial, address, port), (client, service)
            passage = Passage(
                ticket.caller, ticket.program, *ends, flow, self._relay, redial, unread, named=False
            )
            return ticket.caller.broker.carry(passage)

    def _redial(self, address: str, port: int) -> socket.socket:
        service = dial([address], port)
        if self._was_published(port):
            service.close()
            raise ConnectionAbortedError("a command has taken the server's port")
        return service


def _judged_by_all(judges: Sequence[NetworkCaller], address: str, port: int) -> Flow | None:
    request = host_request(address, port)

    def allowed() -> bool:
        return all(judge.allows(request) for judge in judges)

    if not judges:
        return None
    if not allowed():
        for judge in judges:
            judge.gatekeeper.remark(
                f"{request.target} is closed to programs that use no proxy "
                "while a command that may not reach it is running."
            )
        return None
    # For the log. The newest command is the likeliest.
    judges[-1].gatekeeper.check(request)
    return Flow(address, port, allowed, lambda: all(judge.ended for judge in judges))


def _standing_places(
    callers: Sequence[NetworkCaller], listeners: Callable[[], list[ListeningPort] | None]
) -> set[_Place]:
    by_policy: dict[Policy, NetworkCaller] = {c.gatekeeper.policy: c for c in callers if not c.guarded}
    hopeful = {policy: caller for policy, caller in by_policy.items() if reaches_loopback(policy)}
    if not hopeful:
        return set()
    if (found := listeners()) is None:
        found = [
            ListeningPort("::", port, 0) for policy in hopeful for port in allowed_loopback_ports(policy)
        ]
    return {
        (address, listener.port)
        for listener in found
        for address in LOOPBACK_ADDRESSES
        if listener.answers_at(address)
        and any(caller.allows(host_request(address, listener.port)) for caller in hopeful.values())
    }
