"""Serving one client of the proxy, in HTTP or SOCKS5, which share a port."""

import contextlib
import select
import socket
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from functools import partial
from http import HTTPStatus

from ...policy.network_hosts import endpoint
from ...policy.types import Decision
from ..callers import Arrival, NetworkCallers
from ..explanations import ConnectionRefusal, NothingListens, unreachable
from ..transport.relay import End, Relay, reset_on_close
from ..transport.tls import is_secured, secured
from . import http_messages, socks
from .handshake import Handshake
from .http_messages import HttpRequest, RequestBody, ResponseHead, TunnelRequest
from .router import Route, Router

REQUEST_SECONDS = 5.0

_LOOK_AT_CLIENT_SECONDS = 0.5
# pip and npm time out and try again while the user reads. The retry joins the same prompt.
_RETRY_SECONDS = 3.0
_LINGER_SECONDS = 1.0

# From a password, if one was sent, to the command.
_Identify = Callable[[bytes | None], Arrival | None]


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
        route = self._router.open(client, host, port, partial(_wait, handshake.peer))
        return self._tunnel(handshake, route, socks.reply())

    def _serve_http(self, handshake: Handshake, identify: _Identify) -> None:
        request = handshake.read(http_messages.parse_request)
        client = identify(request.secret)
        if client is None:
            sentence = "Use the whole of HTTPS_PROXY, with its user and password, from a running command."
            raise ConnectionRefusal(HTTPStatus.PROXY_AUTHENTICATION_REQUIRED, sentence)
        connect = partial(
            self._router.open, client, request.host, request.port, partial(_wait, handshake.peer)
        )
        if isinstance(request, TunnelRequest):
            return self._tunnel(handshake, connect(), http_messages.TUNNEL_OPEN)
        try:
            route = connect(plain_http=request.scheme == "http")
        except NothingListens:
            return reset_on_close(handshake.peer)
        return self._forward(handshake, request, route)

    def _tunnel(self, handshake: Handshake, route: Route, opened: bytes) -> None:
        with route.socket:
            handshake.write(opened)
            self._relay.carry(
                route.flow, End(handshake.peer, handshake.unread), End(route.socket, route.first)
            )

    def _forward(self, handshake: Handshake, request: HttpRequest, route: Route) -> None:
        with contextlib.ExitStack() as sockets:
            far = sockets.enter_context(route.socket)
            body = RequestBody(request)
            first = http_messages.forwarded_head(request, route.proxy_headers) + body.feed(handshake.unread)
            if request.scheme == "https":
                far = sockets.enter_context(_secured_for(request, far))
            self._relay.carry(route.flow, End(handshake.peer, first, body), End(far, b"", ResponseHead()))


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


def _wait(client: socket.socket, question: Future[Decision]) -> Decision:
    """Hold the client until the user answers, or withdraw the question once it has given up."""
    try:
        while True:
            with contextlib.suppress(TimeoutError):
                return question.result(_LOOK_AT_CLIENT_SECONDS)
            if _has_hung_up(client):
                break
        with contextlib.suppress(TimeoutError):
            question.result(_RETRY_SECONDS)
    except CancelledError:
        pass
    question.cancel()
    raise ConnectionAbortedError("the client went away")


def _has_hung_up(client: socket.socket) -> bool:
    poller = select.poll()
    # Only Linux has POLLRDHUP. macOS reports a closed peer as POLLHUP, but only to a reader.
    poller.register(client, getattr(select, "POLLRDHUP", select.POLLIN))
    return any(events & ~select.POLLIN for _, events in poller.poll(0))


def _say_goodbye(handshake: Handshake, last_words: bytes) -> None:
    """Closing with unread input sends a reset, which can wipe out the refusal before it is read."""
    handshake.write(last_words)
    handshake.peer.shutdown(socket.SHUT_WR)
    handshake.peer.settimeout(_LINGER_SECONDS)
    deadline = time.monotonic() + _LINGER_SECONDS
    while handshake.peer.recv(64 * 1024) and time.monotonic() < deadline:
        pass
