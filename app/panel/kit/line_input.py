"""A one-row text box that is safe to fill with anyone's text."""

from typing import ClassVar

from rich.highlighter import Highlighter
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.suggester import Suggester
from textual.widgets import Input

from sandbox_core.policy.text import visible


def masked(text: str) -> str:
    """One mark for each character that `safe()` would spell out, so that a cursor keeps its place."""
    return "".join(character if visible(character) == character else "�" for character in text)


class _Masking(Highlighter):
    def highlight(self, text: Text) -> None:
        text.plain = masked(text.plain)


class LineInput(Input):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("tab", "complete", show=False)]

    def __init__(self, value: str = "", placeholder: str = "", *, suggester: Suggester | None = None) -> None:
        super().__init__(
            value, placeholder, _Masking(), suggester=suggester, select_on_focus=False, compact=True
        )
        self.cursor_blink = False

    def put(self, value: str) -> None:
        self.value = value
        self.cursor_position = len(value)

    def take_character(self, event: events.Key) -> bool:
        """Insert a key's character, if it has one."""
        if event.is_printable and event.character:
            self.replace(event.character, *self.selection)
        return event.is_printable

    async def press(self, event: events.Key) -> None:
        """Take a key that a screen hands over by itself."""
        if not self.take_character(event):
            self.screen.set_focus(self)
            bound = self.screen.active_bindings.get(event.key)
            if bound and bound.node is self:
                await self.run_action(bound.binding.action)

    def action_complete(self) -> None:
        """Tab takes the completion on offer, as in a shell, and otherwise moves on."""
        before = self.value
        if self.cursor_at_end:
            self.action_cursor_right()
        if self.value == before:
            self.screen.focus_next()
