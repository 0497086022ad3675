"""Whether a connection to a credential's host is one that the proxy can read, and ending its TLS."""

import contextlib
import select
import socket
import ssl
import threading
import time
from typing import Protocol

from ..errors import UsageError
from ..network.brokering import Passage
from ..network.transport.dialing import CONNECT_SECONDS
from ..policy.network_hosts import is_loopback, normal_host
from . import explanations
from .certificates import client_context
from .client_hello import OTHER, Opening, parse_opening
from .conversation import Conversation, Server
from .secret import Secret, covers
from .vault import Vault

# Mail, directories, DNS, FTP and chat. Their clients seldom say in TLS what they speak.
_NOT_HTTPS = frozenset({465, 563, 636, 853, 990, 993, 995, 5223, 6697, 8883})
_NO_PROTOCOL_ALERT = bytes([21, 3, 3, 0, 2, 2, 120])
_REST_OF_OPENING_SECONDS = 2
_PEEK_BYTES = 128 * 1024


class Holder(Protocol):
    vault: Vault

    def secrets_for(self, host: str, port: int, program: str | None) -> list[Secret]: ...

    def trusted_places(self, private: bool) -> list[str]: ...

    def in_doubt(self) -> contextlib.AbstractContextManager[threading.Event]: ...


def intercept(holder: Holder, passage: Passage) -> bool:
    """Serve the connection; or return False, having taken nothing from it."""
    opening = Opening("http") if passage.scheme else _opening(passage)
    host, program, caller = _host(passage, opening), passage.program, passage.caller
    secrets = holder.secrets_for(host, passage.port, program)
    if opening.kind == "other" or not secrets:
        return False
    secured = opening.kind == "tls" or passage.scheme == "https"
    tls = client_context(holder.trusted_places(caller.private)) if secured else None
    unsafe = None if secured else explanations.against_plain_http(host, caller.private)
    server = Server(host, passage.port, tls, unsafe)
    if isinstance(passage.server, ssl.SSLSocket):
        caller.gatekeeper.remark(explanations.behind_tls_proxy(server.place))
        return False

    def converse(client: socket.socket, requested: threading.Event) -> None:
        talk = Conversation(passage, client, server, lambda: holder.secrets_for(host, passage.port, program))
        talk.run(passage.first, requested)

    if opening.kind == "http":
        converse(passage.client, threading.Event())
        return True

    configured = any(secret.is_configured for secret in secrets)
    if opening.protocols and not any(name.startswith(b"http/1.") for name in opening.protocols):
        if b"h2" in opening.protocols:
            caller.gatekeeper.remark(explanations.http2(server.place))
            if configured:
                passage.client.recv(_PEEK_BYTES)
                passage.client.sendall(_NO_PROTOCOL_ALERT)
                return True
        return False
    distrusting = holder.vault.distrusting
    if (not opening.protocols and passage.port in _NOT_HTTPS) or (
        not configured and not distrusting.isdisjoint({(program, host), (program, "*")})
    ):
        return False

    def blame() -> None:
        caller.gatekeeper.remark(explanations.distrusted(program, server.place, secrets))

    pattern = next(it.pattern for secret in secrets for it in secret.hosts if covers(it, host, passage.port))
    passage.client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    context = holder.vault.certificates.server_context(host, pattern)
    with (
        holder.in_doubt() as trusted,
        context.wrap_socket(passage.client.dup(), server_side=True, do_handshake_on_connect=False) as client,
    ):
        try:
            client.settimeout(CONNECT_SECONDS)
            client.do_handshake()
        except OSError as error:
            # A client that is merely stopped, or gives up a spare connection, sends no alert.
            rejected = "ALERT" in str(error) or "BAD_RECORD_MAC" in str(error)
            if rejected and not all(secret.is_for_git for secret in secrets):
                distrusting.add((program, host))
            blame()
        else:
            # A client checks its pins once the handshake is over.
            converse(client, trusted)
            if not trusted.is_set():
                blame()
    return True


def _host(passage: Passage, opening: Opening) -> str:
    """A client that connects to loopback by itself names its host only in what it sends."""
    with contextlib.suppress(UsageError):
        if not passage.named and opening.name and is_loopback(name := normal_host(opening.name)):
            return name if name.endswith("localhost") else passage.host
    return passage.host


def _opening(passage: Passage) -> Opening:
    """Look at the client's first message, and leave it there. In some protocols the server speaks first."""
    poller = select.poll()
    for end in (passage.client, passage.server):
        poller.register(end, select.POLLIN)
    while not passage.first and not (ready := dict(poller.poll(500))):
        if passage.flow.abandoned():
            return OTHER
    if not passage.first and passage.client.fileno() not in ready:
        return OTHER
    passage.client.setblocking(False)
    deadline = time.monotonic() + _REST_OF_OPENING_SECONDS
    while time.monotonic() < deadline:
        data = passage.first
        with contextlib.suppress(BlockingIOError):
            if not (data := data + passage.client.recv(_PEEK_BYTES, socket.MSG_PEEK)):
                break
        if opening := parse_opening(data):
            # `ssl` reads from the socket alone, so it cannot be given what was sent ahead of the tunnel.
            return OTHER if opening.kind == "tls" and passage.first else opening
        time.sleep(0.005)
    return OTHER
