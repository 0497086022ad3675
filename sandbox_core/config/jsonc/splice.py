"""Edits to JSONC text that change one entry and keep comments, order and layout.

Each edit is parsed again and compared with the intended value, so a fault here cannot damage a file.
"""

import copy
import json
import re
from typing import Any

from ...errors import SaveError
from .parser import Document, JsonNode, KeyPath, dotted, parse
from .text import LINE_BREAK

_INLINE_WIDTH = 80
_INDENTED_KEY = re.compile(r'(?<=[\r\n])[ \t]+(?=")')


def put(document: Document, keys: KeyPath, value: Any) -> Document:
    """Set a value, making the objects above it. An index just past a list's end appends."""
    if document.root is None:
        style = _Style(document.text)
        separator = style.newline if document.text and document.text[-1] not in "\r\n" else ""
        document = parse(document.text + separator + "{}" + style.newline, document.path)
    text, style = document.text, _Style(document.text)
    nodes = document.trail(keys)
    node, found, missing = nodes[-1], keys[: len(nodes) - 1], keys[len(nodes) - 1 :]
    if any(isinstance(key, int) for key in missing[1:]):
        raise _no_place(document, keys)
    if not missing or (node.value is None and isinstance(missing[0], str)):
        value = _wrapped(missing, value)
        edited = text[: node.start] + style.render(value, _indent_at(text, node.lead)) + text[node.end :]
        return _verified(document, edited, found, value)
    key, value = missing[0], _wrapped(missing[1:], value)
    if not (isinstance(node.value, dict) if isinstance(key, str) else _is_end_of(node.value, key)):
        raise _no_place(document, keys)
    return _verified(document, _appended(text, node, [(key, value)], style), (*found, key), value)


def extend(document: Document, keys: KeyPath, items: list[Any]) -> Document:
    """Append several items to a list that is there."""
    node = document.trail(keys)[-1]
    edited = _appended(document.text, node, list(enumerate(items)), _Style(document.text))
    return _verified(document, edited, keys, [*node.value, *items])


def delete(document: Document, keys: KeyPath) -> Document:
    """Remove a key or a list's item, if it is there. Comments beside it stay."""
    nodes = document.trail(keys)
    if not keys or len(nodes) <= len(keys):
        return document
    parent, node = nodes[-2:]
    siblings = list((parent.children or {}).values())
    text = document.text
    if node.comma is not None:
        if text[node.end : node.comma].strip():
            text = _cut(_cut(text, node.comma, node.comma + 1), node.lead, node.end)
        else:
            text = _cut(text, node.lead, node.comma + 1)
    elif len(siblings) > 1 and (comma := siblings[-2].comma) is not None:
        if text[comma + 1 : node.lead].strip(" \t"):
            text = _cut(text, node.lead, node.end)
            text = text[:comma] + text[comma + 1 :]
        else:
            text = text[:comma] + text[node.end :]
    else:
        text = _cut(text, node.lead, node.end)
    return _verified(document, text, keys, _REMOVED)


class _Style:
    def __init__(self, text: str) -> None:
        line_break, indent = LINE_BREAK.search(text), _INDENTED_KEY.search(text)
        self.newline = line_break[0] if line_break else "\n"
        self.step = indent[0] if indent else "  "

    def render(self, value: Any, indent: str) -> str:
        flat = _flat(value)
        if not value or not isinstance(value, dict | list):
            return flat
        if isinstance(value, list) and len(flat) <= _INLINE_WIDTH and "{" not in flat:
            return flat
        inner = indent + self.step
        items = value.items() if isinstance(value, dict) else enumerate(value)
        lines = [self.newline + inner + _label(key) + self.render(item, inner) for key, item in items]
        return flat[0] + ",".join(lines) + self.newline + indent + flat[-1]


def _appended(text: str, container: JsonNode, items: list[tuple[str | int, Any]], style: _Style) -> str:
    closer = container.end - 1
    last = next(reversed((container.children or {}).values()), None)
    inline = ", ".join(_label(key) + _flat(value) for key, value in items)
    if last is not None and not _starts_line(text, last.lead):
        return text[: last.end] + ", " + inline + text[last.end :]
    outer = _indent_at(text, container.start)
    is_bare = container.end - container.start == 2
    if is_bare and isinstance(container.value, list) and not isinstance(items[0][1], dict):
        return text[:closer] + inline + text[closer:]
    indent = _indent_at(text, last.lead) if last else outer + style.step
    line = ",".join(
        style.newline + indent + _label(key) + style.render(value, indent) for key, value in items
    )
    # The new line goes below any comment that follows the last item.
    content_end = len(text[:closer].rstrip())
    line_break = LINE_BREAK.search(text, content_end, closer)
    at = line_break.start() if line_break else content_end
    if last is None:
        return text[:at] + line + ("" if line_break else style.newline + outer) + text[at:]
    if last.comma is not None:
        return text[:at] + line + "," + text[at:]
    return text[: last.end] + "," + text[last.end : at] + line + text[at:]


def _cut(text: str, start: int, end: int) -> str:
    """Remove a span with the spaces after it, and its line if nothing else is on it."""
    while text[end : end + 1] in (" ", "\t"):
        end += 1
    if line_break := LINE_BREAK.match(text, end):
        if _starts_line(text, start):
            return text[: _line_start(text, start)] + text[line_break.end() :]
        if "//" not in text[_line_start(text, start) : start]:
            return text[:start].rstrip(" \t") + text[end:]
    return text[:start] + text[end:]


def _line_start(text: str, offset: int) -> int:
    return max(text.rfind("\n", 0, offset), text.rfind("\r", 0, offset)) + 1


def _starts_line(text: str, offset: int) -> bool:
    return not text[_line_start(text, offset) : offset].strip(" \t")


def _indent_at(text: str, offset: int) -> str:
    line = text[_line_start(text, offset) : offset]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _flat(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _label(key: str | int) -> str:
    return _flat(key) + ": " if isinstance(key, str) else ""


def _wrapped(keys: KeyPath, value: Any) -> Any:
    for key in reversed(keys):
        value = {key: value}
    return value


def _is_end_of(value: Any, index: int) -> bool:
    return isinstance(value, list) and index == len(value)


def _no_place(document: Document, keys: KeyPath) -> SaveError:
    return SaveError(f"{document.path} has no place for {dotted(keys)}. It may have changed; look again.")


_REMOVED = object()


def _verified(before: Document, text: str, keys: KeyPath, value: Any) -> Document:
    holder: Any = {"root": copy.deepcopy(before.value)}
    parent, (*above, last) = holder, ("root", *keys)
    for key in above:
        parent = parent[key]
    if value is _REMOVED:
        del parent[last]
    elif isinstance(last, int):
        parent[last : last + 1] = [value]
    else:
        parent[last] = value
    after = parse(text, before.path)
    if _flat(after.value) != _flat(holder["root"]):
        raise SaveError(f"{dotted(keys)} could not be changed safely in {before.path}. Edit it by hand.")
    return after
