"""SOCKS5 messages (RFC 1928 and RFC 1929), with no I/O.

Each parser takes all that has arrived. It returns the message and the bytes after it, returns None
if the message is not whole yet, or raises `ConnectionRefusal`.
"""

from http import HTTPStatus
from ipaddress import ip_address

from ...errors import UsageError
from ...policy.network_hosts import is_address, normal_host
from ..explanations import ConnectionRefusal, NothingListens, malformed

VERSION = 5
NO_LOGIN, PASSWORD, NO_METHOD = 0, 2, 0xFF
LOGIN_ACCEPTED, LOGIN_REJECTED = b"\x01\x00", b"\x01\x01"

_LOGIN_VERSION = 1
_CONNECT = 1
_IPV4, _NAME, _IPV6 = 1, 3, 4
_ADDRESS_LENGTHS = {_IPV4: 4, _IPV6: 16}
_SUCCEEDED, _FAILED, _CONNECTION_REFUSED = 0, 1, 5
_CODES = {
    HTTPStatus.FORBIDDEN: 2,
    HTTPStatus.BAD_GATEWAY: 4,
    HTTPStatus.GATEWAY_TIMEOUT: 6,
    HTTPStatus.NOT_IMPLEMENTED: 7,
}


def _counted(data: bytes) -> tuple[bytes, bytes] | None:
    """A field that starts with its length."""
    if not data or len(data) <= data[0]:
        return None
    return data[1 : 1 + data[0]], data[1 + data[0] :]


def _require_version(data: bytes, version: int) -> None:
    if data and data[0] != version:
        raise malformed("That is not a SOCKS5 message.")


def parse_greeting(data: bytes) -> tuple[bytes, bytes] | None:
    """The login methods on offer."""
    _require_version(data, VERSION)
    return _counted(data[1:])


def parse_login(data: bytes) -> tuple[bytes, bytes] | None:
    """The password."""
    _require_version(data, _LOGIN_VERSION)
    user = _counted(data[1:])
    return user and _counted(user[1])


def _parse_addressed(data: bytes) -> tuple[tuple[bytes, int], bytes] | None:
    """The address and port that end both a request and a reply."""
    _require_version(data, VERSION)
    if len(data) < 4:
        return None
    if data[3] == _NAME:
        address, rest = _counted(data[4:]) or (b"", b"")
    elif length := _ADDRESS_LENGTHS.get(data[3]):
        address, rest = data[4 : 4 + length], data[4 + length :]
    else:
        raise malformed("The SOCKS5 address is of an unknown type.")
    return None if len(rest) < 2 else ((address, int.from_bytes(rest[:2])), rest[2:])


def parse_request(data: bytes) -> tuple[tuple[str, int], bytes] | None:
    """The normal host and the port to connect to."""
    if (parsed := _parse_addressed(data)) is None:
        return None
    (address, port), rest = parsed
    if data[1] != _CONNECT:
        raise ConnectionRefusal(HTTPStatus.NOT_IMPLEMENTED, "The proxy carries outgoing TCP only.")
    if port == 0:
        raise malformed("Port 0 cannot be connected to.")
    text = address.decode(errors="replace") if data[3] == _NAME else str(ip_address(address))
    try:
        return (normal_host(text), port), rest
    except UsageError as error:
        raise malformed(error.message) from None


def parse_reply(data: bytes) -> tuple[int, bytes] | None:
    """The status code, which is 0 for success."""
    parsed = _parse_addressed(data)
    return parsed and (data[1], parsed[1])


def parse_status(data: bytes) -> tuple[int, bytes] | None:
    """A server's two-byte answer to a greeting or a login."""
    return None if len(data) < 2 else (data[1], data[2:])


def greeting(method: int) -> bytes:
    return bytes([VERSION, 1, method])


def choice(method: int) -> bytes:
    return bytes([VERSION, method])


def login(user: bytes, password: bytes) -> bytes:
    return bytes([_LOGIN_VERSION, len(user), *user, len(password), *password])


def request(host: str, port: int) -> bytes:
    if is_address(host):
        address = bytes([_IPV6 if ":" in host else _IPV4, *ip_address(host).packed])
    else:
        address = bytes([_NAME, len(host), *host.encode()])
    return bytes([VERSION, _CONNECT, 0]) + address + port.to_bytes(2)


def reply(refusal: ConnectionRefusal | None = None) -> bytes:
    if refusal is None:
        code = _SUCCEEDED
    else:
        code = (
            _CONNECTION_REFUSED
            if isinstance(refusal, NothingListens)
            else _CODES.get(refusal.status, _FAILED)
        )
    return bytes([VERSION, code, 0, _IPV4]) + bytes(6)
