"""Taking secrets out of a reply as it streams. No I/O.

A mask is as long as what it replaces, so lengths and offsets in the reply stay true.
"""

import base64
import contextlib
import html
import json
import os
import zlib
from collections.abc import Iterable, Iterator
from urllib.parse import quote_from_bytes, quote_plus

from .secret import Swap

# Anything shorter is in every reply by chance.
SHORTEST_MASKED = 4
_SHORTEST_ENCODED = 10
_PIECE_BYTES = 256 * 1024
_GZIP, _ZLIB, _GZIP_OR_ZLIB = 31, 15, 47
CODINGS = {b"gzip": _GZIP, b"x-gzip": _GZIP, b"deflate": _ZLIB}


def _spellings(text: bytes) -> list[bytes]:
    """As it is, and as a server would quote it in an address, JSON, HTML or base64."""
    in_json = json.dumps(os.fsdecode(text))[1:-1].encode()
    quoted = (quote_from_bytes(text, ""), quote_from_bytes(text), quote_plus(text))
    found = [text, in_json, in_json.replace(b"/", b"\\/"), os.fsencode(html.escape(os.fsdecode(text)))]
    found += map(str.encode, quoted)
    # At each of three offsets, less the characters that it shares with its neighbours.
    for offset in range(3 if len(text) >= _SHORTEST_ENCODED else 0):
        encoded = base64.b64encode(bytes(offset) + text)
        found.append(encoded[(offset * 4 + 2) // 3 : (offset + len(text)) * 4 // 3])
    return found


def masks_for(swaps: Iterable[Swap]) -> dict[bytes, bytes]:
    masks: dict[bytes, bytes] = {}
    for swap in swaps:
        values = [swap.value]
        with contextlib.suppress(ValueError):  # npm's `_auth` is a login in base64.
            _, colon, password = base64.b64decode(swap.value, validate=True).partition(b":")
            values += [password] if colon and password.isascii() and len(password) >= 8 else []
        for value in values if swap.is_secret and len(swap.value) >= SHORTEST_MASKED else ():
            stand_in = _fitted(swap.placeholder, len(value))
            for real, shown in zip(_spellings(value), _spellings(stand_in), strict=True):
                masks.setdefault(real, _fitted(shown, len(real)))
    return masks


def _fitted(text: bytes, length: int) -> bytes:
    return text.ljust(length, b"x")[:length]


class Masker:
    def __init__(self, masks: dict[bytes, bytes]) -> None:
        self._masks = sorted(masks.items(), key=lambda pair: -len(pair[0]))
        self._held = b""

    def whole(self, data: bytes) -> bytes:
        for real, shown in self._masks:
            data = data.replace(real, shown)
        return data

    def feed(self, data: bytes) -> bytes:
        """Only an end that could be the start of a secret waits for more, so a stream does not stall."""
        data = self.whole(self._held + data)
        cut = min((_start_of_part(data, real) for real, _ in self._masks), default=len(data))
        self._held = data[cut:]
        return data[:cut]

    def finish(self) -> bytes:
        held, self._held = self._held, b""
        return held


def _start_of_part(data: bytes, secret: bytes) -> int:
    at = max(0, len(data) - len(secret) + 1)
    while (at := data.find(secret[0], at)) >= 0:
        if secret.startswith(data[at:]):
            return at
        at += 1
    return len(data)


class Body:
    """A reply's body. A compressed one is unpacked, masked and packed again. Raises zlib.error."""

    def __init__(self, masker: Masker, coding: bytes | None) -> None:
        self._masker = masker
        self._unpacker = zlib.decompressobj(_GZIP_OR_ZLIB)
        self._packer = zlib.compressobj(1, wbits=CODINGS[coding]) if coding else None
        self._begun = False

    def feed(self, data: bytes) -> Iterator[bytes]:
        """In pieces of a bounded size, however far the data expands."""
        if self._packer is None:
            yield self._masker.feed(data)
            return
        self._begun, full = True, False
        while data or full:
            if self._unpacker.eof:  # gzip may have several members
                self._unpacker = zlib.decompressobj(_GZIP_OR_ZLIB)
            piece = self._unpacker.decompress(data, _PIECE_BYTES)
            ended = self._unpacker.eof
            data = self._unpacker.unused_data if ended else self._unpacker.unconsumed_tail
            full = len(piece) == _PIECE_BYTES and not ended
            yield self._packer.compress(self._masker.feed(piece)) + self._packer.flush(zlib.Z_SYNC_FLUSH)

    def finish(self) -> bytes:
        if self._packer is None or not self._begun:
            return self._masker.finish()
        if not self._unpacker.eof:
            raise zlib.error("the data is cut short")
        return self._packer.compress(self._masker.finish()) + self._packer.flush()


class Frames:
    """A server's WebSocket frames, as a filter for the relay. Nothing waits beyond a frame's end."""

    finished = False

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._unread = b""
        self._left = 0

    def feed(self, data: bytes) -> bytes:
        data, passed = self._unread + data, []
        while data:
            if not self._left:
                size = data[1] & 0x7F if len(data) > 1 else 0
                end = {126: 4, 127: 10}.get(size, 2)
                if len(data) < end:
                    break
                self._left = int.from_bytes(data[2:end]) if end > 2 else size
                passed.append(data[:end])
                data = data[end:]
            payload, data = data[: self._left], data[self._left :]
            self._left -= len(payload)
            passed += (self._masker.feed(payload), b"" if self._left else self._masker.finish())
        self._unread = data
        return b"".join(passed)
