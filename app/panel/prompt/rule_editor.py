"""The rule that a prompt proposes, and its inline editor."""

import asyncio
import contextlib
from collections.abc import Callable

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widget import Widget

from sandbox_core.errors import SandgateError
from sandbox_core.policy.types import Action
from sandbox_core.protocol.replies import RulePreview
from sandbox_core.protocol.requests import PausePrompt, PreviewRule

from ..kit.line_input import LineInput
from ..kit.paths import PathSuggester
from ..kit.sheet import Row, Sheet, fact
from ..kit.text import BLANK, LONG_RULE, clip, dim, safe
from ..kit.work import restart
from ..state.context import Context
from .queue import OpenPrompt
from .text import COLUMN

PREVIEW_SECONDS = 5


def pause_countdown(context: Context, waiting: OpenPrompt, paused: bool) -> None:
    async def pause() -> None:
        # The prompt or its session may have ended, and then there is no countdown to care about.
        with contextlib.suppress(SandgateError):
            await waiting.channel.ask(PausePrompt(prompt=waiting.prompt.id, paused=paused))

    context.app.run_worker(pause())


class RuleEditor(Widget):
    def __init__(self, context: Context, on_change: Callable[[], None]) -> None:
        super().__init__()
        self.context, self._on_change = context, on_change
        self._waiting: OpenPrompt | None = None
        self._preview = RulePreview(covers=True)
        self._step = 0
        self.editing = False
        self.input = LineInput()
        self._input_row = Horizontal(Sheet([Row(safe("Rule", "bold $primary"))], classes="name"), self.input)
        self._input_row.display = False
        self._sheet = Sheet()

    def compose(self) -> ComposeResult:
        yield from (self._input_row, self._sheet)

    def height(self, width: int) -> int:
        return len(self._sheet.lines(width)) + self.editing

    def present(self, waiting: OpenPrompt) -> None:
        self._waiting = waiting
        self._preview = RulePreview(covers=True, message=waiting.warning)
        self._draw()

    def start(self) -> None:
        if (waiting := self._waiting) is None or not waiting.rule:
            return
        steps = waiting.prompt.steps
        self._step = steps.index(waiting.rule) if waiting.rule in steps else 0
        self.input.suggester = None
        self.input.put(waiting.rule)
        self._set_editing(waiting, True)

    def cancel(self) -> None:
        if self._waiting and self.editing:
            self._preview = RulePreview(covers=True, message=self._waiting.warning)
            self._set_editing(self._waiting, False)

    def on_click(self) -> None:
        if not self.editing:
            self.app.post_message(events.Key("tab", None))

    async def press(self, event: events.Key) -> None:
        if (waiting := self._waiting) is None:
            return
        steps = waiting.prompt.steps
        if event.key == "escape":
            self.cancel()
        elif event.key == "tab" and (completed := await self._completion()):
            self.input.put(completed)
        elif event.key in ("enter", "tab"):
            await self._accept(waiting)
        elif event.key in ("up", "down") and steps:
            self._step = max(0, min(self._step + (1 if event.key == "up" else -1), len(steps) - 1))
            self.input.suggester = None
            self.input.put(steps[self._step])
        else:
            # Only what is typed gets completed, so that Tab still accepts a rule that was offered.
            if waiting.prompt.action in (Action.READ, Action.WRITE) and not self.input.suggester:
                self.input.suggester = PathSuggester(waiting.channel)
            await self.input.press(event)

    async def _completion(self) -> str | None:
        suggester, typed = self.input.suggester, self.input.value
        found = await suggester.get_suggestion(typed) if suggester and self.input.cursor_at_end else None
        return None if found == typed else found

    def on_input_changed(self) -> None:
        if self._waiting and self.editing:
            restart(self, self._fetch_preview, self._waiting)

    async def _fetch_preview(self, waiting: OpenPrompt) -> bool:
        """Ask the session about the text in the box. False if the prompt or the text moved on meanwhile."""
        rule = self.input.value
        try:
            reply = waiting.channel.ask(PreviewRule(prompt=waiting.prompt.id, rule=rule))
            preview = await asyncio.wait_for(reply, PREVIEW_SECONDS)
        except SandgateError as error:
            preview = RulePreview(covers=False, message=error.message)
        except TimeoutError:
            preview = RulePreview(covers=False, message="The session does not answer. Try again.")
        if waiting is not self._waiting or not self.editing or rule != self.input.value:
            return False
        self._preview = preview
        self._draw()
        return True

    async def _accept(self, waiting: OpenPrompt) -> None:
        if await self._fetch_preview(waiting) and self._preview.covers:
            waiting.rule, waiting.warning = self.input.value, self._preview.message
            self._set_editing(waiting, False)

    def _set_editing(self, waiting: OpenPrompt, editing: bool) -> None:
        self.editing = self._input_row.display = editing
        self.screen.set_focus(self.input if editing else None)
        pause_countdown(self.context, waiting, editing)
        self._draw()

    def _draw(self) -> None:
        if (waiting := self._waiting) is None:
            return
        if self.editing:
            marks = "".join("●" if step == self.input.value else "○" for step in waiting.prompt.steps)
            ladder = dim("↓ narrower ") + safe(marks[-12:], "$primary") + dim(" wider ↑")
            rows = [fact("", ladder, COLUMN)] if len(marks) > 1 else []
        elif waiting.prompt.opens and waiting.rule == waiting.prompt.rule:
            listed = safe("all that is listed", "bold $primary")
            rows = [fact("Rule", listed, COLUMN, safe("tab", "bold") + dim(" edit"))]
        elif waiting.rule:
            rule = clip(safe(waiting.rule, "bold $primary"), LONG_RULE, keep_end=True)
            rows = [
                fact(
                    "Rule",
                    rule,
                    COLUMN,
                    safe("tab", "bold") + dim(" edit") if rule.cell_length < 24 else BLANK,
                )
            ]
        else:
            rows = [fact("Rule", dim("None could cover this."), COLUMN)]
        if message := self._preview.message:
            mark, colour = ("!", "$warning") if self._preview.covers else ("✗", "$error")
            text = safe(waiting.short(message), colour)
            rows.append(Row(text, safe(mark.rjust(COLUMN - 2).ljust(COLUMN), f"bold {colour}")))
        self._sheet.show(rows)
        self._on_change()
