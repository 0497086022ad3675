"""The user's own SSH agents: the one in `SSH_AUTH_SOCK`, and those that their ssh config names."""

import contextlib
import os
import socket
from collections.abc import Mapping

from ..host.ssh_files import UserConfig
from ..policy.decide import decide
from ..policy.model import Policy
from ..policy.types import Action, Ground, Request
from . import ssh_messages as messages
from .base import SECONDS_TO_ANSWER

_START_ONE = "Start one and load the key with `ssh-add`, outside the sandbox."


class Agents:
    """One connection to each that answers. An agent ties a session's host to the connection."""

    def __init__(self, policy: Policy, env: Mapping[str, str], config: UserConfig) -> None:
        named = dict.fromkeys([*config.agents(env), env.get("SSH_AUTH_SOCK", "")])
        self._paths = [path for path in named if os.path.isabs(path) and not _is_closed(policy, path)]
        self._connections: list[socket.socket] = []
        self._holders: dict[bytes, socket.socket] = {}
        for path in self._paths:
            connection = socket.socket(socket.AF_UNIX)
            connection.settimeout(SECONDS_TO_ANSWER)
            try:
                connection.connect(path)
                self._connections.append(connection)
            except OSError:
                connection.close()

    def close(self) -> None:
        for connection in self._connections:
            connection.close()

    def missing(self) -> str | None:
        """A sentence for the footer, if none answers."""
        if self._connections:
            return None
        if self._paths:
            return f"No SSH agent answers at {self._paths[-1]}, so no key of the user's works. {_START_ONE}"
        return f"SSH_AUTH_SOCK names no SSH agent, and commands use keys only through one. {_START_ONE}"

    def keys(self) -> dict[bytes, bytes]:
        """Each with its comment."""
        found: dict[bytes, bytes] = {}
        for connection in list(self._connections):
            with contextlib.suppress(ValueError):
                for key, comment in messages.identities(self._exchange(connection, messages.LIST)).items():
                    if key not in found:
                        found[key], self._holders[key] = comment, connection
        return found

    def tell(self, message: bytes) -> None:
        for connection in list(self._connections):
            self._exchange(connection, message)

    def ask_holder(self, key: bytes, message: bytes, seconds: float) -> bytes:
        return self._exchange(self._holders[key], message, seconds)

    def _exchange(self, agent: socket.socket, message: bytes, seconds: float = SECONDS_TO_ANSWER) -> bytes:
        try:
            agent.settimeout(seconds)
            agent.sendall(messages.string(message))
            return messages.receive(agent)
        except (OSError, ValueError):
            # A late reply would be taken for the next one.
            agent.close()
            self._connections = [other for other in self._connections if other is not agent]
            return messages.FAILURE


def _is_closed(policy: Policy, path: str) -> bool:
    request = Request(Action.CONNECT, os.path.realpath(path), path)
    return decide(policy, request).ground in (Ground.OWN, Ground.LOCKED)
