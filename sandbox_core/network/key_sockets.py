"""The sockets through which one command reaches the filters of `keys/`, in the private temp folder.

A filter is loaded when a program first connects, so a command that uses no key pays for two sockets.
"""

import os
import socket
from collections.abc import Callable
from functools import lru_cache, partial

from ..keys.gpg_home import SOCKET_VARIABLE, PublicHomes, home_named_in, is_shielded
from ..policy.model import Policy
from .callers import NetworkCaller
from .transport.acceptor import Acceptor, Handler
from .transport.ledger import Ledger
from .transport.temp_socket import TempSocket


@lru_cache(16)
def _was_shielded(policy: Policy, home: str) -> bool:
    """Every command's start waits for this. The filter looks afresh before it acts."""
    return is_shielded(policy, home)


class KeySockets:
    def __init__(self, caller: NetworkCaller, acceptor: Acceptor, ledger: Ledger) -> None:
        self._caller, self._acceptor, self._ledger = caller, acceptor, ledger
        self._sockets: list[TempSocket] = []
        self.env: dict[str, str] = {}

    def open(self, homes: PublicHomes) -> None:
        caller, policy = self._caller, self._caller.gatekeeper.policy
        may_have_agent = caller.env.get("SSH_AUTH_SOCK") or os.path.exists(f"{policy.home}/.ssh/config")
        if may_have_agent and not policy.network.forward_ssh_agent:
            self._offer("SSH", self._offer_ssh)
        home = home_named_in(policy, caller.env)
        if os.path.isdir(home) and _was_shielded(policy, home):
            self._offer("GPG", partial(self._offer_gpg, home, homes))

    def close(self) -> None:
        while self._sockets:
            self._sockets.pop().close()

    def _offer(self, kind: str, make: Callable[[], dict[str, str]]) -> None:
        try:
            self.env |= make()
        except (OSError, ValueError) as error:
            why = getattr(error, "strerror", None) or error
            self._caller.gatekeeper.remark(f"The user's {kind} keys cannot be used in the sandbox: {why}.")

    def _offer_ssh(self) -> dict[str, str]:
        # The second makes git's ssh come here, whichever agent its config names.
        return {"SSH_AUTH_SOCK": self._listen("ssh", self._serve_ssh), "SANDGATE_SSH_AGENT": "SSH_AUTH_SOCK"}

    def _offer_gpg(self, home: str, homes: PublicHomes) -> dict[str, str]:
        copy = homes.copy_of(home, self._caller.gatekeeper.policy)
        return {"GNUPGHOME": copy, SOCKET_VARIABLE: self._listen("gpg", partial(self._serve_gpg, home))}

    def _listen(self, kind: str, handler: Handler) -> str:
        made = TempSocket(self._acceptor, self._caller.gatekeeper.policy.private_temp, kind, handler)
        self._sockets.append(made)
        return made.path

    def _serve_ssh(self, client: socket.socket) -> None:
        from ..keys.ssh_filter import SshFilter

        SshFilter(self._caller, self._connected).serve(client)

    def _serve_gpg(self, home: str, client: socket.socket) -> None:
        from ..keys.gpg_filter import GpgFilter

        GpgFilter(self._caller, home).serve(client)

    def _connected(self) -> list[tuple[str, int]]:
        return [(flow.host, flow.port) for flow in self._ledger.traffic().connections]
