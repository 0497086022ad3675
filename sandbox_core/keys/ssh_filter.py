"""The SSH agent that a command talks to. It lists keys, asks before each signature, and refuses the rest."""

import contextlib
import socket
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from urllib.parse import quote

from ..host.known_hosts import name_of_host
from ..host.ssh_files import UserConfig
from ..policy.text import shortened
from ..policy.types import Action, Credential, Request
from . import ssh_messages as messages
from .base import SECONDS_TO_SIGN, KeyUser, may_use, refuse
from .ssh_agents import Agents
from .ssh_messages import FAILURE, Login, Reader, Signature

# The hosts and ports to which commands are connected.
Connected = Callable[[], Iterable[tuple[str, int]]]

_MAX_COMMENT = 60
_MANAGEMENT = {
    **dict.fromkeys((17, 20, 25, 26), "add a key"),
    **dict.fromkeys((9, 18, 19, 21), "remove keys"),
    22: "lock the agent",
    23: "unlock the agent",
}
_NO_KEYS = (
    "The user's SSH agent has no key loaded, or is locked. Load one with `ssh-add`, outside the sandbox."
)
_UNKNOWN_DATA = "Refused to have an SSH key sign data that is neither a login nor from `ssh-keygen -Y sign`."


@dataclass(frozen=True)
class _Binding:
    """A server's proof that it is the other end of a session."""

    host_key: bytes
    session: bytes


@dataclass(frozen=True)
class _Use:
    # What follows the key in the request's target.
    suffix: str
    place: str
    # It completes "use the key to".
    deed: str
    caution: str


class SshFilter:
    """For one connection."""

    def __init__(self, user: KeyUser, connected: Connected) -> None:
        self._user, self._connected = user, connected
        self._remark = user.gatekeeper.remark
        self._config = UserConfig(user.gatekeeper.policy)
        self._agents = Agents(user.gatekeeper.policy, user.env, self._config)
        self._binding: _Binding | None = None

    def serve(self, client: socket.socket) -> None:
        with contextlib.closing(self._agents), contextlib.suppress(ValueError):
            while (message := messages.receive(client)) and not self._user.ended:
                client.sendall(messages.string(self._reply(message)))

    def _reply(self, message: bytes) -> bytes:
        reader = Reader(message)
        with contextlib.suppress(ValueError):
            kind = reader.take(1)
            if message == messages.LIST:
                return messages.listing(self._keys())
            if kind == messages.SIGN:
                return self._sign(reader, message)
            if kind == messages.EXTENSION and reader.string() == messages.SESSION_BIND:
                return self._bind(reader, message)
        if deed := _MANAGEMENT.get(message[0]):
            why = f"Refused to {deed}: only the user manages their SSH agent, outside the sandbox."
        else:
            why = f"Refused a request to the SSH agent that Sandgate does not know (type {message[0]})."
        refuse(self._user, "ssh", why)
        return FAILURE

    def _keys(self) -> dict[bytes, bytes]:
        if not (keys := self._agents.keys()):
            self._remark(self._agents.missing() or _NO_KEYS)
        return keys

    def _bind(self, reader: Reader, message: bytes) -> bytes:
        from .ssh_host_proof import is_signed_by

        host_key, session, signature = reader.string(), reader.string(), reader.string()
        forwarding = reader.take(1) != b"\0"
        reader.end()
        proven = is_signed_by(host_key, session, signature)
        self._binding = _Binding(host_key, session) if proven and not forwarding else None
        # The agent checks it too, for keys that `ssh-add -h` has tied to certain hosts.
        self._agents.tell(message)
        return messages.SUCCESS if proven else FAILURE

    def _sign(self, reader: Reader, message: bytes) -> bytes:
        key, data, _flags = reader.string(), reader.string(), reader.number()
        reader.end()
        fingerprint = messages.fingerprint(key)
        try:
            purpose = messages.purpose(key, data)
        except ValueError:
            refuse(self._user, "ssh", _UNKNOWN_DATA)
            return FAILURE
        if (comment := self._keys().get(key)) is None:
            self._remark(f"The SSH key {fingerprint} is not loaded. The user can load it with `ssh-add`.")
            return FAILURE
        use = self._login(purpose) if isinstance(purpose, Login) else _signing(purpose)
        name = f"SSH key {shortened(comment.decode(errors='replace'), _MAX_COMMENT) or fingerprint}"
        reason = f"It would {use.deed} with your {name}. {use.caution}"
        credential = Credential(name, (use.place,), reason, wider_rules=(f"ssh:{fingerprint} *",))
        request = Request(Action.CREDENTIAL, f"ssh:{fingerprint} {use.suffix}", credential=credential)
        if not may_use(self._user, request, f"Used to {use.deed}."):
            return FAILURE
        reply = self._agents.ask_holder(key, message, SECONDS_TO_SIGN)
        if reply.startswith(messages.SIGNED):
            return reply
        self._remark(
            f"The user's own agent did not sign with the {name}. It may want a confirmation or a touch."
        )
        return FAILURE

    def _login(self, login: Login) -> _Use:
        user, binding = quote(login.user, safe=""), self._binding
        if not binding or binding.session != login.session or login.host_key not in (None, binding.host_key):
            caution = "The program did not prove which, so this allows every host that takes the key."
            return _Use(f"as {user} anywhere", f"any host, as {user}", f"log in to a host as {user}", caution)
        host_key = messages.plain_key(binding.host_key)
        caution = "Sandgate cannot see what it does there: a fetch and a push look the same."
        host = name_of_host(host_key, self._config, self._connected())
        if host is None:
            host = messages.fingerprint(host_key)
            caution = f"That is the host's key, for which Sandgate found no name that it can trust. {caution}"
        return _Use(f"to {user}@{host}", f"{user}@{host}", f"log in to {user}@{host}", caution)


def _signing(signature: Signature) -> _Use:
    namespace = quote(signature.namespace, safe="@")
    what = "a git commit or tag" if namespace == "git" else f"data of the kind “{namespace}”"
    caution = "Sandgate cannot see what is signed. This allows no login."
    return _Use(f"signs {namespace}", f"{namespace} signatures", f"sign {what}", caution)
