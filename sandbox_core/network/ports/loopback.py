"""What a loopback port means: the sandbox's own server if there is one, and the host's otherwise."""

import contextlib
import socket
import threading
from collections.abc import Sequence

from ...faults import logged
from ...policy.network import reaches_loopback
from ..base import NetworkSpace, Server
from ..callers import NetworkCaller, NetworkCallers
from ..transport.acceptor import Acceptor
from ..transport.dialing import dial
from ..transport.relay import Relay
from .host_ports import ListeningPort, host_listeners
from .host_relays import HostRelays, Ticket
from .published import PublishedPorts, may_publish
from .servers import ServerWatch

# With no guard to report them, servers are looked for this often while they could matter.
_POLL_SECONDS = 0.25


class SharedLoopback:
    """There is no namespace, so a command's servers sit among the host's."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._own_inodes: set[int] = set()

    def sandbox_serves(self, caller: NetworkCaller, addresses: Sequence[str], port: int) -> bool:
        found = _answering(host_listeners(), addresses, port) if caller.guarded and self._own_inodes else None
        # By inode, not port: a command could listen on 127.0.0.2:5432 beside the host's database.
        return bool(found) and all(listener.inode in self._own_inodes for listener in found or ())

    def host_may_serve(self, addresses: Sequence[str], port: int) -> bool:
        return _answering(host_listeners(), addresses, port) != []

    def was_published(self, port: int) -> bool:
        return False

    def dial_sandbox(self, addresses: Sequence[str], port: int) -> socket.socket:
        return dial(addresses, port)

    def expect(self, address: str, port: int, ticket: Ticket) -> None:
        """The command connects by itself."""

    def port_picked(self, port: int) -> None:
        """The host reaches every server as it is."""

    def listening(self, caller: NetworkCaller, port: int, inode: int) -> None:
        with self._lock:
            current = {listener.inode for listener in host_listeners() or ()}
            self._own_inodes = (self._own_inodes & current) | {inode}

    def refresh(self) -> None:
        """Nothing is relayed."""

    def close(self) -> None:
        """Nothing is held."""


class PrivateLoopback:
    """The commands share a namespace, and ports are joined between it and the host."""

    def __init__(
        self, space: NetworkSpace, callers: NetworkCallers, acceptor: Acceptor, relay: Relay
    ) -> None:
        self.proxy_port = 0
        self._space, self._callers = space, callers
        self._relays = HostRelays(space, acceptor, relay, self.was_published)
        self._published = PublishedPorts(space, acceptor, relay, self.refresh)
        self._watch = ServerWatch()
        self._owners: dict[int, NetworkCaller] = {}
        # A backend guards all of its commands or none, so no other port is worth asking the kernel about.
        self._ever_reported: set[int] = set()
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None
        self._refreshes = 0
        self._closed = False

    def _host_listeners(self) -> list[ListeningPort] | None:
        return self._published.without_own(host_listeners)

    def sandbox_serves(self, caller: NetworkCaller, addresses: Sequence[str], port: int) -> bool:
        if caller.guarded and port not in self._ever_reported:
            return False
        return port in self._relays.inside_ports()

    def host_may_serve(self, addresses: Sequence[str], port: int) -> bool:
        return _answering(self._host_listeners(), addresses, port) != []

    def was_published(self, port: int) -> bool:
        return port in self._published.ever

    def dial_sandbox(self, addresses: Sequence[str], port: int) -> socket.socket:
        return dial(addresses, port, self._space.make_socket)

    def expect(self, address: str, port: int, ticket: Ticket) -> None:
        self._relays.expect(address, port, ticket)
        self._refresh_soon()

    def port_picked(self, port: int) -> None:
        self._watch.picked(port)

    def listening(self, caller: NetworkCaller, port: int, inode: int) -> None:
        with self._lock:
            self._owners[port] = caller
            self._ever_reported.add(port)
        self._watch.listening(port)
        if may_publish([caller], port in self._published.chosen):
            self.refresh()

    def servers(self) -> list[Server]:
        reported = not any(caller.private and not caller.guarded for caller in self._callers.live())
        if self._closed or (reported and not self._watch):
            return []
        try:
            return self._watch.settled(self._server_ports, self._published.__contains__, reported=reported)
        except ConnectionError:  # The namespace is gone, and its servers with it.
            return []

    def _server_ports(self) -> frozenset[int]:
        return self._relays.inside_ports() - {self.proxy_port}

    def publish(self, port: int, wanted: bool) -> None:
        """Raises OSError if the host could not listen there."""
        self._published.choose(port, wanted)
        self.refresh()

    def refresh(self) -> None:
        """Make the relayed and published ports match the live commands and their policies."""
        with self._lock:
            self._refreshes += 1
        # The namespace may be gone, and then so are its commands.
        with logged("joining loopback ports"), contextlib.suppress(ConnectionError):
            # No lock can be held while gatekeepers are read, so a run that was overtaken runs again.
            seen = None
            while seen != self._refreshes and not self._closed:
                seen = self._refreshes
                self._refresh_once()

    def _refresh_once(self) -> None:
        callers = [caller for caller in self._callers.live() if caller.private]
        self._relays.refresh(callers, self._host_listeners)
        for owner, problem in self._published.offer(self._servers_to_publish(callers)):
            owner.gatekeeper.remark(problem)
        unwatched = [caller.gatekeeper.policy for caller in callers if not caller.guarded]
        if self._relays.ports() or any(
            self._published.chosen or p.network.allow_local_binding or reaches_loopback(p) for p in unwatched
        ):
            self._refresh_soon()

    def _servers_to_publish(self, callers: list[NetworkCaller]) -> dict[int, Sequence[NetworkCaller]]:
        with self._lock:
            known = {port: owner for port, owner in self._owners.items() if not owner.ended}
            self._owners = known.copy()
        unguarded = [caller for caller in callers if not caller.guarded]
        chosen = self._published.chosen
        groups = (unguarded, *([owner] for owner in set(known.values())))
        if not any(may_publish(group, bool(chosen)) for group in groups):
            return {}
        owners = {port: [known[port]] if port in known else unguarded for port in self._server_ports()}
        return {port: found for port, found in owners.items() if may_publish(found, port in chosen)}

    def _refresh_soon(self) -> None:
        with self._lock:
            if self._timer is None and not self._closed:
                self._timer = threading.Timer(_POLL_SECONDS, self._on_timer)
                self._timer.daemon = True
                self._timer.start()

    def _on_timer(self) -> None:
        with self._lock:
            self._timer = None
        self.refresh()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._timer:
                self._timer.cancel()


def _answering(
    listeners: list[ListeningPort] | None, addresses: Sequence[str], port: int
) -> list[ListeningPort] | None:
    return listeners and [
        listener
        for listener in listeners
        if listener.port == port and any(map(listener.answers_at, addresses))
    ]
