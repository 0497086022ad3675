"""A backend's action, such as building an image, with its progress."""

from collections import deque
from collections.abc import Iterable

from textual.containers import VerticalScroll
from textual.widget import Widget

from sandbox_core.errors import SandgateError
from sandbox_core.protocol.events import Event, Progress
from sandbox_core.protocol.requests import BackendAction

from .kit.dialog import Dialog
from .kit.sheet import Row, Sheet, bullet
from .kit.text import safe, safe_lines
from .state.context import Context

KEPT_LINES = 300


class ProgressDialog(Dialog[None]):
    """Closing it leaves the action running, and a toast then says how it ended."""

    def __init__(self, context: Context, action: str) -> None:
        super().__init__(context, action.title(), [("up", "scroll"), ("escape", "close")])
        self._action = action
        self._rows: deque[Row] = deque(maxlen=KEPT_LINES)
        self.sheet = Sheet()
        self.scroller = VerticalScroll(self.sheet)

    def contents(self) -> Iterable[Widget]:
        return [self.scroller]

    def on_mount(self) -> None:
        self.box.border_subtitle = safe("working…", "$warning")
        self.context.link.received.subscribe(self, self._handle_event, immediate=True)
        self.context.attempt(self._perform())

    def _handle_event(self, event: Event) -> None:
        if isinstance(event, Progress):
            self._add(Row(safe_lines(event.text.rstrip(), "dim")))

    async def _perform(self) -> None:
        try:
            message = (await self.context.link.ask(BackendAction(action=self._action))).message
        except SandgateError as error:
            if not self.is_attached:
                raise
            self._end("✗", "failed", error.message, "$error")
        else:
            if self.is_attached:
                self._end("✓", "done", message, "$success")
            else:
                self.context.toast(message)

    def _end(self, mark: str, word: str, message: str, colour: str) -> None:
        self.box.border_subtitle = safe(word, colour)
        self._add(bullet(mark, safe_lines(message), colour))

    def _add(self, row: Row) -> None:
        self._rows.append(row)
        self.sheet.show(self._rows)
        self.scroller.scroll_end(animate=False)
