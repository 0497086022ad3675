"""One-row choices with a caret and a hotkey. A hotkey only moves the caret: Enter decides."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual import events
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from .sheet import draw
from .text import clip, dim, safe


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
        if offset is not None and offset.y < len(self.choices):
            self.post_message(self.Clicked(offset.y, event.time))

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.choices)

    def render_line(self, y: int) -> Strip:
        width = self.size.width
        if y >= len(self.choices):
            return Strip.blank(width, self.rich_style)
        choice, current = self.choices[y], y == self.index
        column = max(safe(other.name).cell_length for other in self.choices if other.note or other is choice)
        name = safe(choice.name, f"bold {choice.colour}" if current else "dim" if self.dimmed else "")
        line = Content.assemble(
            safe("❯ " if current else "  ", choice.colour),
            safe(f"{choice.key or ' '} " if any(other.key for other in self.choices) else "", "dim"),
            name.pad_right(column - name.cell_length + 2),
        )
        line += clip(dim(choice.note), width - line.cell_length, keep_end="/" in choice.note)
        return draw(line, width, self.get_visual_style("choices--cursor") if current else self.visual_style)
