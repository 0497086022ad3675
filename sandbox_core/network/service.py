"""A backend's network: the proxy, the joined loopback ports, and a link for each command.

Nothing is opened until the first command needs it, and an idle network has one sleeping thread.
"""

import socket
import threading
from collections.abc import Mapping
from concurrent.futures import Future

from ..errors import BackendError
from ..gatekeeper import Gatekeeper
from ..policy.network import shares_host_network
from ..policy.network_hosts import LOOPBACK_ADDRESSES
from . import admission
from .acceptor import Acceptor
from .base import CommandNetwork, NetworkSpace, Traffic
from .callers import Arrival, Caller, Callers
from .dialing import Dialer, Resolver, dial, resolve
from .environment import proxy_environment
from .explanations import STARTED_WHEN_OPEN, looked_up_directly
from .ledger import Ledger
from .loopback import PrivateLoopback, SharedLoopback
from .proxy import Proxy
from .relay import Relay
from .router import Router
from .ssh_agent import ForwardedAgent

__all__ = ["Network", "shares_host_network"]

_PROXY_ADDRESS = LOOPBACK_ADDRESSES[0]


class Network:
    """With no `space`, commands use the host's loopback, and the proxy listens there."""

    def __init__(
        self, space: NetworkSpace | None, resolver: Resolver = resolve, dialer: Dialer = dial
    ) -> None:
        self._space = space
        self._lock = threading.Lock()
        self._proxy_port = 0
        self._closed = False
        self._callers = Callers()
        self._links: set[_Link] = set()
        self._ledger = Ledger()
        self._relay = Relay(self._ledger)
        self._acceptor = Acceptor()
        self._loopback = (
            PrivateLoopback(space, self._callers, self._acceptor, self._relay) if space else SharedLoopback()
        )
        self._proxy = Proxy(self._callers, Router(self._loopback, resolver, dialer), self._relay)

    def attach(
        self, gatekeeper: Gatekeeper, env: Mapping[str, str], *, guarded: bool = False, shared: bool = False
    ) -> CommandNetwork:
        """Give one command its way out.

        `guarded`: a guard will report its `connect()` and `listen()` calls.
        `shared`: it uses the host's network as it is, as `shares_host_network()` permits.
        """
        caller = Caller(gatekeeper, env, guarded, private=self._space is not None and not shared)
        link = _Link(self, caller, 0 if shared else self._start_proxy())
        with self._lock:
            self._links.add(link)
        if self._closed:
            link.close()
            raise BackendError("The sandbox's network has been closed. Run the command again.")
        if not shared:
            self._callers.add(caller)
            self._loopback.refresh()
        return link

    def policy_changed(self) -> None:
        self._ledger.cut_revoked()
        self._loopback.refresh()

    def traffic(self) -> Traffic:
        return self._ledger.traffic()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            links = list(self._links)
        self._loopback.close()
        self._ledger.close()
        for link in links:
            link.close()
        self._acceptor.close()

    def _start_proxy(self) -> int:
        with self._lock:
            if not self._proxy_port:
                try:
                    listener = self._space.make_socket(socket.AF_INET) if self._space else socket.socket()
                    self._acceptor.listen(listener, (_PROXY_ADDRESS, 0), self._proxy.serve)
                except OSError as error:
                    problem = f"The sandbox's proxy cannot start: {error.strerror or error}."
                    raise BackendError(f"{problem} Run `sandgate doctor`.") from None
                self._proxy_port = listener.getsockname()[1]
                if isinstance(self._loopback, PrivateLoopback):
                    self._loopback.proxy_port = self._proxy_port
            return self._proxy_port


class _Link:
    """The `CommandNetwork` of one command."""

    def __init__(self, network: Network, caller: Caller, proxy_port: int) -> None:
        self.proxy_port = proxy_port
        self.env: dict[str, str] = {}
        self._network, self._caller = network, caller
        self._agent: ForwardedAgent | None = None
        if proxy_port:
            self.env = proxy_environment(
                caller.env, proxy_port, caller.secret, direct_loopback=caller.guarded
            )
        if agent_path := caller.env.get("SSH_AUTH_SOCK"):
            self._offer_agent(agent_path)

    def _offer_agent(self, real_path: str) -> None:
        gatekeeper = self._caller.gatekeeper
        if gatekeeper.policy.network.forward_ssh_agent:
            try:
                self._agent = ForwardedAgent(
                    self._caller, real_path, self._network._acceptor, self._network._relay
                )
                self.env["SSH_AUTH_SOCK"] = self._agent.path
            except OSError as error:
                gatekeeper.remark(f"The SSH agent cannot be forwarded: {error.strerror or error}.")

    def admit(self, address: str, port: int, program: str | None) -> Future[bool]:
        caller = self._caller
        if caller.ended:
            return admission.settled(False)
        if not self.proxy_port:
            return admission.settled(self._still_shares())
        if port == self.proxy_port and address.removeprefix("::ffff:") == _PROXY_ADDRESS:
            self._network._callers.expect(Arrival(caller, program))
            return admission.settled(True)
        return admission.admit(self._network._loopback, caller, address, port, program)

    def _still_shares(self) -> bool:
        """It has no proxy, so under a narrower policy its hosts could not be judged by name."""
        gatekeeper = self._caller.gatekeeper
        if shares_host_network(gatekeeper.policy) or not gatekeeper.policy.confined:
            return True
        gatekeeper.remark(STARTED_WHEN_OPEN)
        return False

    def listening(self, port: int, inode: int = 0) -> None:
        if self.proxy_port:
            self._network._loopback.listening(self._caller, port, inode)

    def looked_up(self, program: str | None) -> None:
        if self.proxy_port:
            self._caller.gatekeeper.remark(looked_up_directly(program))

    def close(self) -> None:
        network = self._network
        with network._lock:
            if self not in network._links:
                return
            network._links.remove(self)
        network._callers.remove(self._caller)
        if self._agent:
            self._agent.close()
        network._loopback.refresh()
