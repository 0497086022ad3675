"""JSON with comments and trailing commas, parsed into values that remember where they stand."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...errors import ConfigError
from ...policy.text import shortened
from .text import line_and_column, shown

MAX_DEPTH = 32
MAX_VALUES = 50_000

KeyPath = tuple[str | int, ...]

# Beyond JSON's own spaces are those that come along with text pasted from a web page.
_GAP = re.compile(r"(?:[\s\ufeff\u200b]++|//[^\r\n]*+|/\*.*?\*/)*+", re.DOTALL)
_STRING_START = re.compile(r'"(?:[^"\\\x00-\x1f]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+')
_BARE = re.compile(r"(?:true|false|null|-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?)(?![\w.])")
_SURROGATE = re.compile("[\ud800-\udfff]")
_MAX_NUMBER_LENGTH = 100


@dataclass(slots=True)
class JsonNode:
    """A value and its span. `lead` is where its key starts, and `comma` where the comma after it is."""

    value: Any
    start: int
    end: int
    lead: int
    children: "dict[str | int, JsonNode] | None" = None
    comma: int | None = None


@dataclass(frozen=True)
class Document:
    path: str
    text: str
    # None if the file holds only space and comments.
    root: JsonNode | None

    @property
    def value(self) -> Any:
        return {} if self.root is None else self.root.value

    def trail(self, keys: Sequence[str | int]) -> list[JsonNode]:
        """The root, and the node of each key for as far as they exist."""
        nodes = [] if self.root is None else [self.root]
        for key in keys:
            if not nodes or not (children := nodes[-1].children) or key not in children:
                break
            nodes.append(children[key])
        return nodes

    def error(self, keys: Sequence[str | int], problem: str, *, at_key: bool = False) -> ConfigError:
        nodes = self.trail(keys)
        offset = 0 if not nodes else nodes[-1].lead if at_key else nodes[-1].start
        return ConfigError(problem, self.path, *line_and_column(self.text, offset))


def parse(text: str, path: str) -> Document:
    return Document(path, text, _Parser(text, path).document())


def dotted(keys: Sequence[str | int]) -> str:
    """A key path as a person writes it, such as `sandboxes.work.projects[0]`."""
    parts = (f"[{key}]" if isinstance(key, int) else "." + shortened(shown(key)[1:-1], 120) for key in keys)
    return "".join(parts).removeprefix(".")


class _Parser:
    def __init__(self, text: str, path: str) -> None:
        self._text = text
        self._path = path
        self._at = 0
        self._values = 0

    def document(self) -> JsonNode | None:
        if not self._peek():
            return None
        root = self._value(1)
        if self._peek():
            raise self._unexpected("the end of the file")
        return root

    def _peek(self) -> str:
        """Skip space and comments, and give the next character."""
        gap = _GAP.match(self._text, self._at)
        assert gap is not None
        self._at = gap.end()
        return self._text[self._at : self._at + 1]

    def _value(self, depth: int) -> JsonNode:
        first = self._peek()
        start = self._at
        self._values += 1
        if self._values > MAX_VALUES:
            raise self._error(f"The file holds more than the limit of {MAX_VALUES:,} values. Shorten it.")
        if first in ("{", "["):
            return self._container(depth, is_object=first == "{")
        value = self._string() if first == '"' else self._bare()
        return JsonNode(value, start, self._at, start)

    def _container(self, depth: int, is_object: bool) -> JsonNode:
        if depth > MAX_DEPTH:
            raise self._error(f"This is nested deeper than the limit of {MAX_DEPTH} levels. Flatten it.")
        start, closer = self._at, "}" if is_object else "]"
        self._at += 1
        children: dict[str | int, JsonNode] = {}
        while self._peek() != closer:
            lead = self._at
            key = self._key(children) if is_object else len(children)
            child = children[key] = self._value(depth + 1)
            child.lead = lead
            following = self._peek()
            if following == ",":
                child.comma = self._at
                self._at += 1
            elif following != closer:
                raise self._unexpected(f"a comma or {closer}")
        self._at += 1
        values = [child.value for child in children.values()]
        return JsonNode(
            dict(zip(children, values, strict=True)) if is_object else values,
            start,
            self._at,
            start,
            children,
        )

    def _key(self, siblings: dict[str | int, JsonNode]) -> str:
        start = self._at
        if self._peek() != '"':
            raise self._unexpected("a key in double quotes, or }")
        key = self._string()
        if key in siblings:
            # Letting either one win could drop a deny list without a word.
            line = line_and_column(self._text, siblings[key].lead)[0]
            raise self._error(
                f"The key {shortened(shown(key), 120)} is a duplicate of line {line}. Merge the two.", start
            )
        if self._peek() != ":":
            raise self._unexpected("a colon")
        self._at += 1
        return key

    def _string(self) -> str:
        start = self._at
        found = _STRING_START.match(self._text, start)
        assert found is not None
        stop = self._text[found.end() : found.end() + 1]
        if stop == "\\":
            raise self._error("This is not an escape that JSON has. Write a backslash as \\\\.", found.end())
        if stop in ("", "\n", "\r"):
            raise self._error('This text has no closing quote. Add a " before the end of the line.')
        if stop != '"':
            raise self._error(f"Text cannot hold a control character. Write {shown(stop)}.", found.end())
        self._at = found.end() + 1
        value: str = json.loads(found[0] + '"') if "\\" in found[0] else found[0][1:]
        if not value.isascii() and _SURROGATE.search(value):
            raise self._error("This text holds half of a Unicode character. Retype it.", start)
        return value

    def _bare(self) -> Any:
        found = _BARE.match(self._text, self._at)
        if found is None:
            raise self._unexpected("a value (text in double quotes, a number, true, false, [ or {)")
        if len(found[0]) > _MAX_NUMBER_LENGTH or (value := json.loads(found[0])) in (math.inf, -math.inf):
            raise self._error("This number is too large. Use a smaller one.")
        self._at = found.end()
        return value

    def _unexpected(self, wanted: str) -> ConfigError:
        ahead = self._text[self._at : self._at + 7]
        if not ahead:
            return self._error(f"The file ends here, but needs {wanted}.")
        if ahead.startswith("/*"):
            return self._error("This comment is never closed. End it with */.")
        if ahead in ("<<<<<<<", "=======", ">>>>>>>"):
            return self._error("This is a merge conflict. Resolve it.")
        if ahead[0] in "'‘’“”„«":
            return self._error(f'Found the quote {ahead[0]} where JSON needs a straight double quote (").')
        if ahead.startswith("```"):
            return self._error("This is a Markdown code fence. Remove it, and the one at the end.")
        if ahead[0] == "#":
            return self._error("A comment starts with //, not with #.")
        return self._error(f"Expected {wanted}, but found {shown(ahead[0])}.")

    def _error(self, problem: str, offset: int | None = None) -> ConfigError:
        place = line_and_column(self._text, self._at if offset is None else offset)
        return ConfigError(problem, self._path, *place)
