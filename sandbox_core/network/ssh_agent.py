"""Forwarding the user's SSH agent through a socket in the private temp folder.

Every backend lets a command reach that folder, so none needs a mount or a rule for the agent,
and switching the setting off cuts what is open.
"""

import os
import socket

from .callers import NetworkCaller
from .transport.acceptor import Acceptor
from .transport.ledger import Flow
from .transport.relay import End, Relay
from .transport.temp_socket import TempSocket

_SECONDS_TO_CONNECT = 5


class ForwardedAgent:
    def __init__(self, caller: NetworkCaller, real_path: str, acceptor: Acceptor, relay: Relay) -> None:
        self._caller, self._real_path = caller, real_path
        self._relay = relay
        self._socket = TempSocket(acceptor, caller.gatekeeper.policy.private_temp, "ssh", self._serve)
        self.path = self._socket.path

    def _allowed(self) -> bool:
        policy = self._caller.gatekeeper.policy
        sealed = policy.files.host.sealed.match(os.path.realpath(self._real_path))
        return policy.network.forward_ssh_agent and not policy.locked and not sealed

    def _serve(self, client: socket.socket) -> None:
        if not self._allowed():
            return
        with socket.socket(socket.AF_UNIX) as agent:
            agent.settimeout(_SECONDS_TO_CONNECT)
            try:
                agent.connect(self._real_path)
            except FileNotFoundError:
                return  # SSH_AUTH_SOCK has outlived its agent
            flow = Flow("ssh-agent", 0, self._allowed, lambda: self._caller.ended)
            self._relay.carry(flow, End(client), End(agent))

    def close(self) -> None:
        self._socket.close()


def forward_agent(caller: NetworkCaller, acceptor: Acceptor, relay: Relay) -> ForwardedAgent | None:
    real_path = caller.env.get("SSH_AUTH_SOCK")
    if not real_path or not caller.gatekeeper.policy.network.forward_ssh_agent:
        return None
    try:
        return ForwardedAgent(caller, real_path, acceptor, relay)
    except OSError as error:
        caller.gatekeeper.remark(f"The SSH agent cannot be forwarded: {error.strerror or error}.")
        return None
