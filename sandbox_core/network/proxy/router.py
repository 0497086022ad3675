"""From a host and a port to a connected socket, by way of the policy.

The name is judged before it is looked up, each address is judged after, and only an address that
passed is dialled. Nothing is looked up twice, so a name cannot change its answer in between.
"""

import socket
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from http import HTTPStatus

from ...errors import UsageError
from ...policy.decide import decide
from ...policy.network_hosts import LOOPBACK_ADDRESSES, endpoint, is_address, is_loopback, normal_host
from ...policy.types import Action, Decision, Outcome, Request
from ..callers import Arrival
from ..explanations import ConnectionRefusal, NothingListens, refused, unreachable
from ..ports.loopback import PrivateLoopback, SharedLoopback
from ..transport.dialing import MAX_ADDRESSES, Dialer, Resolver
from ..transport.ledger import Flow
from ..transport.tls import secured
from .upstream import Upstream, upstream_for

# Blocks until the user has answered, and raises OSError if the client goes away first.
Waiter = Callable[[Future[Decision]], Decision]


@dataclass(frozen=True)
class Route:
    socket: socket.socket
    flow: Flow
    # What the far side has sent already.
    first: bytes = b""
    # Set if the socket leads to the user's own proxy, which expects a whole URL and these headers.
    proxy_headers: bytes | None = None
    # The server is a command's, or may be.
    into_sandbox: bool = False


class Router:
    def __init__(
        self, loopback: PrivateLoopback | SharedLoopback, resolver: Resolver, dialer: Dialer
    ) -> None:
        self._loopback, self._resolver, self._dialer = loopback, resolver, dialer

    def open(self, client: Arrival, host: str, port: int, wait: Waiter, *, plain_http: bool = False) -> Route:
        """Raises `ConnectionRefusal` unless the connection is allowed and made."""
        caller, request = client.caller, Request(Action.CONNECT, endpoint(host, port))
        if is_loopback(host):
            addresses = self._addresses(host)
            if self._loopback.sandbox_serves(caller, addresses, port):
                return self._into_sandbox(client, addresses, request, port)
            would_ask = decide(caller.gatekeeper.policy, request).outcome is Outcome.ASK
            if would_ask and not self._loopback.host_may_serve(addresses, port):
                raise NothingListens(request.target)

        still_allowed = _require(client, request, wait)
        flow = Flow(host, port, still_allowed, lambda: caller.ended)
        upstream = upstream_for(caller.env, host, port, plain_http=plain_http)
        try:
            if upstream:
                return self._through(upstream, flow, plain_http)
            return self._direct(client, request, flow, wait)
        except ConnectionRefusal as refusal:
            # After a failed CONNECT most clients show only a status, which could pass for the policy's.
            if refusal.status is not HTTPStatus.FORBIDDEN and not isinstance(refusal, NothingListens):
                caller.gatekeeper.remark(f"{refusal.sentence} The sandbox allowed this connection.")
            raise

    def _addresses(self, host: str) -> list[str]:
        if is_address(host):
            return [host]
        if is_loopback(host):
            return list(LOOPBACK_ADDRESSES)
        try:
            found = list(dict.fromkeys(map(normal_host, self._resolver(host))))[:MAX_ADDRESSES]
        except OSError as error:
            raise unreachable(host, error) from None
        except UsageError:
            found = []
        if not found or not all(map(is_address, found)):
            raise ConnectionRefusal(HTTPStatus.BAD_GATEWAY, f"Could not reach {host}: it has no address.")
        return found

    def _into_sandbox(self, client: Arrival, addresses: Sequence[str], request: Request, port: int) -> Route:
        try:
            server = self._loopback.dial_sandbox(addresses, port)
        except OSError:
            raise NothingListens(request.target) from None
        flow = Flow(addresses[0], port, lambda: True, lambda: client.caller.ended, listed=False)
        return Route(server, flow, into_sandbox=True)

    def _direct(self, client: Arrival, request: Request, flow: Flow, wait: Waiter) -> Route:
        caller, addresses = client.caller, self._addresses(flow.host)
        alias = not is_loopback(flow.host) and all(map(is_loopback, addresses))
        if alias and self._loopback.sandbox_serves(caller, addresses, flow.port):
            return replace(self._into_sandbox(client, addresses, request, flow.port), flow=flow)
        checks = _check_addresses(client, request, flow, addresses, wait)
        try:
            connection = self._dialer(list(checks), flow.port)
        except OSError as error:
            if isinstance(error, ConnectionRefusedError) and is_loopback(flow.host):
                raise NothingListens(request.target) from None
            raise unreachable(request.target, error) from None
        peer = _peer_of(connection) if len(checks) > 1 else None
        in_use = [checks[peer]] if peer in checks else checks.values()
        flow.still_allowed = lambda: all(check() for check in in_use)
        leads_back = any(map(is_loopback, checks)) and self._loopback.was_published(flow.port)
        return Route(connection, flow, into_sandbox=leads_back)

    def _through(self, upstream: Upstream, flow: Flow, plain_http: bool) -> Route:
        """The user's proxy does the look-up: where one is needed, this machine often cannot."""
        connection = None
        try:
            try:
                connection = self._dialer(self._addresses(upstream.host), upstream.port)
                if upstream.scheme == "https":
                    connection = secured(connection, upstream.host)
                if plain_http and upstream.speaks_http:
                    return Route(connection, flow, proxy_headers=upstream.headers)
                return Route(connection, flow, upstream.open_tunnel(connection, flow.host, flow.port))
            except OSError as error:
                raise unreachable(str(upstream), error) from None
        except ConnectionRefusal:
            if connection:
                connection.close()
            raise


def _require(client: Arrival, request: Request, wait: Waiter) -> Callable[[], bool]:
    asked_under = client.caller.gatekeeper.policy
    decision = wait(client.caller.ask(request, client.program))
    if not decision.allowed:
        raise refused(request.target, decision)
    return client.caller.revocation_check(request, asked_under)


def _check_addresses(
    client: Arrival, request: Request, flow: Flow, addresses: list[str], wait: Waiter
) -> dict[str, Callable[[], bool]]:
    """The addresses that may be dialled, each with the test for its revocation."""
    if addresses == [flow.host]:
        return {flow.host: flow.still_allowed}
    caller, policy = client.caller, client.caller.gatekeeper.policy
    questions = {address: replace(request, address=address) for address in addresses}
    decisions = {address: decide(policy, question) for address, question in questions.items()}
    # An address that adds no objection leaves the name's own decision, which has been settled.
    settled = decide(policy, request)
    passed = [address for address, decision in decisions.items() if decision.allowed or decision == settled]
    if passed:
        if not flow.still_allowed():
            raise refused(request.target, settled)
        return {address: caller.revocation_check(questions[address], policy) for address in passed}
    # One prompt is enough. IPv4 is the address that a local service is likelier to be on.
    address = min(addresses, key=lambda a: (decisions[a].outcome is not Outcome.ASK, ":" in a))
    return {address: _require(client, questions[address], wait)}


def _peer_of(connection: socket.socket) -> str:
    try:
        return normal_host(connection.getpeername()[0])
    except OSError:
        return ""
