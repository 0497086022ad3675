"""JSON for a process that has not loaded `json`, and would rather not.

That package imports `re` and `enum`, which together take a fifth of the time of `sandgate run`. So the
few short messages of a command that simply runs are handled here, and all else is left to `json`.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_CONSTANTS = {"null": None, "true": True, "false": False}
_SHORT_ESCAPES = {'"': '"', "\\": "\\", "\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t"}
# Beyond this, loading `json` is quicker than doing without.
_MAX_PLAIN_COMMAS = 100


def dumps(value: object) -> str:
    """Compact and ASCII. Its escapes carry the lone surrogates of a file name's undecodable bytes."""
    return _dumped_by_package(value) if "json" in sys.modules else dump_plain(value)


def loads(data: bytes) -> "Any":
    text = data.decode()
    if "json" not in sys.modules and (message := load_plain(text)) is not None:
        return message
    import json

    return json.loads(text)


def _dumped_by_package(value: object) -> str:
    import json

    return json.dumps(value, separators=(",", ":"))


def dump_plain(value: object) -> str:
    if type(value) is str:
        return _quoted(value)
    if value is None:
        return "null"
    if type(value) in (bool, int) or (type(value) is float and abs(value) < float("inf")):
        return repr(value).lower()
    if type(value) is list:
        return "[" + ",".join(map(dump_plain, value)) + "]"
    if type(value) is dict and all(type(key) is str for key in value):
        return "{" + ",".join(f"{_quoted(key)}:{dump_plain(item)}" for key, item in value.items()) + "}"
    return _dumped_by_package(value)


def _quoted(text: str) -> str:
    if not (text.isascii() and text.isprintable()) or '"' in text or "\\" in text:
        text = text.translate({ord(letter): _escaped(letter) for letter in set(text)})
    return f'"{text}"'


def _escaped(letter: str) -> str:
    if letter in _SHORT_ESCAPES:
        return "\\" + _SHORT_ESCAPES[letter]
    if " " <= letter <= "~":
        return letter
    if (code := ord(letter)) <= 0xFFFF:
        return f"\\u{code:04x}"
    high, low = divmod(code - 0x10000, 0x400)
    return f"\\u{0xD800 + high:04x}\\u{0xDC00 + low:04x}"


def load_plain(text: str) -> "dict[str, Any] | None":
    """A compact object with no fraction and no escape in it. None for all else."""
    if text.count(",") > _MAX_PLAIN_COMMAS or "\\" in text:
        return None
    try:
        message, _ = _value(text)
    except (ValueError, TypeError, RecursionError):
        return None
    # The reader takes the punctuation on trust, so this is what shows that it read right.
    return message if type(message) is dict and dump_plain(message) == text else None


def _value(text: str) -> "tuple[Any, str]":
    """The value that `text` starts with, and what follows it."""
    if text.startswith('"'):
        _, string, rest = text.split('"', 2)
        return string, rest
    if text.startswith(("{", "[")):
        parts, rest = [], text[1:]
        while not rest.startswith(("}", "]")):
            part, rest = _value(rest.lstrip(":,"))
            parts.append(part)
        return parts if text[0] == "[" else dict(zip(parts[::2], parts[1::2], strict=True)), rest[1:]
    word = text.partition(",")[0].partition("}")[0].partition("]")[0]
    return _CONSTANTS[word] if word in _CONSTANTS else int(word), text[len(word) :]
