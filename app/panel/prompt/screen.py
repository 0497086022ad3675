"""The prompt dialog.

The app hands it each key directly, and it acts before the next key or prompt is looked at. So a key
is always judged against the prompt that was on screen when it was pressed.
"""

from typing import Protocol

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen

from sandbox_core.errors import SandgateError, SaveError
from sandbox_core.policy.types import Answer
from sandbox_core.protocol.requests import GiveAnswer, RefuseCommand
from sandbox_core.wording import prompts

from ...text import counted
from ..kit.bar import WAITING, Hint, KeyBar
from ..kit.choices import Choices
from ..kit.sheet import Card, Row, Sheet, bullet, error_row
from ..kit.state_line import StateLine
from ..kit.text import DIVIDER, dim, safe
from ..state.context import Context
from ..state.key_delay import KeyDelay
from . import text
from .queue import OpenPrompt, OpenPrompts
from .rule_editor import RuleEditor

MAX_WIDTH = 88
TICK_SECONDS = 0.1
CRAMPED_HEIGHT = 30
# The state line, the keys, the border, the divider, the gap above the choices and the countdown.
FIXED_ROWS = 7


class Presenter(Protocol):
    def step(self, distance: int) -> None: ...
    def closed(self, prompt_id: str) -> None: ...
    def put_aside(self) -> None: ...


class PromptScreen(ModalScreen[None]):
    AUTO_FOCUS = ""

    def __init__(self, context: Context, queue: OpenPrompts, presenter: Presenter) -> None:
        super().__init__()
        self.context, self._key_delay = context, context.key_delay
        self._queue, self._presenter = queue, presenter
        # Escape needs no pause for typing, but must not abort a prompt that took another's place.
        self.withdrawal_delay = KeyDelay(context.key_delay.seconds)
        self.waiting: OpenPrompt | None = None
        self.answering: OpenPrompt | None = None
        self._painted: OpenPrompt | None = None
        self._confirming = self._target_seen = False
        self._notice: list[Row] = []
        self.box = Vertical(classes="dialog")
        self.body, self.cautions, self.foot = Sheet(), Sheet(), Sheet()
        self.scroller = VerticalScroll(self.body, can_focus=False)
        self.divider = Sheet()
        self.rule = RuleEditor(context, self._redraw)
        self.choices = Choices()
        self.keys = KeyBar()
        # For an app that has something to say below the prompt.
        self.aside = Card("")

    def compose(self) -> ComposeResult:
        yield StateLine(self.context)
        with self.box:
            yield from (self.scroller, self.divider, self.cautions, self.rule, self.choices, self.foot)
        yield from (self.aside, self.keys)

    def on_mount(self) -> None:
        self._clock = self.set_interval(TICK_SECONDS, self._redraw, pause=True)
        self.present(afresh=True)

    def on_screen_suspend(self) -> None:
        self._clock.pause()

    def on_screen_resume(self) -> None:
        self._clock.resume()

    def on_resize(self) -> None:
        self._redraw()

    def present(self, afresh: bool = False) -> None:
        """Show the queue's current prompt. Another prompt starts from Abort, behind the key delay."""
        waiting = self._queue.current
        if waiting is None or not self.keys.is_attached:
            return
        if afresh or waiting is not self.waiting:
            self.rule.cancel()
            self.waiting, self.answering = waiting, None
            self._confirming, self._target_seen, self._notice = False, False, []
            self._key_delay.arm()
            self._painted = None
            self.call_after_refresh(self._on_painted, waiting)
            self.box.set_class(prompts.is_grave(waiting.prompt), "-grave")
            self._show_body(waiting)
            self.scroller.scroll_home(animate=False, immediate=True)
            self.cautions.show(text.cautions(waiting.prompt))
            self.choices.show(text.choices(waiting.prompt, self.context.short))
            self.rule.present(waiting)
        self._redraw()

    def _show_body(self, waiting: OpenPrompt) -> None:
        self.body.show(text.body(waiting, self.context, self.app.size.height < CRAMPED_HEIGHT))

    def _on_painted(self, waiting: OpenPrompt) -> None:
        # On a slow machine, the wait must not run out before there is anything to read.
        if self._painted is not waiting:
            self._painted = waiting
            self._key_delay.arm()

    @property
    def listening(self) -> bool:
        """Whether the queue's current prompt is on the screen and unanswered."""
        return self._painted is self.waiting is self._queue.current and not self.answering

    async def press(self, event: events.Key) -> None:
        key, waiting = event.key, self.waiting
        if waiting is None or not self.listening:
            self._key_delay.arm()
        elif self.rule.editing:
            await self.rule.press(event)
            if not self.rule.editing and waiting is self.waiting:
                self._show_body(waiting)
        elif key == "escape":
            if not self.withdrawal_delay.covers(event.time):
                self._escape(waiting)
        elif key in ("left", "right"):
            self._presenter.step(1 if key == "right" else -1)
        elif key in ("pageup", "pagedown", "home", "end"):
            self._scroll(key)
        elif self._key_delay.admits(event.time):
            self._act(event, waiting)
        self._redraw()

    def _escape(self, waiting: OpenPrompt) -> None:
        if self._confirming:
            self._confirming = False
        else:
            self._send(waiting, GiveAnswer(prompt=waiting.prompt.id, answer=Answer.ABORT))

    def _act(self, event: events.Key, waiting: OpenPrompt) -> None:
        if event.key == "enter":
            self._choose(waiting)
            return
        self._confirming, self._notice = False, []
        if event.key == "tab":
            self.rule.start()
        elif event.key == "x" and waiting.prompt.command_id:
            self._send(waiting, RefuseCommand(command=waiting.prompt.command_id))
        elif event.key == "l":
            self._presenter.put_aside()
        elif not self.choices.press(event.key) and event.is_printable:
            # A letter that means nothing here is someone typing into the wrong pane.
            self._key_delay.arm(event.time)
            self.choices.select(0)

    def on_choices_clicked(self, event: Choices.Clicked) -> None:
        """The click that brings a pane to the front lands anywhere, so a first click only selects."""
        waiting = self.waiting
        if waiting is None or not self.listening or self._key_delay.covers(event.pressed):
            return
        if self.rule.editing:
            self.app.post_message(events.Key("enter", None))
        elif event.index == self.choices.index:
            self._choose(waiting)
        else:
            self.choices.select(event.index)
            self._confirming, self._notice = False, [Row(dim("Click again, or press Enter."))]
            if self.choices.selected.value in (Answer.PROJECT, Answer.GLOBAL):
                self._choose(waiting)
        self._redraw()

    def _choose(self, waiting: OpenPrompt) -> None:
        answer, self._notice = Answer(self.choices.selected.value), []
        if answer is not Answer.ABORT and not self._target_seen:
            self._scroll("pagedown")
            self._notice = [bullet("↓", "It was longer than the screen. Read to its end, then answer.")]
        elif answer in (Answer.PROJECT, Answer.GLOBAL) and not self._confirming:
            self._confirming = True
        elif answer in (Answer.ABORT, Answer.ONCE):
            self._send(waiting, GiveAnswer(prompt=waiting.prompt.id, answer=answer))
        else:
            self._send(waiting, GiveAnswer(prompt=waiting.prompt.id, answer=answer, rule=waiting.rule))

    def _send(self, waiting: OpenPrompt, request: GiveAnswer | RefuseCommand) -> None:
        async def send() -> None:
            try:
                await self.context.link.ask(request)
            except SandgateError as error:
                self._failed(waiting, error)
            else:
                self._presenter.closed(waiting.prompt.id)

        self.answering, self._confirming = waiting, False
        self.context.attempt(send())

    def _failed(self, waiting: OpenPrompt, error: SandgateError) -> None:
        if waiting is not self._queue.current:
            self.context.toast(error.message, error.title, "error")
            return
        self.answering = None
        self._notice = [error_row(self.context.short(error.message))]
        if isinstance(error, SaveError) and self.choices.press("s"):
            self._notice.append(bullet(" ", "You can still allow it for this session."))
            self._key_delay.arm()
        self._redraw()

    def _scroll(self, key: str) -> None:
        page, now = max(1, self.scroller.size.height - 1), self.scroller.scroll_y
        goal = {"pageup": now - page, "pagedown": now + page, "home": 0, "end": self.scroller.max_scroll_y}
        self.scroller.scroll_to(y=goal[key], animate=False, immediate=True)

    def _redraw(self) -> None:
        waiting = self.waiting
        if waiting is None or waiting is not self._queue.current:
            return
        screen = self.app.size
        width = min(screen.width, MAX_WIDTH) - 4
        dimmed = self._key_delay.armed or self.rule.editing
        if dimmed != self.choices.dimmed:
            self.choices.dimmed = dimmed
            self.choices.refresh()
        self.foot.show([*self._notice_rows(waiting), Row(text.countdown(waiting, width))])
        taken = len(self.cautions.lines(width)) + len(self.foot.lines(width)) - 1 + self.rule.height(width)
        taken += len(self.aside.lines(width)) + 2 if self.aside.rows else 0
        room = max(2, screen.height - FIXED_ROWS - taken - len(self.choices.choices))
        self._fit_body(waiting, width, room)
        self.keys.show(self._hints(waiting))

    def _fit_body(self, waiting: OpenPrompt, width: int, room: int) -> None:
        scrolls = len(self.body.lines(width)) > room
        length = len(self.body.lines(width - scrolls))
        self.scroller.styles.height = min(length, room)
        bottom = int(self.scroller.scroll_y) + room
        if not self._target_seen:
            self._target_seen = bottom >= len(self.body.rows[0].lines(width - scrolls))
        position = f"{self._queue.position} of {len(self._queue)}"
        self.box.border_title = text.title_line(waiting.prompt, position, width)
        more = f" ↓ {counted(length - bottom, 'more line')} · pgdn " if length > bottom else ""
        rule = "─" * (width - len(more) - 1)
        self.divider.show([Row(safe(rule, DIVIDER) + safe(more, "bold $warning") + safe("─", DIVIDER))])

    def _notice_rows(self, waiting: OpenPrompt) -> list[Row]:
        if self._confirming:
            prompt = waiting.prompt
            file = (
                prompt.project_file if self.choices.selected.value == Answer.PROJECT else prompt.global_file
            )
            again = safe("Enter again", "bold $warning") + " saves to "
            return [Row(again + safe(self.context.short(file), "bold"))]
        if self._notice:
            return self._notice
        return [Row(dim(WAITING if self._key_delay.armed else ""))]

    def _hints(self, waiting: OpenPrompt) -> list[Hint]:
        if self.rule.editing:
            return [("enter", "accept"), ("escape", "cancel")]
        if self._confirming:
            return [("enter", "save"), ("escape", "back")]
        refuse = [("x", "refuse all")] if waiting.prompt.command_id else []
        hints = [("enter", "answer"), *([("tab", "edit")] if waiting.rule else []), ("l", "later")]
        hints = [("right", "next"), *refuse, *hints] if len(self._queue) > 1 else [*hints, *refuse]
        return [*hints, ("escape", "abort")]
