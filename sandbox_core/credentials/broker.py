"""One command's credentials: the placeholders that it starts with, and its connections to their hosts."""

import contextlib
import os
import re
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from weakref import WeakKeyDictionary

from ..errors import SessionError
from ..gatekeeper import Gatekeeper
from ..host.environment import SHORTEST_RECOGNISED, is_withheld
from ..host.git_repository import claimed_repository, small_text
from ..host.stored_logins import StoredLogin
from ..network.brokering import Caller, Header, Passage
from ..network.proxy.handshake import Handshake
from ..network.proxy.server import REQUEST_SECONDS
from ..network.transport.holding import hold
from ..network.transport.ledger import Flow
from ..network.transport.relay import Relay
from ..policy.decide import decide
from ..policy.network_hosts import endpoint, is_loopback
from ..policy.types import Action, Outcome, Request
from . import explanations, git_helper, git_logins, sources
from .headers import mentions
from .secret import Secret, fits_a_header
from .tool_trust import ToolTrust
from .vault import Vault

MAX_GIT_LOGINS = 256
# A tunnel that has had no more than this may be the one on which git was asked for a login.
_CHALLENGE_BYTES = 64 * 1024
# A background job may keep a connection open that it has not used yet.
_SETTLE_SECONDS = 1
_LOOPBACK_REMOTE = re.compile(r"https://([^/@\s]{0,200}@)?(localhost|127\.|\[::1\])")


class CommandBroker:
    """`env` is the user's own, with the real values. `offer` enters a credential in the panel's list."""

    def __init__(
        self,
        vault: Vault,
        gatekeeper: Gatekeeper,
        env: Mapping[str, str],
        cwd: str,
        offer: Callable[[Request], None],
    ) -> None:
        self.vault = vault
        self._gatekeeper, self._env, self._cwd = gatekeeper, env, cwd
        self._lock = threading.Lock()
        self._git_logins: dict[bytes, Secret] = {}
        self._git_tunnels: WeakKeyDictionary[Flow, Relay] = WeakKeyDictionary()
        self._doubts: set[threading.Event] = set()
        policy = gatekeeper.policy
        self._git = git_helper.read_user_config(policy, env)
        self._trust = ToolTrust(vault, policy, env, cwd, self._git)
        self._placeholders: dict[str, str] = {}
        self._secrets: list[Secret] = []
        self._netrc: list[StoredLogin] = []
        for mask in policy.credentials.masks:
            if fits_a_header(value := env.get(mask.name, "").strip()):
                placeholder = self._placeholders[mask.name] = vault.placeholder(mask.name, value)
                self._secrets.append(sources.masked_variable(mask, value, placeholder))
            elif value:
                gatekeeper.remark(explanations.unusable(mask.name))
        for path, login in sources.stored_logins(policy):
            self._secrets.append(sources.stored_secret(policy, env, path, login))
            self._netrc += [login] if login.kind == "netrc" else []
        for secret in self._secrets:
            offer(secret.request)

    @cached_property
    def uses_loopback(self) -> bool:
        if self.vault.git_uses_loopback or any(map(is_loopback, self._patterns())):
            return True
        repository = claimed_repository(self._cwd)
        remotes = small_text(f"{repository.common_folder}/config") if repository else ""
        return bool(self._git.helper_keys and _LOOPBACK_REMOTE.search(remotes))

    @property
    def is_needed(self) -> bool:
        return bool(self._secrets or self._git.helper_keys)

    def variables(self, env: Mapping[str, str]) -> dict[str, str]:
        """What to add to the command's environment, which is `env` so far."""
        made = dict(self._placeholders)
        for name in self._env.keys() - env.keys() - made.keys():
            if (value := self._with_placeholders(name)) is not None:
                made[name] = value
        made |= self._trust.variables(self._patterns())
        if self._netrc:
            copy = "".join(login.stand_in for login in self._netrc)
            made["NETRC"] = self.vault.certificates.save(copy.encode())
        if self._netrc or self._git.helper_keys:
            ours = git_helper.stand_in_parameters(self._git)
            made["GIT_CONFIG_PARAMETERS"] = f"{env.get('GIT_CONFIG_PARAMETERS', '')} {ours}".lstrip()
        return made

    def _with_placeholders(self, name: str) -> str | None:
        """Another variable that holds a masked value, if commands would otherwise have got it."""
        value = self._env[name]
        for masked, placeholder in self._placeholders.items():
            if len(secret := self._env[masked].strip()) >= SHORTEST_RECOGNISED:
                value = value.replace(secret, placeholder)
        return (
            None if value == self._env[name] or is_withheld(self._gatekeeper.policy, name, value) else value
        )

    def _patterns(self) -> list[str]:
        return [host.pattern for secret in self._secrets for host in secret.hosts]

    def trusted_places(self, private: bool) -> list[str]:
        """On a shared loopback, a command could serve under an authority that it has written."""
        policy = self._gatekeeper.policy
        return [it for it in self._trust.places() if private or not git_helper.is_writable(policy, it)]

    def secrets_for(self, host: str, port: int, program: str | None) -> list[Secret]:
        """A mask that the config has lost since the command began is no longer among them."""
        masks = {sources.mask_request(mask) for mask in self._gatekeeper.policy.credentials.masks}
        with self._lock:
            # Only git trusts an authority that is added while it runs.
            secrets = [*self._secrets, *(self._git_logins.values() if _may_be_git(program) else ())]
        return [
            it for it in secrets if it.goes_to(host, port) and (not it.is_configured or it.request in masks)
        ]

    def wants(self, host: str, port: int, program: str | None) -> bool:
        """For loopback, the name that the client uses is not always known yet."""
        if not is_loopback(host):
            return bool(self.secrets_for(host, port, program))
        with self._lock:
            hosts = [entry for it in (*self._secrets, *self._git_logins.values()) for entry in it.hosts]
        return any(is_loopback(entry.pattern) and entry.port in (None, port) for entry in hosts)

    def carry(self, passage: Passage) -> None:
        if self.wants(passage.host, passage.port, passage.program):
            from .interception import intercept

            if intercept(self, passage):
                return
        if _may_be_git(passage.program):
            with self._lock:
                self._git_tunnels[passage.flow] = passage.relay
        passage.carry_unread()

    @contextlib.contextmanager
    def in_doubt(self) -> Iterator[threading.Event]:
        """While a client may yet reject the session's certificate. Set the event once it has accepted it."""
        known = threading.Event()
        with self._lock:
            self._doubts.add(known)
        try:
            yield known
        finally:
            known.set()
            with self._lock:
                self._doubts.remove(known)

    def settle(self) -> None:
        """A client that rejects the certificate can exit before the footer has been told why."""
        with self._lock:
            doubts = list(self._doubts)
        deadline = time.monotonic() + _SETTLE_SECONDS
        for known in doubts:
            known.wait(deadline - time.monotonic())

    def without_logins(self, host: str, port: int, headers: list[Header]) -> list[Header]:
        for secret in self.secrets_for(host, port, None):
            if len(others := [it for it in headers if not mentions(it, secret)]) < len(headers):
                self._gatekeeper.remark(explanations.not_sent(secret, host, explanations.PLAIN_HTTP))
                headers = headers if secret.is_configured else others
        return headers

    def serve_helper(self, caller: Caller, client: socket.socket, first: bytes) -> None:
        handshake = Handshake(client, REQUEST_SECONDS)
        handshake.unread = first
        if query := handshake.read(git_logins.parse_query):
            try:
                if secret := self._login_for(caller, client, query):
                    handshake.write(git_logins.answer(secret))
            except (git_helper.HelperError, SessionError) as error:
                self._gatekeeper.remark(str(error))

    def _login_for(self, caller: Caller, client: socket.socket, query: git_logins.Query) -> Secret | None:
        policy, host, port = self._gatekeeper.policy, query.host, query.port
        # As in git itself, `.netrc` comes first.
        for secret in self._secrets:
            if secret.request.target.startswith("netrc:") and secret.goes_to(host, port):
                return secret
        connection = decide(policy, Request(Action.CONNECT, endpoint(host, port)))
        if not self._git.helper_keys or connection.outcome is Outcome.DENY:
            return None
        if query.protocol == "http" and (why := explanations.against_plain_http(host, caller.private)):
            raise git_helper.HelperError(f"git got no login for {query.place}. {why}")
        if is_loopback(host) and caller.guarded and not (caller.private or self.uses_loopback):
            self.vault.git_uses_loopback = True
            raise git_helper.HelperError(explanations.passes_proxy_by(query.place))
        if not hold(client, caller.ask(query.request, "git")).allowed:
            return None
        secret = query.secret(*git_helper.fill(self._gatekeeper.policy, self._env, self._cwd, query.fields))
        self._trust.add_for_git(host)
        with self._lock:
            if len(self._git_logins) >= MAX_GIT_LOGINS:
                del self._git_logins[next(iter(self._git_logins))]
            self._git_logins[secret.swaps[0].placeholder] = secret
            tunnels = list(self._git_tunnels.items())
        # git would send the placeholder down the tunnel that it has. Without that, it makes a new one.
        for flow, relay in tunnels:
            same_host = flow.host == host or (is_loopback(flow.host) and is_loopback(host))
            if same_host and flow.port == port and flow.received < _CHALLENGE_BYTES:
                relay.cut(flow)
        return secret


def _may_be_git(program: str | None) -> bool:
    return program is None or os.path.basename(program).startswith("git")
