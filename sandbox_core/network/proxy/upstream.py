"""The user's own proxy, named by the variables that their command would have seen."""

import binascii
import contextlib
import socket
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from ipaddress import ip_address, ip_network
from urllib.parse import unquote_to_bytes, urlsplit

from ...errors import UsageError
from ...policy.network_hosts import endpoint, is_address, is_loopback, normal_host, parse_host_entry
from ..explanations import ConnectionRefusal
from ..transport.dialing import CONNECT_SECONDS
from . import socks
from .handshake import Handshake
from .http_messages import split_head, status_of

_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080, "socks": 1080}
_MAX_LOGIN_BYTES = 255


@dataclass(frozen=True, repr=False)
class Upstream:
    variable: str
    scheme: str
    host: str
    port: int
    login: tuple[bytes, bytes] | None

    def __str__(self) -> str:
        return f"the proxy at {endpoint(self.host, self.port)} ({self.variable})"

    @property
    def speaks_http(self) -> bool:
        return self.scheme in ("http", "https")

    @property
    def headers(self) -> bytes:
        if self.login is None:
            return b""
        return b"Proxy-Authorization: Basic %s\r\n" % binascii.b2a_base64(
            b":".join(self.login), newline=False
        )

    def open_tunnel(self, connection: socket.socket, host: str, port: int) -> bytes:
        """Ask for a tunnel, and return whatever the far side has already sent through it."""
        handshake = Handshake(connection, CONNECT_SECONDS)
        target = endpoint(host, port)
        if self.speaks_http:
            handshake.write(
                f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n".encode() + self.headers + b"\r\n"
            )
            status = status_of(handshake.read(split_head))
            problem = None if 200 <= status < 300 else f"HTTP status {status}"
        else:
            problem = self._ask_socks(handshake, host, port)
        if problem:
            raise ConnectionRefusal(
                HTTPStatus.BAD_GATEWAY, f"Could not reach {target}: {self} gave {problem}."
            )
        return handshake.unread

    def _ask_socks(self, handshake: Handshake, host: str, port: int) -> str | None:
        method = socks.PASSWORD if self.login else socks.NO_LOGIN
        handshake.write(socks.greeting(method))
        chosen = handshake.read(socks.parse_status)
        if self.login and chosen == socks.PASSWORD:
            handshake.write(socks.login(*self.login))
            if handshake.read(socks.parse_status):
                return "a rejection of the login"
        elif chosen != socks.NO_LOGIN:
            return "no login method that fits"
        handshake.write(socks.request(host, port))
        code = handshake.read(socks.parse_reply)
        return f"SOCKS5 error {code}" if code else None


def upstream_for(env: Mapping[str, str], host: str, port: int, *, plain_http: bool) -> Upstream | None:
    # Some clients tunnel everything, so port 80 counts as plain HTTP.
    scheme = "http" if plain_http or port == 80 else "https"
    for name in (f"{scheme}_proxy", f"{scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY"):
        if url := env.get(name, "").strip():
            exempt = is_loopback(host) or _is_exempt(
                env.get("no_proxy") or env.get("NO_PROXY", ""), host, port
            )
            return None if exempt else _parse(name, url)
    return None


def _parse(variable: str, url: str) -> Upstream:
    with contextlib.suppress(ValueError, UsageError):
        parts = urlsplit(url if "://" in url else f"http://{url}")
        login = (unquote_to_bytes(parts.username or ""), unquote_to_bytes(parts.password or ""))
        fits = parts.scheme.startswith("http") or max(map(len, login)) <= _MAX_LOGIN_BYTES
        if parts.scheme in _PORTS and fits:
            host, port = normal_host(parts.hostname or ""), parts.port or _PORTS[parts.scheme]
            return Upstream(variable, parts.scheme, host, port, login if any(login) else None)
    # Going direct instead would send traffic where the user said it must not go.
    sentence = f"{variable} outside the sandbox must be an http://, https:// or socks5:// address."
    raise ConnectionRefusal(HTTPStatus.BAD_GATEWAY, sentence)


def _is_exempt(no_proxy: str, host: str, port: int) -> bool:
    """Read NO_PROXY as curl does: a name covers its subdomains, and a range covers addresses."""
    for text in no_proxy.replace(",", " ").split():
        with contextlib.suppress(ValueError, UsageError):
            if "/" in text:
                if is_address(host) and ip_address(host) in ip_network(text, strict=False):
                    return True
                continue
            entry = parse_host_entry(text.removeprefix("*.").removeprefix("."))
            if entry.port in (None, port) and (
                entry.pattern in ("*", host) or host.endswith("." + entry.pattern)
            ):
                return True
    return False
