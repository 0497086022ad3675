"""The frame that all dialogs share, and the one that offers a choice."""

from collections.abc import Iterable, Sequence
from typing import ClassVar, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widget import Widget

from ..state.context import Context
from .bar import Hint, KeyBar
from .choices import Choice, Choices
from .notice import NoticeBar
from .sheet import Row, Sheet
from .state_line import StateLine
from .text import safe

Result = TypeVar("Result")
# With fewer rows, the text and the chosen answer are not both on screen.
LEAST_HEIGHT = 7


class Dialog(ModalScreen[Result | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "cancel", show=False, priority=True)]
    # Whether it stays open after an action, and so must say how that went. Any dialog shows errors.
    ACTS: ClassVar[bool] = False

    def __init__(self, context: Context, title: str, hints: Sequence[Hint], grave: bool = False) -> None:
        super().__init__()
        self.context = context
        self.box = Vertical(classes="dialog -grave" if grave else "dialog")
        self.box.border_title = safe(title)
        self.keys = KeyBar(hints)
        self._result: list[Result | None] = []

    def contents(self) -> Iterable[Widget]:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield StateLine(self.context)
        with self.box:
            yield from self.contents()
        yield from (NoticeBar(self.context, errors_only=not self.ACTS), self.keys)

    def close(self, result: Result | None) -> None:
        """Leave now, or as soon as whatever lies on top has gone."""
        if not self._result:
            self._result.append(result)
            self.on_screen_resume()

    def on_screen_resume(self) -> None:
        if self._result and self.app.screen is self:
            self.dismiss(self._result[0])

    def action_cancel(self) -> None:
        self.close(None)


class ChoiceDialog(Dialog[str]):
    """Text that scrolls, above choices that stay. With no choices it is just a page to read."""

    AUTO_FOCUS = ""

    def __init__(
        self,
        context: Context,
        title: str,
        rows: Iterable[Row],
        choices: Sequence[Choice] = (),
        *,
        selected: int = 0,
        grave: bool = False,
        unsolicited: bool = False,
        must_read: bool = False,
    ) -> None:
        """An `unsolicited` dialog opens under the user's hands, so it waits for a pause, or two clicks.

        With `must_read`, any choice but the first turns the page until the text's end has been shown.
        """
        hints = [("up", "move"), ("enter", "choose")] if choices else [("up", "scroll")]
        super().__init__(context, title, [*hints, ("escape", "close")], grave)
        self._unsolicited, self._must_read = unsolicited, must_read
        self.sheet = Sheet(rows)
        self.scroller = VerticalScroll(self.sheet, can_focus=False)
        self.choices = Choices(choices, selected)
        self._choice_scroller = VerticalScroll(self.choices, can_focus=False, classes="choices")
        self._choice_scroller.display = bool(choices)
        self.scroller.display = bool(self.sheet.rows)

    def contents(self) -> Iterable[Widget]:
        return self.scroller, self._choice_scroller

    def on_mount(self) -> None:
        if self._unsolicited:
            self.context.key_delay.arm()
        self.on_resize()

    def on_resize(self) -> None:
        room = self.app.size.height - 5
        listed = min(len(self.choices.choices), max(1, room // 2 if self.sheet.rows else room))
        self._choice_scroller.styles.height = listed
        self._choice_scroller.styles.margin = (int(bool(self.sheet.rows)), 0, 0, 0)
        self.scroller.styles.max_height = max(0, room - listed)
        self._choice_scroller.scroll_to(y=self.choices.index - listed // 2, animate=False)

    def press(self, event: events.Key) -> None:
        page, listing = self.scroller.size.height - 1, bool(self.choices.choices)
        distances = {"pageup": -page, "pagedown": page, "home": -(10**9), "end": 10**9, "up": -1, "down": 1}
        if listing and self.choices.press(event.key):
            y = self.choices.index - self._choice_scroller.size.height // 2
            self._choice_scroller.scroll_to(y=y, animate=False)
        elif event.key == "escape":
            self.close(None)
        elif event.key == "enter" and listing:
            self.choose(self.choices.index)
        elif event.key == "enter":
            self.close(None)
        elif event.key in distances:
            self.scroller.scroll_relative(y=distances[event.key], animate=False)
        elif event.is_printable:
            self.context.key_delay.arm(event.time)

    def on_choices_clicked(self, event: Choices.Clicked) -> None:
        if self._unsolicited and event.index != self.choices.index:
            self.choices.select(event.index)
        elif not self.context.key_delay.covers(event.pressed):
            self.choose(event.index)

    def choose(self, index: int) -> None:
        if self.app.size.height < LEAST_HEIGHT:
            self.keys.show([("escape", "too small to choose")])
        elif index and self._must_read and self.scroller.scroll_y < self.scroller.max_scroll_y:
            page = max(1, self.scroller.size.height - 1)
            self.scroller.scroll_relative(y=page, animate=False, immediate=True)
            self.keys.show([("enter", "read on"), ("escape", "close")])
            self.call_after_refresh(self._offer_choice_at_end)
        else:
            self.close(self.choices.choices[index].value)

    def _offer_choice_at_end(self) -> None:
        if self.scroller.scroll_y >= self.scroller.max_scroll_y:
            self.keys.show([("enter", "choose"), ("escape", "close")])


async def confirm(
    context: Context, title: str, rows: Iterable[Row], no: str, yes: str, must_read: bool = False
) -> bool:
    """Ask before something risky. The safe answer is preselected."""
    choices = [Choice("no", no, key="n"), Choice("yes", yes, key="y", colour="$error")]
    return (
        await context.ask(ChoiceDialog(context, title, rows, choices, grave=True, must_read=must_read))
        == "yes"
    )
