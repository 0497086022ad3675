"""One-line bars whose parts can be clicked: the tabs, and the keys at the foot of a screen."""

from collections.abc import Sequence

from textual import events
from textual.content import Content
from textual.timer import Timer
from textual.widget import Widget

from .text import dim, safe

Hint = tuple[str, str]
WAITING = "Keys wait for a pause in typing…"
_KEY_NAMES = {
    "escape": "esc",
    "question_mark": "?",
    "slash": "/",
    "right": "←→",
    "up": "↑↓",
    "down": "↑↓",
    "pagedown": "pgdn",
}


class Bar(Widget):
    """A click on a part does what its key does."""

    ALLOW_SELECT = False

    def parts(self, width: int) -> list[tuple[Content, str]]:
        """Each part's text, and its key or nothing."""
        raise NotImplementedError

    def render(self) -> Content:
        return Content("").join(text for text, _ in self.parts(self.size.width))

    def on_click(self, event: events.Click) -> None:
        edge = self.gutter.left
        for text, key in self.parts(self.size.width):
            edge += text.cell_length
            if event.x < edge:
                if key:
                    self.activate(key)
                return

    def activate(self, key: str) -> None:
        self.app.post_message(events.Key(key, None))


class KeyBar(Bar):
    """Shows as many hints as fit. The last one always stays, at the right edge."""

    def __init__(self, hints: Sequence[Hint] = ()) -> None:
        super().__init__()
        self.hints = hints
        self._waiting_timer: Timer | None = None

    def show_waiting(self, seconds: float) -> None:
        """Say for a moment why a key did nothing."""
        if self._waiting_timer:
            self._waiting_timer.stop()
        self._waiting_timer = self.set_timer(seconds, self._hide_waiting)
        self.refresh()

    def _hide_waiting(self) -> None:
        self._waiting_timer = None
        self.refresh()

    def show(self, hints: Sequence[Hint]) -> None:
        if hints != self.hints:
            self.hints = hints
            self.refresh()

    def parts(self, width: int) -> list[tuple[Content, str]]:
        if self._waiting_timer:
            return [(safe(WAITING, "$warning"), "")]
        if not self.hints:
            return []
        *others, last = [(_hint(key, does), key) for key, does in self.hints]
        parts, room = [], width - last[0].cell_length
        for text, key in others:
            if text.cell_length + 2 <= room:
                parts.append((text.pad_right(2), key))
                room -= text.cell_length + 2
        return [*parts, (Content.blank(max(0, room)), ""), last]


def _hint(key: str, does: str) -> Content:
    return safe(_KEY_NAMES.get(key, key.replace("ctrl+", "^")), "bold $primary") + dim(f" {does}")


class TabBar(Bar):
    def __init__(self, names: Sequence[str]) -> None:
        super().__init__()
        self.names, self.current = names, 0

    def parts(self, width: int) -> list[tuple[Content, str]]:
        numbered = width >= sum(len(name) + 4 for name in self.names)
        parts = []
        for index, name in enumerate(self.names):
            number = f" {index + 1}" if numbered else ""
            if index == self.current:
                text = safe(f"{number} {name} ", "bold reverse $primary")
            else:
                text = dim(number) + safe(f" {name} ")
            parts.append((text, str(index)))
        return parts

    async def _open(self, index: str) -> None:
        await self.screen.run_action(f"tab({index})")

    def activate(self, key: str) -> None:
        # Not as a key press, which a focused text box would take as typing.
        self.call_next(self._open, key)
