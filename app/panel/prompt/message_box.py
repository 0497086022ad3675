"""A line for the agent, to go with a refusal."""

from textual.containers import Horizontal

from sandbox_core.protocol.requests import MAX_MESSAGE_LENGTH

from ..kit.line_input import LineInput
from ..kit.sheet import Row, Sheet
from ..kit.text import safe
from ..state.context import Context
from .queue import OpenPrompt
from .rule_editor import pause_countdown


class MessageBox(Horizontal):
    def __init__(self, context: Context) -> None:
        self.input = LineInput(placeholder="what to do instead")
        self.input.max_length = MAX_MESSAGE_LENGTH
        super().__init__(Sheet([Row(safe("Say", "bold $error"))], classes="name"), self.input)
        self.context, self.display = context, False
        self._waiting: OpenPrompt | None = None

    @property
    def editing(self) -> bool:
        return self._waiting is not None

    def start(self, waiting: OpenPrompt) -> None:
        self._waiting, self.display = waiting, True
        self.input.put("")
        self.screen.set_focus(self.input)
        pause_countdown(self.context, waiting, True)

    def cancel(self) -> None:
        if self._waiting:
            pause_countdown(self.context, self._waiting, False)
            self._waiting, self.display = None, False
            self.screen.set_focus(None)
