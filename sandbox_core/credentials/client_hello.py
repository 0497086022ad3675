"""What a client's first bytes say of its protocol and of the host that it means. No I/O."""

import re
from dataclasses import dataclass
from typing import Literal

_MAX_BYTES = 64 * 1024
_HANDSHAKE_RECORD = b"\x16\x03"
_SERVER_NAME, _PROTOCOLS = 0, 16
_METHODS = (b"GET ", b"HEAD ", b"POST ", b"PUT ", b"PATCH ", b"DELETE ", b"OPTIONS ")
_HOST = re.compile(rb"\nhost:[ \t]*(\[[^\]\s]*\]|[^\s:]*)", re.IGNORECASE)


@dataclass(frozen=True)
class Opening:
    kind: Literal["tls", "http", "other"]
    name: str = ""
    # What TLS offers to carry.
    protocols: tuple[bytes, ...] = ()


OTHER = Opening("other")


def parse_opening(data: bytes) -> Opening | None:
    """None while more is needed."""
    if len(data) > _MAX_BYTES:
        return OTHER
    if data.startswith(_HANDSHAKE_RECORD):
        return _hello(data)
    if data.startswith(_METHODS):
        if host := _HOST.search(head := data.partition(b"\r\n\r\n")[0]):
            return Opening("http", host[1].strip(b"[]").decode("latin-1")) if head != data else None
        return OTHER if head != data or b"\n\n" in data else None
    return None if any(start.startswith(data) for start in (_HANDSHAKE_RECORD, *_METHODS)) else OTHER


def _hello(data: bytes) -> Opening | None:
    message = b""
    while len(message) < 4 or len(message) < 4 + int.from_bytes(message[1:4]):
        if len(data) < 5 or len(data) < 5 + int.from_bytes(data[3:5]):
            return None
        fragment, data = _field(data[3:], 2)
        message += fragment
    # After the type, length, version and random bytes: the session, the ciphers and the compressions.
    rest = message[38:]
    for size in (1, 2, 1):
        _, rest = _field(rest, size)
    extensions, rest = {}, _field(rest, 2)[0]
    while rest:
        kind = int.from_bytes(rest[:2])
        extensions[kind], rest = _field(rest[2:], 2)
    protocols, rest = [], extensions.get(_PROTOCOLS, b"")[2:]
    while rest:
        protocol, rest = _field(rest, 1)
        protocols.append(protocol)
    name = _field(extensions.get(_SERVER_NAME, b"")[3:], 2)[0]
    return Opening("tls", name.decode("latin-1"), tuple(protocols))


def _field(data: bytes, size: int) -> tuple[bytes, bytes]:
    """A field that starts with its length, and what follows it."""
    end = size + int.from_bytes(data[:size])
    return data[size:end], data[end:]
