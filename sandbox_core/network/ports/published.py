"""Servers in the sandbox, on the host's loopback: all under `allowLocalBinding`, or the chosen ones."""

import errno
import os
import socket
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from ...policy.network_hosts import LOCALHOST, LOOPBACK_ADDRESSES
from ..base import NetworkSpace
from ..callers import NetworkCaller
from ..explanations import port_is_taken
from ..transport.acceptor import Acceptor
from ..transport.dialing import dial, family_of
from ..transport.ledger import Flow
from ..transport.relay import End, Relay, reset_on_close
from .host_ports import ListeningPort, host_listeners


def may_publish(owners: Sequence[NetworkCaller], chosen: bool) -> bool:
    policies = [owner.gatekeeper.policy for owner in owners]
    return bool(policies) and all(
        (chosen or p.network.allow_local_binding) and not p.locked for p in policies
    )


def require_free(port: int) -> None:
    """On [::1] or 127.0.0.1 alone, it would take some of the clients of a host service on the other."""
    if any(listener.port == port for listener in host_listeners() or ()):
        raise OSError(errno.EADDRINUSE, os.strerror(errno.EADDRINUSE))


@dataclass
class _Offer:
    # The commands that the server may belong to.
    owners: Sequence[NetworkCaller]
    listeners: list[socket.socket] = field(default_factory=list)
    problem_told: bool = False


class PublishedPorts:
    def __init__(
        self, space: NetworkSpace, acceptor: Acceptor, relay: Relay, on_server_gone: Callable[[], None]
    ) -> None:
        self._space, self._acceptor, self._relay = space, acceptor, relay
        self._on_server_gone = on_server_gone
        self._lock = threading.Lock()
        self._offers: dict[int, _Offer] = {}
        # The ports that the user published by number.
        self.chosen: frozenset[int] = frozenset()
        # Every port that has led into the sandbox, entered before it does.
        self.ever: set[int] = set()

    def __contains__(self, port: int) -> bool:
        offer = self._offers.get(port)
        return bool(offer and offer.listeners)

    def choose(self, port: int, wanted: bool) -> None:
        """Raises OSError if the host could not listen there."""
        with self._lock:
            if wanted and port not in self:
                require_free(port)
                with socket.socket() as trial:
                    trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                    trial.bind((LOOPBACK_ADDRESSES[0], port))
            self.chosen = self.chosen | {port} if wanted else self.chosen - {port}

    def without_own(self, look: Callable[[], list[ListeningPort] | None]) -> list[ListeningPort] | None:
        """The host's listeners, apart from those that only lead back into the sandbox."""
        with self._lock:
            own = {port for port, offer in self._offers.items() if offer.listeners}
            found = look()
        return found and [listener for listener in found if listener.port not in own]

    def offer(self, servers: Mapping[int, Sequence[NetworkCaller]]) -> list[tuple[NetworkCaller, str]]:
        """Publish exactly these ports. Returns what to tell the commands whose port is taken."""
        problems = []
        with self._lock:
            for port in self._offers.keys() - servers.keys():
                for listener in self._offers.pop(port).listeners:
                    self._acceptor.remove(listener)
            for port, owners in servers.items():
                offer = self._offers.setdefault(port, _Offer(owners))
                offer.owners = owners
                try:
                    self._listen(port, offer)
                except OSError as error:
                    if not offer.problem_told:
                        problems.append((owners[-1], port_is_taken(port, error)))
                    offer.problem_told = True
        return problems

    def _listen(self, port: int, offer: _Offer) -> None:
        if offer.listeners:
            return
        require_free(port)
        self.ever.add(port)
        for address in LOOPBACK_ADDRESSES:
            try:
                listener = socket.socket(family_of(address))
                offer.listeners.append(
                    self._acceptor.listen(listener, (address, port), partial(self._serve, port, offer))
                )
            except OSError:
                # A host may have no IPv6.
                if not offer.listeners:
                    raise

    def _serve(self, port: int, offer: _Offer, visitor: socket.socket) -> None:
        try:
            server = dial(LOOPBACK_ADDRESSES, port, self._space.make_socket)
        except OSError:
            reset_on_close(visitor)
            self._on_server_gone()
            return
        flow = Flow(
            LOCALHOST,
            port,
            still_allowed=lambda: may_publish(offer.owners, port in self.chosen),
            abandoned=lambda: all(owner.ended for owner in offer.owners),
            inbound=True,
        )
        with server:
            self._relay.carry(flow, End(server), End(visitor))
