"""Hosts, and the entries that name them.

Every spelling of a host is reduced to one before it is compared, shown, looked up or dialled, so
that `0x7f.1`, `EXAMPLE.com.` or a full-width name cannot mean one thing here and another there.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, IPv6Network

from ..errors import UsageError
from .types import Action, Request

LOCALHOST = "localhost"
LOOPBACK_ADDRESSES = ("127.0.0.1", "::1")
DEFAULT_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443, "ssh": 22, "git": 9418, "ftp": 21}

_MAX_NAME_LENGTH = 253
_MAX_TEXT_LENGTH = 1024
_NAME = re.compile(r"(?:[a-z0-9_][a-z0-9_-]{0,62}\.)*[a-z0-9_][a-z0-9_-]{0,62}")
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
_PORT = re.compile(r"[0-9]{1,5}")
_URL = re.compile(r"([a-zA-Z][a-zA-Z0-9+.-]*)://(?:[^/?#\\]*@)?([^/?#\\]*)")
_NAT64 = IPv6Network("64:ff9b::/96")
_ENTRY_FORMS = "Write example.com, *.example.com, example.com:443, an IP address, or *."


# One connection is decided on several times over.
@lru_cache(maxsize=1024)
def normal_host(text: str) -> str:
    """A name in lower-case ASCII with no trailing dot, or an IP address in its usual form."""
    try:
        if len(text) > _MAX_TEXT_LENGTH:
            raise ValueError(text)
        if ":" in text:
            return _normal_ipv6(text)
        name = (text.lower() if text.isascii() else _punycode(text)).removesuffix(".")
        if len(name) > _MAX_NAME_LENGTH or not _NAME.fullmatch(name):
            raise ValueError(text)
        return _normal_ipv4(name) if _NUMBER.fullmatch(name, name.rfind(".") + 1) else name
    except ValueError:
        raise UsageError(f"{text[:80]!r} is not a host name or an IP address.") from None


def _punycode(name: str) -> str:
    # Python's own codec follows IDNA 2003, which turns faß.de into another domain than browsers reach.
    import idna

    labels = idna.uts46_remap(name, std3_rules=False).split(".")
    return ".".join(label if label.isascii() else idna.alabel(label).decode() for label in labels)


def _normal_ipv4(text: str) -> str:
    """Read one to four decimal, octal or hexadecimal parts, as the C library does."""
    if not all(_NUMBER.fullmatch(part) for part in text.split(".")):
        raise ValueError(text)
    *leading, last = (
        int(part, 16 if part.startswith("0x") else 8 if part.startswith("0") else 10)
        for part in text.split(".")
    )
    if len(leading) > 3 or last >= 256 ** (4 - len(leading)):
        raise ValueError(text)
    octets = bytes(leading) + last.to_bytes(4 - len(leading))
    # Connecting to the unspecified address reaches loopback.
    return ".".join(map(str, octets)) if any(octets) else LOOPBACK_ADDRESSES[0]


def _normal_ipv6(text: str) -> str:
    address = IPv6Address(text.partition("%")[0])
    if address.ipv4_mapped is not None:
        return _normal_ipv4(str(address.ipv4_mapped))
    return LOOPBACK_ADDRESSES[1] if address.is_unspecified else str(address)


def is_address(host: str) -> bool:
    """For a normal host, as with the two functions below."""
    return ":" in host or host[host.rfind(".") + 1 :].isdigit()


def is_loopback(host: str) -> bool:
    if host in (LOCALHOST, "::1") or host.endswith(".localhost"):
        return True
    return host.startswith("127.") and is_address(host)


@lru_cache(maxsize=1024)
def is_private(host: str) -> bool:
    """Whether this is loopback, or any other address that is not on the public internet."""
    if not is_address(host):
        return is_loopback(host)
    address: IPv4Address | IPv6Address = IPv6Address(host) if ":" in host else IPv4Address(host)
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            address = IPv4Address(address.packed[-4:])
        elif address.sixtofour is not None:
            address = address.sixtofour
        elif address.is_site_local:
            return True
    return not address.is_global or address.is_multicast or address.is_reserved


def endpoint(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _split_port(text: str) -> tuple[str, int | None]:
    if text.startswith("["):
        host, bracket, rest = text[1:].partition("]")
        if not bracket or ":" not in host or rest[:1] not in ("", ":"):
            raise UsageError(f"{text[:80]!r} is not an IPv6 address such as [::1]:80.")
        port = rest[1:] if rest else None
    elif text.count(":") == 1:
        host, port = text.split(":")
    else:
        host, port = text, None
    if port is None:
        return host, None
    if not _PORT.fullmatch(port) or not 0 < int(port) < 65536:
        raise UsageError(f"The port in {text[:80]!r} must be a number from 1 to 65535.")
    return host, int(port)


def split_endpoint(text: str, default_port: int | None = None) -> tuple[str, int]:
    """The normal host and the port of `host:port`."""
    host, port = _split_port(text)
    port = port or default_port
    if port is None:
        raise UsageError(f"{text[:80]!r} needs a port, as in example.com:443.")
    return normal_host(host), port


def is_socket_path(text: str) -> bool:
    """Whether a target or a rule names a unix socket. Abstract names start with `@`."""
    return text.startswith(("/", "~", "./", "../", "@", "$HOME", "${HOME}"))


def connect_request(text: str) -> Request:
    """The request for a host, `host:port`, a URL or a socket's absolute path. A bare host means port 443."""
    if text.startswith(("/", "@")):
        return Request(Action.CONNECT, text)
    port = DEFAULT_PORTS["https"]
    if url := _URL.match(text):
        text, port = url[2], DEFAULT_PORTS.get(url[1].lower(), port)
    return Request(Action.CONNECT, endpoint(*split_endpoint(text, port)))


def patterns_covering(host: str) -> list[str]:
    """Every `HostEntry.pattern` that matches a normal host, most specific first."""
    found = [host]
    if host == LOCALHOST:
        found += LOOPBACK_ADDRESSES
    elif not is_address(host):
        dot = 0
        while (dot := host.find(".", dot + 1)) > 0:
            found.append("*" + host[dot:])
    if host != LOCALHOST and is_loopback(host):
        found.append(LOCALHOST)
    found.append("*")
    return found


@dataclass(frozen=True, slots=True)
class HostEntry:
    """`pattern` is a normal host, `*.` and a normal name, or `*`. With no port, it covers them all."""

    pattern: str
    port: int | None = None

    def __str__(self) -> str:
        return self.pattern if self.port is None else endpoint(self.pattern, self.port)

    def covers(self, host: str, port: int) -> bool:
        return self.port in (None, port) and self.pattern in patterns_covering(host)


def parse_host_entry(text: str) -> HostEntry:
    """Read an entry of `allowedDomains` or `deniedDomains`."""
    if url := _URL.match(text):
        raise UsageError(f"A network rule names a host, not a URL. Write {url[2][:80]!r}.")
    if "/" in text:
        raise UsageError(
            f"A network rule cannot have a path or a range, as {text[:80]!r} does. {_ENTRY_FORMS}"
        )
    host, port = _split_port(text.strip())
    if host == "*":
        return HostEntry(host, port)
    wild = host.startswith("*.")
    try:
        name = normal_host(host[2:] if wild else host)
    except UsageError:
        name = ""
    if not name or (wild and is_address(name)):
        raise UsageError(f"{text[:80]!r} is not a network rule. {_ENTRY_FORMS}")
    return HostEntry("*." + name if wild else name, port)
