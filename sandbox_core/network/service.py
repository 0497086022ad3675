"""A backend's network: the proxy, the joined loopback ports, and a link for each command.

Nothing is opened until the first command needs it, and an idle network has one sleeping thread.
"""

import socket
import sys
import threading
from collections.abc import Mapping

from ..errors import BackendError, UsageError
from ..gatekeeper import Gatekeeper
from ..keys.gpg_home import PublicHomes
from .base import PROXY_ADDRESS, CommandNetwork, NetworkSpace, Server, Traffic
from .brokering import Broker
from .callers import NetworkCaller, NetworkCallers
from .explanations import cannot_publish
from .key_sockets import KeySockets
from .link import CommandLink
from .ports.loopback import PrivateLoopback, SharedLoopback
from .proxy.router import Router
from .proxy.server import Proxy
from .ssh_agent import forward_agent
from .transport.acceptor import Acceptor
from .transport.dialing import Dialer, Resolver, dial, resolve
from .transport.ledger import Ledger
from .transport.relay import Relay


class NetworkService:
    """With no `space`, commands use the host's loopback, and the proxy listens there."""

    def __init__(
        self, space: NetworkSpace | None, resolver: Resolver = resolve, dialer: Dialer = dial
    ) -> None:
        self._space = space
        self._lock = threading.Lock()
        self._proxy_port = 0
        self._closed = False
        self._callers = NetworkCallers()
        self._links: set[CommandLink] = set()
        self._ledger = Ledger()
        self._relay = Relay(self._ledger)
        self._acceptor = Acceptor()
        self._gpg_homes = PublicHomes()
        self._loopback = (
            PrivateLoopback(space, self._callers, self._acceptor, self._relay) if space else SharedLoopback()
        )
        self._proxy = Proxy(self._callers, Router(self._loopback, resolver, dialer), self._relay)

    def attach(
        self,
        gatekeeper: Gatekeeper,
        env: Mapping[str, str],
        *,
        guarded: bool = False,
        shared: bool = False,
        java_adapted: bool = False,
        with_keys: bool = False,
        broker: Broker | None = None,
    ) -> CommandNetwork:
        """Give one command its way out.

        `guarded`: a guard will report its `connect()` and `listen()` calls.
        `shared`: it uses the host's network as it is, as `shares_host_network()` permits.
        `java_adapted`: the settings files of its JDKs name the proxy.
        `with_keys`: it can reach sockets in the private temp folder, and gets the filtered agents there.
        `broker`: adds credentials to its connections.
        """
        caller = NetworkCaller(gatekeeper, env, guarded, private=self._space is not None and not shared)
        caller.broker = broker
        proxy_port = 0 if shared else self.start_proxy()
        agent = forward_agent(caller, self._acceptor, self._relay)
        keys = KeySockets(caller, self._acceptor, self._ledger)
        if with_keys:
            keys.open(self._gpg_homes)
        link = CommandLink(
            caller,
            proxy_port,
            agent,
            self._callers,
            self._loopback,
            self._detach,
            keys=keys,
            java_adapted=java_adapted,
        )
        if not shared:
            self._callers.add(caller)
        with self._lock:
            self._links.add(link)
        if self._closed:
            link.close()
            raise BackendError("The sandbox's network has been closed. Run the command again.")
        self._loopback.refresh()
        return link

    def _detach(self, link: CommandLink) -> None:
        with self._lock:
            self._links.discard(link)

    def policy_changed(self) -> None:
        self._ledger.cut_revoked()
        self._loopback.refresh()

    def traffic(self) -> Traffic:
        return self._ledger.traffic()

    def servers(self) -> list[Server]:
        """Call this a few times a second. With no namespace, there is nothing to publish."""
        return self._loopback.servers() if isinstance(self._loopback, PrivateLoopback) else []

    def publish(self, port: int, wanted: bool) -> None:
        """Let the host reach whatever listens on this port inside, now or later; or stop that."""
        assert isinstance(self._loopback, PrivateLoopback)
        try:
            self._loopback.publish(port, wanted)
        except OSError as error:
            raise UsageError(cannot_publish(port, error)) from None
        self._ledger.cut_revoked()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            links = list(self._links)
        self._loopback.close()
        self._ledger.close()
        for link in links:
            link.close()
        self._acceptor.close()

    def start_proxy(self) -> int:
        """Its port, which stays the same."""
        with self._lock:
            if not self._proxy_port:
                try:
                    listener = self._space.make_socket(socket.AF_INET) if self._space else socket.socket()
                    if sys.platform == "linux" and self._space:
                        # Until a request is there, its threads would only take turns from the guard's.
                        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_DEFER_ACCEPT, 1)
                    self._acceptor.listen(listener, (PROXY_ADDRESS, 0), self._proxy.serve)
                except OSError as error:
                    problem = f"The sandbox's proxy cannot start: {error.strerror or error}."
                    raise BackendError(f"{problem} Run `sandgate doctor`.") from None
                self._proxy_port = listener.getsockname()[1]
                if isinstance(self._loopback, PrivateLoopback):
                    self._loopback.proxy_port = self._proxy_port
            return self._proxy_port
