"""HTTP proxy messages, with no I/O. The parsers have the same shape as those in `socks`.

A plain request gets a connection to itself. Its head is rebuilt and its body reframed, and whatever
follows is dropped, so no byte can become a second request that nobody judged.
"""

import binascii
import re
from collections.abc import Iterable
from dataclasses import dataclass
from http import HTTPStatus

import h11

from ...errors import UsageError
from ...policy.network_hosts import DEFAULT_PORTS, endpoint, split_endpoint
from ..brokering import Header
from ..explanations import ConnectionRefusal, malformed

MAX_HEAD_BYTES = 64 * 1024
TUNNEL_OPEN = b"HTTP/1.1 200 Connection established\r\n\r\n"

_END_OF_HEAD = re.compile(rb"\n\r?\n")
_URL = re.compile(rb"(https?)://(?:[^/?#\\@]*@)?([^/?#\\@]+)([/?][^#]*)?(?:#.*)?", re.IGNORECASE)
_CONNECT = re.compile(rb"CONNECT (\S+) HTTP/1\.[01]\r?\n")
_BASIC = re.compile(rb"\nproxy-authorization:[ \t]*basic +(\S*)", re.IGNORECASE)
_STATUS = re.compile(rb"HTTP/1\.[01] (\d{3})\b")
_UNPRINTABLE = re.compile(r"[^ -~]")
_HOP_BY_HOP = frozenset(
    {b"connection", b"keep-alive", b"proxy-authorization", b"proxy-connection", b"te", b"upgrade"}
)
# Without these, a body would be read as the next message.
_FRAMING = frozenset({b"content-length", b"transfer-encoding"})
# One header, with the lines that continue it.
_FIELD = re.compile(rb"(?m)^[^\n]*\n(?:[ \t][^\n]*\n)*")


@dataclass(frozen=True)
class TunnelRequest:
    host: str
    port: int
    # The password of Proxy-Authorization.
    secret: bytes | None


@dataclass(frozen=True)
class HttpRequest:
    host: str
    port: int
    secret: bytes | None
    scheme: str
    path: bytes
    message: h11.Request
    # It has read the head, and goes on to frame the body.
    reader: h11.Connection


def split_head(data: bytes) -> tuple[bytes, bytes] | None:
    if end := _END_OF_HEAD.search(data, 0, MAX_HEAD_BYTES):
        return data[: end.end()], data[end.end() :]
    if len(data) >= MAX_HEAD_BYTES:
        sentence = f"The headers are longer than {MAX_HEAD_BYTES // 1024} KiB."
        raise ConnectionRefusal(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, sentence)
    return None


def parse_request(data: bytes) -> tuple[TunnelRequest | HttpRequest, bytes] | None:
    if data and not data[:1].isalpha():
        raise malformed("This proxy speaks HTTP and SOCKS5, and that is neither.")
    if (split := split_head(data)) is None:
        return None
    head, rest = split
    # None of a tunnel's head is passed on, so it needs no strict and slow parser.
    if connect := _CONNECT.match(head):
        return TunnelRequest(*_host_and_port(connect[1], None), _password(head)), rest
    return _parse_plain(head), rest


def _parse_plain(head: bytes) -> HttpRequest:
    reader = h11.Connection(h11.SERVER, MAX_HEAD_BYTES)
    reader.receive_data(head)
    try:
        message = reader.next_event()
    except h11.RemoteProtocolError:
        # h11's own message quotes the request, which may hold a credential.
        message = h11.NEED_DATA
    if not isinstance(message, h11.Request):
        raise malformed("That is not a valid HTTP request.")
    headers = dict(message.headers)
    if b"content-length" in headers and b"transfer-encoding" in headers:
        raise malformed("A request cannot have both Content-Length and Transfer-Encoding.")
    if message.target.lower().startswith((b"ftp://", b"ftps://")):
        raise malformed("This proxy does not fetch FTP addresses. Use a tunnel, as with curl --proxytunnel.")
    if message.method == b"CONNECT" or not (url := _URL.fullmatch(message.target)):
        raise malformed("This is a proxy: send a whole http:// URL, or CONNECT host:port.")
    scheme, path = url[1].decode().lower(), b"/" + (url[3] or b"").removeprefix(b"/")
    host, port = _host_and_port(url[2], DEFAULT_PORTS[scheme])
    return HttpRequest(host, port, _password(head), scheme, path, message, reader)


def _host_and_port(authority: bytes, default_port: int | None) -> tuple[str, int]:
    try:
        return split_endpoint(authority.decode(errors="replace"), default_port)
    except UsageError as error:
        raise malformed(error.message) from None


def _password(head: bytes) -> bytes | None:
    if not (basic := _BASIC.search(head)):
        return None
    try:
        return binascii.a2b_base64(basic[1]).partition(b":")[2]
    except binascii.Error:
        return b""


def forwarded_head(
    request: HttpRequest, proxy_headers: bytes | None = None, fields: list[Header] | None = None
) -> bytes:
    """The head for the origin server or, given `proxy_headers`, for the user's own proxy."""
    # Host comes from the URL that was judged, or a shared server could be asked for another site.
    authority = (
        endpoint(request.host, request.port).removesuffix(f":{DEFAULT_PORTS[request.scheme]}").encode()
    )
    target = request.path if proxy_headers is None else b"http://" + authority + request.path
    version = b"1.0" if request.message.http_version == b"1.0" else b"1.1"
    lines = [b"%s %s HTTP/%s\r\nHost: %s\r\n" % (request.message.method, target, version, authority)]
    fields = request.message.headers.raw_items() if fields is None else fields
    lines += _end_to_end(b"%s: %s\r\n" % field for field in fields if field[0].lower() != b"host")
    return b"".join((*lines, proxy_headers or b"", b"Connection: close\r\n\r\n"))


def _end_to_end(fields: Iterable[bytes]) -> list[bytes]:
    """Without the headers that are for one hop: the usual ones, and those that `Connection` names."""
    named = [(field.partition(b":")[0].lower(), field) for field in fields]
    lists = (field.partition(b":")[2] for name, field in named if name == b"connection")
    dropped = _HOP_BY_HOP | {word.strip().lower() for words in lists for word in words.split(b",")} - _FRAMING
    return [field for name, field in named if name not in dropped]


class RequestBody:
    """Passes on the body of one request, and nothing after it."""

    finished = False

    def __init__(self, request: HttpRequest) -> None:
        self._reader = request.reader
        self._chunked = b"transfer-encoding" in dict(request.message.headers)
        self._ended = False

    def feed(self, data: bytes) -> bytes:
        if self._ended:
            return b""
        if data:
            self._reader.receive_data(data)
        pieces = []
        try:
            while isinstance(event := self._reader.next_event(), h11.Data):
                body = bytes(event.data)
                pieces.append(b"%x\r\n%s\r\n" % (len(body), body) if self._chunked else body)
        except h11.RemoteProtocolError:
            raise malformed("The request's body is not validly chunked.") from None
        self._ended = event is not h11.NEED_DATA
        return b"".join(pieces) + (b"0\r\n\r\n" if self._ended and self._chunked else b"")


class ResponseHead:
    """Tells the client that the connection ends with this response, whatever the server says."""

    def __init__(self) -> None:
        self.finished = False
        self._unread = b""

    def feed(self, data: bytes) -> bytes:
        self._unread += data
        passed = b""
        while split := split_head(self._unread):
            head, self._unread = split
            if not 100 <= status_of(head) < 200:
                self.finished = True
                status, *fields, _ = _FIELD.findall(head)
                kept = _end_to_end(fields)
                return b"".join((passed, status, *kept, b"Connection: close\r\n\r\n", self._unread))
            passed += head
        return passed


def status_of(head: bytes) -> int:
    """0 if this is not an HTTP response."""
    status = _STATUS.match(head)
    return int(status[1]) if status else 0


def refusal_response(refusal: ConnectionRefusal) -> bytes:
    body = f"Sandgate: {refusal.sentence}\n".encode(errors="replace")
    # After a failed CONNECT, most clients show the status line and drop the body.
    phrase = _UNPRINTABLE.sub("?", f"Sandgate: {refusal.sentence}")[:400]
    lines = [
        f"HTTP/1.1 {refusal.status.value} {phrase}",
        "Content-Type: text/plain; charset=utf-8",
        f"Content-Length: {len(body)}",
        "Connection: close",
    ]
    if refusal.status is HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
        lines.append('Proxy-Authenticate: Basic realm="Sandgate"')
    return "\r\n".join((*lines, "", "")).encode() + body
