"""Labelled, wrapped text. Only the lines on screen are drawn, so ten thousand rules cost little."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from textual.content import Content
from textual.geometry import Size
from textual.strip import Strip
from textual.style import Style
from textual.widget import Widget

from .text import BLANK, dim, safe, spread, wrap


@dataclass(frozen=True)
class Row:
    """`head` hangs to the left of the wrapped text. `tail` sits at the right edge."""

    text: Content = BLANK
    head: Content = BLANK
    tail: Content = BLANK
    # The head starts every line, so that no line of the text can pass for one of ours.
    fenced: bool = False
    # What the row stands for, if it can be picked.
    item: Hashable = None

    def lines(self, width: int) -> list[Content]:
        indent = self.head.cell_length
        lines = wrap(self.text, width - indent)
        if self.tail:
            room = width - indent
            if lines[-1].cell_length + self.tail.cell_length + 2 <= room:
                lines[-1] = spread(lines[-1], self.tail, room)
            else:
                lines += [spread(BLANK, part, room) for part in wrap(self.tail, room)]
        if self.fenced or not indent:
            return [self.head + line for line in lines] if indent else lines
        return [self.head + lines[0], *(line.pad_left(indent) for line in lines[1:])]


GAP = Row()


def fact(name: str, value: Content | str, column: int = 9, tail: Content = BLANK) -> Row:
    return Row(safe(value) if isinstance(value, str) else value, dim(name.ljust(column - 1) + " "), tail)


def bullet(mark: str, text: Content | str, colour: str = "dim") -> Row:
    return Row(safe(text) if isinstance(text, str) else text, safe(f"{mark} ", colour))


def error_row(message: str) -> Row:
    return bullet("✗", safe(message, "$error"), "$error")


def warning_row(message: str) -> Row:
    return bullet("!", safe(message, "$warning"), "$warning")


def quoted(text: Content, colour: str = "dim") -> Row:
    return Row(text, safe("▎ ", colour), fenced=True)


def draw(line: Content, width: int, style: Style) -> Strip:
    return Strip(line.render_segments(style)).adjust_cell_length(width, style.rich_style)


def is_in_view(widget: Widget, lines: int) -> bool:
    """Whether the widget has room for so many lines, and its last is neither cut off nor covered."""
    area = widget.content_region
    if not (widget.display and lines and area.height >= lines and widget.screen.region.contains_region(area)):
        return False
    return widget.screen.get_widget_at(area.x, area.y + lines - 1)[0] is widget


class Sheet(Widget):
    def __init__(self, rows: Iterable[Row] = (), *, id: str | None = None, classes: str = "") -> None:
        super().__init__(id=id, classes=classes)
        self.rows = list(rows)
        self._laid_out: dict[int, list[Content]] = {}
        # For each width, the row to which each line belongs.
        self._owners: dict[int, list[Row]] = {}

    def show(self, rows: Iterable[Row]) -> None:
        rows, width = list(rows), self.size.width
        if not rows and not self.rows:
            return
        height = len(self._laid_out.get(width, ()))
        self.rows, self._laid_out = rows, {}
        # Laying the screen out again is the costly part, and most updates keep their height.
        self.refresh(layout=not width or not height or len(self.lines(width)) != height)

    def lines(self, width: int) -> list[Content]:
        if width not in self._laid_out:
            if len(self._laid_out) > 2:
                self._laid_out.clear()
                self._owners.clear()
            lines = [(row, line) for row in self.rows for line in row.lines(width)]
            self._laid_out[width] = [line for _, line in lines]
            self._owners[width] = [row for row, _ in lines]
        return self._laid_out[width]

    @property
    def is_in_view(self) -> bool:
        return is_in_view(self, len(self.lines(self.size.width)))

    def owners(self) -> list[Row]:
        self.lines(self.size.width)
        return self._owners[self.size.width]

    def get_content_width(self, container: Size, viewport: Size) -> int:
        return container.width

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.lines(width))

    def render_line(self, y: int) -> Strip:
        lines = self.lines(self.size.width)
        return draw(lines[y] if y < len(lines) else BLANK, self.size.width, self.visual_style)


class Card(Sheet):
    """A sheet in a titled border, which leaves the screen while it is empty."""

    def __init__(self, title: str, *, id: str | None = None, classes: str = "") -> None:
        super().__init__(id=id, classes=f"card {classes}")
        self.border_title = safe(title)
        self.display, self._note = False, ""

    def show(self, rows: Iterable[Row], note: str = "") -> None:
        super().show(rows)
        self.display = bool(self.rows)
        if note != self._note:
            self._note, self.border_subtitle = note, safe(note)
