"""The `CommandNetwork` of one command."""

from collections.abc import Callable
from concurrent.futures import Future

from ..policy.network import shares_host_network
from .base import PROXY_ADDRESS, Address
from .callers import Arrival, NetworkCaller, NetworkCallers
from .environment import proxy_environment
from .explanations import STARTED_WHEN_OPEN, looked_up_directly
from .java import java_environment
from .key_sockets import KeySockets
from .ports import admission
from .ports.loopback import PrivateLoopback, SharedLoopback
from .ssh_agent import ForwardedAgent


class CommandLink:
    """`proxy_port` is 0 for a command that uses the host's network."""

    def __init__(
        self,
        caller: NetworkCaller,
        proxy_port: int,
        agent: ForwardedAgent | None,
        callers: NetworkCallers,
        loopback: PrivateLoopback | SharedLoopback,
        on_close: Callable[["CommandLink"], None],
        *,
        keys: KeySockets,
        java_adapted: bool = False,
    ) -> None:
        self.proxy_port = proxy_port
        self.env = keys.env | ({"SSH_AUTH_SOCK": agent.path} if agent else {})
        if proxy_port:
            # With no namespace, nothing stands between a command and the host's ports but the proxy.
            needs_proxy = bool(not caller.private and caller.broker and caller.broker.uses_loopback)
            self.env |= proxy_environment(
                caller.env, proxy_port, caller.secret, direct_loopback=caller.guarded and not needs_proxy
            )
            # A plain JVM sends no password, so it is served only where the proxy can tell who calls.
            every_jvm = (caller.guarded or caller.private) and not java_adapted
            secret = None if caller.guarded else caller.secret
            self.env |= java_environment(caller.env, proxy_port, secret, every_jvm=every_jvm)
        self._caller, self._agent, self._keys = caller, agent, keys
        self._callers, self._loopback, self._on_close = callers, loopback, on_close

    def admit(self, address: str, port: int, program: str | None) -> Future[bool]:
        if self._caller.ended:
            return admission.settled(False)
        if not self.proxy_port:
            return admission.settled(self._still_shares())
        if port == self.proxy_port and address.removeprefix("::ffff:") == PROXY_ADDRESS:
            self._callers.expect(Arrival(self._caller, program))
            return admission.ADMITTED
        return admission.admit(self._loopback, self._caller, address, port, program)

    def _still_shares(self) -> bool:
        """It has no proxy, so under a narrower policy its hosts could not be judged by name."""
        gatekeeper = self._caller.gatekeeper
        if shares_host_network(gatekeeper.policy) or not gatekeeper.policy.confined:
            return True
        gatekeeper.remark(STARTED_WHEN_OPEN)
        return False

    def connected(self, source: Address, program: str | None) -> None:
        self._callers.vouch(source, Arrival(self._caller, program))

    def port_picked(self, port: int) -> None:
        self._loopback.port_picked(port)

    def listening(self, port: int, inode: int = 0) -> None:
        if self.proxy_port:
            self._loopback.listening(self._caller, port, inode)

    def looked_up(self, program: str | None) -> None:
        if self.proxy_port:
            self._caller.gatekeeper.remark(looked_up_directly(program))

    def close(self) -> None:
        """Connections that are open go on, so that what the command sent last still arrives."""
        self._callers.remove(self._caller)
        self._keys.close()
        if self._agent:
            self._agent.close()
        self._loopback.refresh()
        self._on_close(self)
