"""One-row choices with a caret and a hotkey. A hotkey only moves the caret: Enter decides."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from textual import events
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from .sheet import draw
from .text import BLANK, clip, dim, safe, spread

LEAST_NOTE = 10


@dataclass(frozen=True)
class Choice:
    value: str
    name: str
    note: str = ""
    key: str = ""
    colour: str = "$primary"


class Choices(Widget):
    COMPONENT_CLASSES = {"choices--cursor"}  # noqa: RUF012

    @dataclass
    class Clicked(Message):
        index: int
        pressed: float

    def __init__(self, choices: Sequence[Choice] = (), index: int = 0) -> None:
        super().__init__()
        self.choices, self.index = choices, index
        # Drawn faint while keys are being ignored.
        self.dimmed = False
        # How many rows it may take. With too few, it shows all in one row, or else those around the caret.
        self._most: int | None = None

    def limit(self, most: int) -> None:
        if most != self._most:
            self._most = most
            self.refresh(layout=True)

    def fits_one_row(self, width: int) -> bool:
        return sum(map(_cells, self.choices)) + LEAST_NOTE <= width

    @property
    def _in_one_row(self) -> bool:
        return self._most == 1 < len(self.choices) and self.fits_one_row(self.size.width)

    @property
    def _shown(self) -> range:
        count = min(len(self.choices), self._most or len(self.choices))
        top = max(0, min(self.index - count // 2, len(self.choices) - count))
        return range(top, top + count)

    @property
    def selected(self) -> Choice:
        return self.choices[self.index]

    def show(self, choices: Sequence[Choice]) -> None:
        resized = len(choices) != len(self.choices)
        self.choices, self.index = choices, 0
        self.refresh(layout=resized)

    def select(self, index: int) -> None:
        self.index = max(0, min(index, len(self.choices) - 1))
        self.refresh()

    def press(self, key: str) -> bool:
        """Move the caret, if this is a key that does."""
        hotkeys = [choice.key for choice in self.choices]
        if key in ("up", "down"):
            self.select(self.index + (1 if key == "down" else -1))
        elif key in hotkeys:
            self.select(hotkeys.index(key))
        else:
            return False
        return True

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is None or offset.y >= len(self._shown):
            return
        ends = list(accumulate(map(_cells, self.choices)))
        index = bisect_right(ends, offset.x) if self._in_one_row else self._shown[offset.y]
        if index < len(self.choices):
            self.post_message(self.Clicked(index, event.time))

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._shown)

    def render_line(self, y: int) -> Strip:
        width = self.size.width
        shown = self._shown
        if y >= len(shown):
            return Strip.blank(width, self.rich_style)
        if self._in_one_row:
            return draw(self._one_row(width), width, self.visual_style)
        choice, current = self.choices[shown[y]], shown[y] == self.index
        column = max(safe(other.name).cell_length for other in self.choices if other.note or other is choice)
        name = safe(choice.name, f"bold {choice.colour}" if current else "dim" if self.dimmed else "")
        line = Content.assemble(
            safe("❯ " if current else "  ", choice.colour),
            safe(f"{choice.key or ' '} " if any(other.key for other in self.choices) else "", "dim"),
            name.pad_right(column - name.cell_length + 2),
        )
        more = (
            dim(f"↕ {self.index + 1}/{len(self.choices)}")
            if current and len(shown) < len(self.choices)
            else BLANK
        )
        if (room := width - line.cell_length) > more.cell_length:
            line += spread(dim(choice.note), more, room, keep_end="/" in choice.note)
        return draw(line, width, self.get_visual_style("choices--cursor") if current else self.visual_style)

    def _one_row(self, width: int) -> Content:
        line = BLANK
        for choice in self.choices:
            current = choice is self.selected
            name = safe(choice.name, f"bold {choice.colour}" if current else "dim" if self.dimmed else "")
            line += safe("❯" if current else " ", choice.colour) + name.stylize("underline", 0, 1).pad_right(
                1
            )
        note = self.selected.note
        return line + clip(dim(f" {note}"), width - line.cell_length, keep_end="/" in note)


def _cells(choice: Choice) -> int:
    return safe(choice.name).cell_length + 2
