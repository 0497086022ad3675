"""A connection whose requests the proxy reads: each is judged, given its secrets and sent on."""

import contextlib
import socket
import ssl
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from http import HTTPStatus

import h11

from ..errors import UsageError
from ..network.brokering import Header, Passage
from ..network.explanations import ConnectionRefusal, malformed, unreachable
from ..network.proxy.http_messages import refusal_response
from ..network.transport.dialing import CONNECT_SECONDS
from ..network.transport.holding import hold
from ..network.transport.relay import End, reset_on_close
from ..policy.network_hosts import DEFAULT_PORTS, endpoint, split_endpoint
from ..policy.types import Decision, Request
from . import explanations, git_requests
from .exchange import Exchange, maskable
from .headers import injected, mentions
from .masking import Frames, Masker, masks_for
from .secret import Secret, Swap
from .wire import Wire, wait

_HTTP2_PREFACE = b"PRI"
# A client that is still sending reads no reply, so a refused request is read to its end, within reason.
_DRAIN_SECONDS = 10
_REPORT = (
    b"HTTP/1.1 200 OK\r\nContent-Type: application/x-git-receive-pack-result\r\n"
    b"Content-Length: %d\r\nConnection: close\r\n\r\n%s"
)


class _PushRefusal(ConnectionRefusal):
    def __init__(self, sentence: str, report: bytes | None) -> None:
        super().__init__(HTTPStatus.FORBIDDEN, sentence)
        self.report = report


@dataclass(frozen=True)
class Server:
    host: str
    port: int
    # None for plain HTTP.
    tls: ssl.SSLContext | None
    # Why no secret may be sent there, if none may.
    unsafe: str | None = None

    @property
    def default_port(self) -> int:
        return DEFAULT_PORTS["https" if self.tls else "http"]

    @property
    def place(self) -> str:
        return endpoint(self.host, self.port).removesuffix(f":{self.default_port}")


class Conversation:
    """`secrets` gives those that go to this server. git may add one between two requests."""

    def __init__(
        self, passage: Passage, client: socket.socket, server: Server, secrets: Callable[[], Sequence[Secret]]
    ) -> None:
        self._passage, self._server, self._secrets = passage, server, secrets
        self._caller = passage.caller
        self._near = Wire(client, h11.SERVER)
        self._far: Wire | None = None
        self._unused: socket.socket | None = passage.server
        self._sent_before = 0
        self._masks: dict[bytes, bytes] = {}
        self._masked: set[Swap] = set()

    def run(self, first: bytes, requested: threading.Event) -> None:
        """`requested` is set when the first request comes."""
        passage = self._passage
        if first:
            self._near.http.receive_data(first)
        try:
            with passage.relay.tracking(passage.flow, passage.client):
                try:
                    while self._serve_one(requested):
                        self._near.http.start_next_cycle()
                except ConnectionRefusal as refusal:
                    self._refuse(refusal)
                finally:
                    self._count()
            if self._far and self._near.http.our_state is h11.SWITCHED_PROTOCOL:
                self._carry_frames(self._far)
            elif isinstance(self._near.socket, ssl.SSLSocket):
                # Without this, a body that ends with the connection looks cut short.
                with contextlib.suppress(OSError):
                    self._near.socket.unwrap()
        except (OSError, h11.ProtocolError):
            # h11's messages quote headers, so none is passed on. A broken reply must not look whole.
            reset_on_close(passage.client)
        finally:
            self._hang_up()

    def _serve_one(self, requested: threading.Event) -> bool:
        """Whether the connection can take another."""
        near = self._near
        request = self._next_from_client()
        if not isinstance(request, h11.Request):
            return False
        requested.set()
        self._check_address(request)
        headers, granted = self._with_secrets(request)
        begun = self._judge_push(request) if git_requests.is_push(request) else []
        far = self._connected()
        for secret, decision in granted:
            what = f"Sent to {self._server.place}."
            self._caller.gatekeeper.used(secret.request, decision, what, self._passage.program)
        if begun:
            headers = [header for header in headers if header[0].lower() != b"expect"]
        far.queue([h11.Request(method=request.method, target=request.target, headers=headers), *begun])
        Exchange(near, far, Masker(self._masks), self._check).run()
        if near.http.states == {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}:
            return True
        if near.http.their_state is h11.SEND_BODY:
            self._drain()
        return False

    def _next_from_client(self) -> h11.Event:
        try:
            while not (event := self._near.next_event()):
                self._check()
                self._near.flush()
                wait((self._near, True))
        except h11.RemoteProtocolError:
            raise malformed("That is not a valid HTTP/1.1 request.") from None
        return event

    def _check(self) -> None:
        self._count()
        if self._passage.flow.cut or (self._caller.ended and self._near.http.their_state is h11.IDLE):
            raise ConnectionAbortedError("the connection was cut")

    def _count(self) -> None:
        flow = self._passage.flow
        flow.sent = self._sent_before + (self._far.written if self._far else 0)
        flow.received = self._near.written

    def _check_address(self, request: h11.Request) -> None:
        """One address may serve many sites, and the secret is for one of them."""
        server, headers = self._server, dict(request.headers)
        if request.method == _HTTP2_PREFACE:
            raise ConnectionRefusal(HTTPStatus.HTTP_VERSION_NOT_SUPPORTED, explanations.http2(server.place))
        if b"content-length" in headers and b"transfer-encoding" in headers:
            raise malformed("A request cannot have both Content-Length and Transfer-Encoding.")
        with contextlib.suppress(UsageError):
            named = split_endpoint(headers.get(b"host", b"").decode("latin-1"), server.port)
            if named == (server.host, server.port) and request.target.startswith(b"/"):
                return
        raise ConnectionRefusal(HTTPStatus.MISDIRECTED_REQUEST, explanations.other_host(server.place))

    def _with_secrets(self, request: h11.Request) -> tuple[list[Header], list[tuple[Secret, Decision]]]:
        headers, granted = maskable(request.headers.raw_items()), []
        secrets = self._secrets()
        for secret in secrets:
            if not any(mentions(header, secret) for header in headers):
                continue
            if obstacle := self._obstacle(secret, request):
                self._caller.gatekeeper.remark(explanations.not_sent(secret, self._server.place, obstacle))
            elif (decision := self._ask(secret.request)).allowed:
                granted.append((secret, decision))
                continue
            elif secret.is_configured:
                raise ConnectionRefusal(HTTPStatus.FORBIDDEN, decision.reason)
            if not secret.is_configured:
                # A registry that serves anyone would still reject a placeholder.
                headers = [header for header in headers if not mentions(header, secret)]
        headers, logins = injected(headers, [secret for secret, _ in granted])
        if new := {*(swap for secret in secrets for swap in secret.swaps), *logins} - self._masked:
            self._masked |= new
            self._masks |= masks_for(new)
        return headers, granted

    def _obstacle(self, secret: Secret, request: h11.Request) -> str | None:
        if secret.is_for_git and not git_requests.is_git_request(request):
            return explanations.ONLY_FOR_GIT
        return self._server.unsafe if any(swap.value for swap in secret.swaps) else explanations.NO_VALUE

    def _ask(self, request: Request) -> Decision:
        return hold(self._passage.client, self._caller.ask(request, self._passage.program))

    def _judge_push(self, request: h11.Request) -> list[h11.Event]:
        """What it has read of the body. The server has had none of the request yet."""
        repository = git_requests.repository_of(self._server.place, request)
        if self._near.http.they_are_waiting_for_100_continue:
            self._near.queue([h11.InformationalResponse(status_code=HTTPStatus.CONTINUE, headers=[])])
        reader, updates = git_requests.PushReader(), None
        while updates is None:
            if not isinstance(event := self._next_from_client(), h11.Data):
                raise malformed("The push ends before its list of refs does.")
            updates = reader.feed(bytes(event.data))
        if updates and not (decision := self._ask(git_requests.push_request(repository, updates))).allowed:
            raise _PushRefusal(decision.reason, reader.rejection(updates))
        return [h11.Data(data=bytes(reader.body))]

    def _connected(self) -> Wire:
        """The server may have closed its end while the user was reading a prompt."""
        if (far := self._far) and far.http.states == {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}:
            with contextlib.suppress(OSError):
                if not far.read() and not far.http.trailing_data[0]:
                    far.http.start_next_cycle()
                    return far
        self._hang_up()
        unused, self._unused = self._unused, None
        connection = unused.dup() if unused and _is_quiet(unused) else self._passage.redial()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._server.tls:
            connection.settimeout(CONNECT_SECONDS)
            try:
                connection = self._server.tls.wrap_socket(connection, server_hostname=self._server.host)
            except ssl.SSLCertVerificationError as error:
                sentence = explanations.unverified(self._server.place, error.verify_message)
                raise ConnectionRefusal(HTTPStatus.BAD_GATEWAY, sentence) from None
            except OSError as error:
                raise unreachable(self._server.place, error) from None
        self._far = Wire(connection, h11.CLIENT)
        return self._far

    def _hang_up(self) -> None:
        if far := self._far:
            self._sent_before += far.written
            self._far = None
            with contextlib.suppress(OSError):  # The first connection has a second descriptor.
                socket.socket.shutdown(far.socket, socket.SHUT_RDWR)
            far.socket.close()

    def _refuse(self, refusal: ConnectionRefusal) -> None:
        if refusal.status is not HTTPStatus.FORBIDDEN:
            self._caller.gatekeeper.remark(refusal.sentence)
        if self._near.http.our_state not in (h11.IDLE, h11.SEND_RESPONSE):
            raise ConnectionAbortedError("the reply has begun")
        if not self._near.http.they_are_waiting_for_100_continue:
            self._drain()
        self._near.socket.settimeout(_DRAIN_SECONDS)
        report = refusal.report if isinstance(refusal, _PushRefusal) else None
        self._near.socket.sendall(_REPORT % (len(report), report) if report else refusal_response(refusal))

    def _drain(self) -> None:
        near, deadline = self._near, time.monotonic() + _DRAIN_SECONDS
        with contextlib.suppress(h11.RemoteProtocolError):
            while near.http.their_state is h11.SEND_BODY and time.monotonic() < deadline:
                if not near.next_event():
                    wait((near, True))

    def _carry_frames(self, far: Wire) -> None:
        frames, passage = Frames(Masker(self._masks)), self._passage
        near = End(self._near.socket, self._near.http.trailing_data[0])
        passage.relay.carry(
            passage.flow, near, End(far.socket, frames.feed(far.http.trailing_data[0]), frames)
        )


def _is_quiet(connection: socket.socket) -> bool:
    connection.setblocking(False)
    try:
        connection.recv(1, socket.MSG_PEEK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
