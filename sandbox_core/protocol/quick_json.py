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
_MAX_PLAIN_LENGTH = 4096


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
    """A compact object of objects, whole numbers, constants and text with no escape. None for all else."""
    if len(text) > _MAX_PLAIN_LENGTH or "\\" in text:
        return None
    try:
        message, _ = _object(text)
    except (ValueError, RecursionError):
        return None
    # The reader takes the punctuation on trust, so this is what shows that it read right.
    return message if dump_plain(message) == text else None


def _object(text: str) -> "tuple[dict[str, Any], str]":
    """The object that `text` starts with, and what follows it."""
    found: dict[str, Any] = {}
    rest = text[1:]
    while not rest.startswith("}"):
        _, key, rest = rest.split('"', 2)
        if rest.startswith(":{"):
            found[key], rest = _object(rest[1:])
        elif rest.startswith(':"'):
            _, found[key], rest = rest.split('"', 2)
        else:
            word = rest[1:].partition(",")[0].partition("}")[0]
            found[key], rest = _CONSTANTS[word] if word in _CONSTANTS else int(word), rest[1 + len(word) :]
    return found, rest[1:]
