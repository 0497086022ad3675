"""Serving one client of the proxy, in HTTP or SOCKS5, which share a port."""

import contextlib
import socket
import time
from collections.abc import Callable
from functools import partial
from http import HTTPStatus

from ...policy.network_hosts import endpoint
from ..brokering import HELPER_HOST, Passage
from ..callers import Arrival, NetworkCallers
from ..explanations import ConnectionRefusal, NothingListens, unreachable
from ..transport.holding import hold
from ..transport.relay import End, Relay, reset_on_close
from ..transport.tls import is_secured, secured
from . import http_messages, socks
from .handshake import Handshake
from .http_messages import HttpRequest, RequestBody, ResponseHead, TunnelRequest
from .router import Route, Router

REQUEST_SECONDS = 5.0

_LINGER_SECONDS = 1.0

# From a password, if one was sent, to the command.
_Identify = Callable[[bytes | None], Arrival | None]
_Connect = Callable[[], Route]


class Proxy:
    def __init__(self, callers: NetworkCallers, router: Router, relay: Relay) -> None:
        self._callers, self._router, self._relay = callers, router, relay

    def serve(self, connection: socket.socket) -> None:
        candidates = self._callers.arrived()
        handshake = Handshake(connection, REQUEST_SECONDS)
        answer = http_messages.refusal_response
        try:
            source = connection.getpeername()
            try:
                first_byte = handshake.first_byte()
            finally:
                vouched = self._callers.take_vouched(source)
            identify = partial(self._callers.identify, candidates=candidates, vouched=vouched)
            if first_byte == socks.VERSION:
                answer = socks.reply
                self._serve_socks(handshake, identify)
            else:
                self._serve_http(handshake, identify)
        except TimeoutError:
            sentence = f"No whole request arrived in {REQUEST_SECONDS:g} seconds."
            _say_goodbye(handshake, answer(ConnectionRefusal(HTTPStatus.REQUEST_TIMEOUT, sentence)))
        except ConnectionRefusal as refusal:
            _say_goodbye(handshake, answer(refusal))

    def _serve_socks(self, handshake: Handshake, identify: _Identify) -> None:
        methods = handshake.read(socks.parse_greeting)
        if socks.PASSWORD in methods:
            handshake.write(socks.choice(socks.PASSWORD))
            client = identify(handshake.read(socks.parse_login))
            answer = socks.LOGIN_ACCEPTED if client else socks.LOGIN_REJECTED
        else:
            client = identify(None) if socks.NO_LOGIN in methods else None
            answer = socks.choice(socks.NO_LOGIN if client else socks.NO_METHOD)
        if client is None:
            return _say_goodbye(handshake, answer)
        handshake.write(answer)
        host, port = handshake.read(socks.parse_request)
        connect = partial(self._router.open, client, host, port, partial(hold, handshake.peer))
        return self._tunnel(handshake, client, connect, socks.reply())

    def _serve_http(self, handshake: Handshake, identify: _Identify) -> None:
        request = handshake.read(http_messages.parse_request)
        client = identify(request.secret)
        if client is None:
            sentence = "Use the whole of HTTPS_PROXY, with its user and password, from a running command."
            raise ConnectionRefusal(HTTPStatus.PROXY_AUTHENTICATION_REQUIRED, sentence)
        connect = partial(
            self._router.open, client, request.host, request.port, partial(hold, handshake.peer)
        )
        if isinstance(request, TunnelRequest):
            if request.host == HELPER_HOST and (broker := client.caller.broker):
                handshake.write(http_messages.TUNNEL_OPEN)
                return broker.serve_helper(client.caller, handshake.peer, handshake.unread)
            return self._tunnel(handshake, client, connect, http_messages.TUNNEL_OPEN)
        return self._forward(
            handshake, client, request, partial(connect, plain_http=request.scheme == "http")
        )

    def _tunnel(self, handshake: Handshake, client: Arrival, connect: _Connect, opened: bytes) -> None:
        route = connect()
        with route.socket:
            handshake.write(opened)
            near, far = End(handshake.peer, handshake.unread), End(route.socket, route.first)
            unread = partial(self._relay.carry, route.flow, near, far)
            self._carry(handshake, client, route, connect, unread, handshake.unread)

    def _forward(
        self, handshake: Handshake, client: Arrival, request: HttpRequest, connect: _Connect
    ) -> None:
        try:
            route = connect()
        except NothingListens:
            return reset_on_close(handshake.peer)
        fields = request.message.headers.raw_items()
        if route.proxy_headers is not None and (broker := client.caller.broker):
            fields = broker.without_logins(request.host, request.port, fields)
        head = http_messages.forwarded_head(request, route.proxy_headers, fields)

        def unread() -> None:
            with contextlib.ExitStack() as sockets:
                far, body = route.socket, RequestBody(request)
                near = End(handshake.peer, head + body.feed(handshake.unread), body)
                if request.scheme == "https":
                    far = sockets.enter_context(_secured_for(request, far))
                self._relay.carry(route.flow, near, End(far, b"", ResponseHead()))

        with route.socket:
            return self._carry(
                handshake, client, route, connect, unread, head + handshake.unread, request.scheme
            )

    def _carry(
        self,
        handshake: Handshake,
        client: Arrival,
        route: Route,
        connect: _Connect,
        unread: Callable[[], None],
        first: bytes,
        scheme: str | None = None,
    ) -> None:
        """A server that a command runs must never be handed a credential."""
        broker = client.caller.broker
        if broker is None or route.into_sandbox or route.first or route.proxy_headers is not None:
            return unread()

        def redial() -> socket.socket:
            if (again := connect()).into_sandbox:
                again.socket.close()
                raise ConnectionAbortedError("a command has taken the server's port")
            return again.socket

        ends = (handshake.peer, route.socket)
        return broker.carry(
            Passage(
                client.caller, client.program, *ends, route.flow, self._relay, redial, unread, first, scheme
            )
        )


def _secured_for(request: HttpRequest, connection: socket.socket) -> socket.socket:
    """Some clients, such as axios, send an https:// URL in the clear and leave TLS to their proxy."""
    target = endpoint(request.host, request.port)
    if is_secured(connection):
        raise ConnectionRefusal(
            HTTPStatus.NOT_IMPLEMENTED, f"Behind an https:// proxy, use CONNECT to reach {target}."
        )
    try:
        return secured(connection, request.host)
    except OSError as error:
        raise unreachable(target, error) from None


def _say_goodbye(handshake: Handshake, last_words: bytes) -> None:
    """Closing with unread input sends a reset, which can wipe out the refusal before it is read."""
    handshake.write(last_words)
    handshake.peer.shutdown(socket.SHUT_WR)
    handshake.peer.settimeout(_LINGER_SECONDS)
    deadline = time.monotonic() + _LINGER_SECONDS
    while handshake.peer.recv(64 * 1024) and time.monotonic() < deadline:
        pass
