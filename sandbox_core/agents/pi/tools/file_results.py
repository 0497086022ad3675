"""File contents and search results, in the shapes that pi's own tools give them."""

import posixpath
from collections.abc import Sequence

from ....files.base import Line
from ..messages import ToolResult

# pi's own limits.
_MOST_LINE_CHARACTERS = 500
_MOST_BYTES = 50 * 1024


def text_result(text: str, **details: object) -> ToolResult:
    return ToolResult(content=[{"type": "text", "text": text}], details=details)


def cut(text: str) -> tuple[str, list[str]]:
    """The text up to pi's limit for one result, and a note if that is not all of it."""
    data = text.encode(errors="replace")
    if len(data) <= _MOST_BYTES:
        return text, []
    head = data[:_MOST_BYTES].decode(errors="ignore")
    return head.rpartition("\n")[0] or head, [f"Cut at {_MOST_BYTES // 1024} KB"]


def with_notes(text: str, notes: Sequence[str]) -> str:
    return f"{text}\n\n[{'. '.join(notes)}]" if notes else text


def grep_result(root: str, lines: Sequence[Line], limit: int | None) -> ToolResult:
    """`limit` is given if there were more matches than it."""
    if not lines:
        return text_result("No matches found")
    text, notes = cut("\n".join(_grep_row(root, line) for line in lines))
    details: dict[str, object] = {}
    if limit:
        notes.append(f"Only the first {limit} matches are shown. Raise limit, or narrow the pattern")
        details["matchLimitReached"] = limit
    if any(len(line.text) > _MOST_LINE_CHARACTERS for line in lines):
        notes.append(f"Lines were cut at {_MOST_LINE_CHARACTERS} characters. The read tool shows them whole")
        details["linesTruncated"] = True
    return text_result(with_notes(text, notes), **details)


def _grep_row(root: str, line: Line) -> str:
    name = posixpath.basename(root) if line.path == root else posixpath.relpath(line.path, root)
    mark = ":" if line.matched else "-"
    more = "…" if len(line.text) > _MOST_LINE_CHARACTERS else ""
    return f"{name}{mark}{line.number}{mark} {line.text[:_MOST_LINE_CHARACTERS]}{more}"
