"""Finding placeholders in a request's headers, and putting in what they stand for. No I/O."""

import base64
import re
from collections.abc import Iterable, Sequence

from ..network.brokering import Header
from .secret import Secret, Swap

_BASIC = re.compile(rb"(basic +)([\w+/]+)=*", re.IGNORECASE)
# They steer the request, or are for a proxy. A secret has no business there.
_NEVER = frozenset({b"host", b"content-length", b"transfer-encoding", b"connection", b"proxy-authorization"})


def _login(value: bytes) -> bytes:
    basic = _BASIC.fullmatch(value)
    try:
        return base64.b64decode(basic[2] + b"==") if basic else b""
    except ValueError:
        return b""


def mentions(header: Header, secret: Secret) -> bool:
    name, value = header
    texts = () if name.lower() in _NEVER else (value, _login(value))
    return any(swap.placeholder in text for text in texts for swap in secret.swaps)


def injected(headers: Iterable[Header], secrets: Sequence[Secret]) -> tuple[list[Header], list[Swap]]:
    """The headers with the real values, and each form that a value took in Basic authentication."""
    made, logins = [], []
    for name, value in headers:
        swaps = [swap for secret in secrets if mentions((name, value), secret) for swap in secret.swaps]
        if swaps and (login := _login(value)) != (real := _swapped(login, swaps)):
            scheme, given = value.split(None, 1)
            value = b"%s %s" % (scheme, base64.b64encode(real))
            logins.append(Swap(given.rstrip(b"="), base64.b64encode(real).rstrip(b"=")))
        elif swaps:
            value = _swapped(value, swaps).strip()
        made.append((name, value))
    return made, logins


def _swapped(text: bytes, swaps: Iterable[Swap]) -> bytes:
    for swap in swaps:
        text = text.replace(swap.placeholder, swap.value)
    return text
