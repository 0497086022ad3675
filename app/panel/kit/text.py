"""Text for the screen.

Whatever the panel did not write itself goes through `safe()`. A plain `str` never reaches a widget,
because Textual would read its brackets as markup.
"""

import re

from rich.cells import get_character_cell_size
from textual.content import Content

from sandbox_core.policy.text import visible
from sandbox_core.policy.types import Outcome

OUTCOME_MARKS = {
    Outcome.ALLOW: ("✓", "$success"),
    Outcome.ASK: ("?", "$warning"),
    Outcome.DENY: ("✗", "$error"),
}
BLANK = Content("")
# The style of dividing lines.
DIVIDER = "$border-blurred"
# A rule of more cells than this is cut short where it has only a line or two.
LONG_RULE = 68
_SPELLED_OUT = re.compile(r"‹[\w+]{2,8}›")


def safe(text: str, style: str = "") -> Content:
    """Text as it is: no markup, with control and bidi characters (newlines too) spelled out."""
    return _marked(text, visible(text), style)


def safe_lines(text: str, style: str = "") -> Content:
    """`safe()` for text whose line breaks are meant, such as a diff."""
    return _marked(text, visible(text, multiline=True), style)


def _marked(text: str, shown: str, style: str) -> Content:
    content = Content.styled(shown, style) if style else Content(shown)
    return content if shown == text else content.highlight_regex(_SPELLED_OUT, style="$error")


def dim(text: str) -> Content:
    return safe(text, "dim")


def label(text: str, colour: str) -> Content:
    """A small coloured block. Reverse video keeps it a block without colour."""
    return safe(f" {text} ", f"bold reverse {colour}")


def size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5 or unit == "GB":
            break
        count /= 1000
    return f"{count:.1f} {unit}" if count < 10 and unit != "B" else f"{count:.0f} {unit}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(max(0, int(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"


def ago(seconds: float) -> str:
    for length, unit in ((86400, "d"), (3600, "h"), (60, "m")):
        if seconds >= length:
            return f"{int(seconds // length)}{unit} ago"
    return "just now"


def wrap(content: Content, width: int) -> list[Content]:
    """Break after spaces and slashes. Unlike Textual's wrapping, this drops no character."""
    lines: list[Content] = []
    for line in content.split("\n", allow_blank=True):
        if line.cell_length <= width:
            lines.append(line)
        else:
            lines.extend(line.divide(_breaks(line.plain, max(width, 2))))
    return lines


def _breaks(text: str, width: int) -> list[int]:
    breaks, start = [], 0
    while (end := start + _fitting(text[start : start + width], width)) < len(text):
        if text[end] == " " and end + 1 < len(text):
            # The space hangs past the edge, where it would not be seen anyway.
            end += 1
        else:
            after_gap = max(text.rfind(" ", start, end), text.rfind("/", start, end)) + 1
            if after_gap > start + (end - start) // 3:
                end = after_gap
        breaks.append(end)
        start = end
    return breaks


def _fitting(text: str, width: int) -> int:
    """How many leading characters fit in `width` cells."""
    if text.isascii():
        return min(len(text), width)
    used = 0
    for index, character in enumerate(text):
        used += get_character_cell_size(character)
        if used > width:
            return index
    return len(text)


def clip(content: Content, width: int, keep_end: bool = False) -> Content:
    """Shorten to one line of `width` cells. A path says most at its end."""
    if content.cell_length <= width:
        return content
    if width < 2:
        return BLANK
    if keep_end:
        kept = _fitting(content.plain[::-1], width - 1)
        return dim("…") + content[len(content) - kept :]
    return content[: _fitting(content.plain, width - 1)] + dim("…")


def spread(left: Content, right: Content, width: int, keep_end: bool = False) -> Content:
    """One line with a text at each edge. The left one gives way."""
    left = clip(left, width - right.cell_length - bool(right), keep_end)
    return Content.assemble(left, " " * (width - left.cell_length - right.cell_length), right)
