"""One request and its reply, streamed both ways at once, with the reply masked."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from http import HTTPStatus

import h11

from ..network.brokering import Header
from ..network.explanations import ConnectionRefusal
from .masking import CODINGS, Body, Masker
from .wire import Wire, wait

_FOR_A_PROXY = (b"proxy-authorization", b"proxy-connection")


def maskable(headers: Iterable[Header]) -> list[Header]:
    """A request's headers, asking for nothing in which a secret could not be seen."""
    named = [(name.lower(), name, value) for name, value in headers]
    ranged = any(key == b"range" for key, _, _ in named)
    kept = []
    for key, name, value in named:
        if key == b"accept-encoding":
            known = (it.strip() for it in value.split(b",") if it.split(b";")[0].strip().lower() in CODINGS)
            kept.append((name, b"identity" if ranged else b", ".join(known) or b"identity"))
        elif key not in (*_FOR_A_PROXY, b"sec-websocket-extensions", b"http2-settings", b"te") and (
            key != b"upgrade" or value.lower() == b"websocket"
        ):
            kept.append((name, value))
    return kept


class Exchange:
    """The request's head is queued on `far` already. `check` raises once the connection has to end."""

    def __init__(self, near: Wire, far: Wire, masker: Masker, check: Callable[[], None]) -> None:
        self._near, self._far, self._masker, self._check = near, far, masker, check
        self._body: Body | None = None
        self._uploading = near.http.their_state is h11.SEND_BODY
        self._downloading = True

    def run(self) -> None:
        near, far = self._near, self._far
        try:
            while self._downloading or near.busy:
                self._check()
                if not any([self._upload(), self._download(), near.flush()]):
                    reading = not far.busy if self._uploading else self._watches_client()
                    wait((near, reading and not near.ended), (far, self._downloading and not near.busy))
        except zlib.error:
            raise ConnectionAbortedError("the reply is not validly compressed") from None

    def _watches_client(self) -> bool:
        """Reading on is how a client's leaving is noticed. A next request just waits in the buffer."""
        return self._downloading and not self._near.http.trailing_data[0]

    def _upload(self) -> bool:
        near, far = self._near, self._far
        try:
            moved = far.flush()
        except OSError:
            # Its reply may say why it stopped reading.
            far.discard()
            far.http.send_failed()
            self._uploading = False
            return True
        # After sending, so that the request's end is known before a quick reply could seem an early one.
        if self._uploading and not far.busy and (event := near.next_event()):
            self._uploading = isinstance(event, h11.Data)
            far.queue([event])
            return True
        if not self._uploading and self._watches_client() and near.read() and near.ended:
            raise ConnectionAbortedError("the client went away")
        return moved

    def _download(self) -> bool:
        if not self._downloading or self._near.busy or not (event := self._far.next_event()):
            return False
        if isinstance(event, h11.InformationalResponse):
            self._downloading = event.status_code != HTTPStatus.SWITCHING_PROTOCOLS
            headers, reason = self._masked(event.headers.raw_items()), self._masker.whole(event.reason)
            head = h11.InformationalResponse(status_code=event.status_code, headers=headers, reason=reason)
            if self._near.http.their_http_version != b"1.0":
                self._near.queue([head])
        elif isinstance(event, h11.Response):
            self._near.queue([self._head(event)])
        elif isinstance(event, h11.Data) and self._body:
            self._near.queue(_data(self._body.feed(bytes(event.data))))
        elif isinstance(event, h11.EndOfMessage) and self._body:
            self._downloading = False
            trailers = self._masked(event.headers.raw_items())
            self._near.queue([*_data([self._body.finish()]), h11.EndOfMessage(headers=trailers)])
        else:
            raise ConnectionAbortedError("the server went away")
        return True

    def _head(self, reply: h11.Response) -> h11.Response:
        listed = b",".join(value for name, value in reply.headers if name == b"content-encoding")
        codings = [
            it for it in listed.lower().replace(b",", b" ").split() if it not in (b"identity", b"none")
        ]
        if len(codings) > 1 or not CODINGS.keys() >= set(codings):
            raise ConnectionRefusal(
                HTTPStatus.BAD_GATEWAY,
                "The reply was withheld: it has an encoding other than gzip or deflate, "
                "in which a credential could not be masked.",
            )
        self._body = Body(self._masker, codings[0] if codings else None)
        # Another service for the host would lead past the proxy.
        dropped = (b"alt-svc", b"content-length") if codings else (b"alt-svc",)
        headers = self._masked(it for it in reply.headers.raw_items() if it[0].lower() not in dropped)
        if self._uploading or reply.http_version == b"1.0":
            headers.append((b"Connection", b"close"))
        reason = self._masker.whole(reply.reason)
        return h11.Response(status_code=reply.status_code, headers=headers, reason=reason)

    def _masked(self, headers: Iterable[Header]) -> list[Header]:
        return [(self._masker.whole(name), self._masker.whole(value)) for name, value in headers]


def _data(pieces: Iterable[bytes]) -> Iterator[h11.Data]:
    return (h11.Data(data=piece) for piece in pieces if piece)
