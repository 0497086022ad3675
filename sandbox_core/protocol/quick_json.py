"""JSON through the standard library's own C code, without importing `json`.

That package imports `re` and `enum`, which together take a fifth of the time of `sandgate run`.
"""

import _json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Settings:
    """What the scanner reads from a `json.JSONDecoder`."""

    strict = True
    object_hook = object_pairs_hook = None
    parse_float = parse_constant = float
    parse_int = int


def _refuse(value: object) -> None:
    raise TypeError(f"{type(value).__name__} is not JSON")


def dumps(value: object) -> str:
    """Compact and ASCII. Its escapes carry the lone surrogates of a file name's undecodable bytes."""
    escape = _json.encode_basestring_ascii
    return "".join(_json.make_encoder({}, _refuse, escape, None, ":", ",", False, False, True)(value, 0))


def loads(data: bytes) -> "Any":
    text = data.decode()
    try:
        value, end = _json.make_scanner(_Settings())(text, 0)  # type: ignore[arg-type]
        if end == len(text):
            return value
    except (StopIteration, ValueError, SystemError):
        pass
    # Padding and mistakes are rare, and the scanner cannot word an error without its package.
    import json

    return json.loads(text)
