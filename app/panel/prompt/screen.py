"""The prompt dialog.

The app hands it each key directly, and it acts before the next key or prompt is looked at. So a key
is always judged against the prompt that was on screen when it was pressed.
"""

from typing import Protocol

from textual import events
from textual.app import ComposeResult
from textual.screen import ModalScreen

from sandbox_core.errors import SandgateError, SaveError
from sandbox_core.policy.types import Answer, Scope
from sandbox_core.protocol.requests import GiveAnswer, RefuseCommand
from sandbox_core.wording import prompts

from ..kit.bar import WAITING, Hint, KeyBar
from ..kit.choices import Choices
from ..kit.sheet import Card, Row, bullet, error_row
from ..kit.state_line import StateLine
from ..kit.text import dim
from ..state.channel import Channel, project_name
from ..state.context import Context
from ..state.key_delay import KeyDelay
from . import answers, text
from .box import PromptBox
from .queue import OpenPrompt, OpenPrompts
from .queue_list import Cover, QueueList, cover, offer_row
from .quick_run import QuickRun

MAX_WIDTH = 88
TICK_SECONDS = 0.1
CRAMPED_HEIGHT = 30
_SAVED = (Answer.PROJECT, Answer.GLOBAL, Answer.NEVER)


class Presenter(Protocol):
    def step(self, distance: int) -> None: ...
    def closed(self, channel: Channel, prompt_id: str) -> None: ...
    def put_aside(self) -> None: ...


class PromptScreen(ModalScreen[None]):
    AUTO_FOCUS = ""

    def __init__(self, context: Context, queue: OpenPrompts, presenter: Presenter) -> None:
        super().__init__()
        self.context, self._key_delay = context, context.key_delay
        self._queue, self._presenter = queue, presenter
        # Escape needs no pause for typing, but must not abort a prompt that took another's place.
        self.withdrawal_delay = KeyDelay(context.key_delay.seconds)
        self._run = QuickRun(context.key_delay)
        self.waiting: OpenPrompt | None = None
        self.answering: OpenPrompt | None = None
        self._painted: OpenPrompt | None = None
        # The file that one more Enter would save to.
        self._confirming: Scope | None = None
        self._target_seen = self._helping = self._queued = False
        self._notice: list[Row] = []
        self._offer: Cover | None = None
        self.box = PromptBox(context, self._redraw)
        self.rule, self.message, self.choices = self.box.rule, self.box.message, self.box.choices
        self.listing = QueueList(queue, presenter.step, context.projects.serves_all)
        self.keys = KeyBar()
        # For an app that has something to say below the prompt.
        self.aside = Card("")

    def compose(self) -> ComposeResult:
        yield from (StateLine(self.context), self.box, self.listing, self.aside, self.keys)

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
        self._offer = cover(self._queue)
        if afresh or waiting is not self.waiting:
            self.stop_editing()
            if afresh or not self._run.leads_to(waiting):
                self._run.end()
                self._key_delay.arm()
            self.waiting, self.answering, self._painted = waiting, None, None
            self._confirming, self._target_seen, self._helping, self._notice = None, False, False, []
            self.call_after_refresh(self._on_painted, waiting)
            self.box.set_class(prompts.is_grave(waiting.prompt), "-grave")
            self._show_body(waiting)
            self.box.scroll_body("home")
            self.box.cautions.show(text.cautions(waiting.prompt))
            self.choices.show(text.choices(waiting))
            self.rule.present(waiting)
        elif self._queued != (len(self._queue) > 1):
            # A short pane closes up the request's gaps to make room for the list.
            self._show_body(waiting)
        self._queued = len(self._queue) > 1
        self._redraw()

    @property
    def editing(self) -> bool:
        return self.rule.editing or self.message.editing

    def stop_editing(self) -> None:
        self.rule.cancel()
        self.message.cancel()

    def _show_body(self, waiting: OpenPrompt) -> None:
        cramped = self.app.size.height < CRAMPED_HEIGHT
        self.box.body.show(text.help_rows() if self._helping else text.body(waiting, self.context, cramped))

    def _on_painted(self, waiting: OpenPrompt) -> None:
        if self._painted is waiting or waiting is not self.waiting:
            return
        self._painted = waiting
        if not self._run.leads_to(waiting):
            # On a slow machine, the wait must not run out before there is anything to read.
            self._key_delay.arm()
        for event in self._run.end():
            self._press(event)

    @property
    def listening(self) -> bool:
        """Whether the queue's current prompt is on the screen and unanswered."""
        return self._painted is self.waiting is self._queue.current and not self.answering

    async def press(self, event: events.Key) -> None:
        if (waiting := self.waiting) is None or not (self.listening and self.editing):
            self._press(event)
            return
        if self.rule.editing:
            await self.rule.press(event)
            if not self.rule.editing and waiting is self.waiting:
                self._show_body(waiting)
        elif event.key == "escape":
            self.message.cancel()
        elif event.key == "enter":
            said = self.message.input.value
            self._send(waiting, GiveAnswer(prompt=waiting.prompt.id, answer=Answer.ABORT, message=said))
        else:
            await self.message.input.press(event)
        self._redraw()

    def _press(self, event: events.Key) -> None:
        key, waiting = event.key, self.waiting
        if waiting is None or not self.listening:
            if not self._run.hold(event):
                self._key_delay.arm()
        elif self.editing:
            # Typed ahead of an editor that has only now opened.
            (self.rule if self.rule.editing else self.message).input.take_character(event)
        elif key in ("pageup", "pagedown", "home", "end"):
            self.box.scroll_body(key)
        elif self._helping or key in ("question_mark", "f1"):
            self._helping, self._confirming = not self._helping, None
            self._key_delay.arm(event.time)
            self._show_body(waiting)
            self.box.scroll_body("home")
        elif key == "escape":
            if not self.withdrawal_delay.covers(event.time):
                self._escape(waiting)
        elif key in ("left", "right"):
            self._presenter.step(1 if key == "right" else -1)
        elif self._key_delay.admits(event.time):
            self._act(event, waiting)
        self._redraw()

    def _escape(self, waiting: OpenPrompt) -> None:
        if self._confirming:
            self._confirming = None
        else:
            self._send(waiting, GiveAnswer(prompt=waiting.prompt.id, answer=Answer.ABORT))

    def _act(self, event: events.Key, waiting: OpenPrompt) -> None:
        key, is_a_word = event.key, self._run.is_a_word(event)
        if key == "enter":
            self._choose(waiting)
            return
        if key == "tab" and self._confirming and self.choices.selected.value == Answer.NEVER:
            self._confirming = Scope.GLOBAL if self._confirming is Scope.PROJECT else Scope.PROJECT
            return
        self._confirming, self._notice = None, []
        if is_a_word:
            self._ignore_typing(event)
        elif key == "tab":
            self.rule.start()
        elif key == "m":
            self.choices.select(0)
            self.message.start(waiting)
        elif key == "c" and self._offer:
            waiting.rule, waiting.warning = self._offer.rule, None
            self.rule.present(waiting)
            self._show_body(waiting)
        elif key == "x" and waiting.prompt.command_id:
            self._send(waiting, RefuseCommand(command=waiting.prompt.command_id))
        elif key == "l":
            self._presenter.put_aside()
        elif not self.choices.press(key) and event.is_printable:
            # A letter that means nothing here is someone typing into the wrong pane.
            self._ignore_typing(event)

    def _ignore_typing(self, event: events.Key) -> None:
        self._key_delay.arm(event.time)
        self.choices.select(0)

    def on_choices_clicked(self, event: Choices.Clicked) -> None:
        """The click that brings a pane to the front lands anywhere, so a first click only selects."""
        waiting = self.waiting
        if waiting is None or not self.listening or self._helping or self._key_delay.covers(event.pressed):
            return
        if self.editing:
            self.app.post_message(events.Key("enter" if self.rule.editing else "escape", None))
        elif event.index == self.choices.index:
            self._choose(waiting)
        else:
            self.choices.select(event.index)
            self._confirming, self._notice = None, [Row(dim("Click again, or press Enter."))]
            if self.choices.selected.value in _SAVED:
                self._choose(waiting)
        self._redraw()

    def _choose(self, waiting: OpenPrompt) -> None:
        answer, prompt, self._notice = Answer(self.choices.selected.value), waiting.prompt, []
        if answer is not Answer.ABORT and not self.box.fits:
            self._confirming = None
        elif answer is not Answer.ABORT and not self._target_seen:
            self.box.scroll_body("pagedown")
            self._notice = [bullet("↓", "Read to its end first.")]
        elif answer in _SAVED and not self._confirming:
            self._confirming = Scope.GLOBAL if answer is Answer.GLOBAL else Scope.PROJECT
        elif answer in (Answer.ABORT, Answer.ONCE):
            self._send(waiting, GiveAnswer(prompt=prompt.id, answer=answer))
        elif answer is Answer.NEVER:
            fields = {"rule": prompt.rule_to_deny(waiting.rule), "scope": str(self._confirming)}
            self._send(waiting, GiveAnswer.from_wire({"prompt": prompt.id, "answer": answer, **fields}))
        else:
            self._send(waiting, GiveAnswer(prompt=prompt.id, answer=answer, rule=waiting.rule))

    def _send(self, waiting: OpenPrompt, request: GiveAnswer | RefuseCommand) -> None:
        async def send() -> None:
            try:
                await answers.give(self.context, waiting, request)
            except SandgateError as error:
                self._failed(waiting, error)
            else:
                self._presenter.closed(waiting.channel, waiting.prompt.id)

        following = self._queue.following
        self._run.answered(following, following in self.listing.listed)
        self.answering, self._confirming = waiting, None
        self.context.attempt(send())

    def _failed(self, waiting: OpenPrompt, error: SandgateError) -> None:
        if waiting is not self._queue.current:
            self.context.toast(error.message, error.title, "error")
            return
        self._run.end()
        self.answering = None
        self._notice = [error_row(waiting.short(error.message))]
        granting = self.choices.selected.value not in text.REFUSALS
        if isinstance(error, SaveError) and granting and self.choices.press("s"):
            self._notice.append(bullet(" ", "You can still allow it for this session."))
        self._key_delay.arm()
        self._redraw()

    def _redraw(self) -> None:
        waiting = self.waiting
        if waiting is None or waiting is not self._queue.current:
            return
        screen = self.app.size
        width = max(4, min(screen.width, MAX_WIDTH) - 4)
        dimmed = self._key_delay.armed or self.editing or self._helping
        if dimmed != self.choices.dimmed:
            self.choices.dimmed = dimmed
            self.choices.refresh()
        height = screen.height - (len(self.aside.lines(width)) + 2 if self.aside.rows else 0)
        offer = [offer_row(self._offer, waiting)] if self._offer and not self.editing else []
        spare = self.box.fit(
            waiting, width, height, self._notice_rows(waiting), offer, bool(self._confirming)
        )
        self._target_seen |= self.box.shows_first_row_to_its_end and not self._helping
        self.listing.fit(width, spare, self._offer)
        project = project_name(waiting.channel.locations.project) if self.context.projects.serves_all else ""
        position = f"{self._queue.position} of {len(self._queue)}"
        self.box.border_title = text.title_line(waiting.prompt, position, width, project)
        self.keys.show(self._hints(waiting))

    def _notice_rows(self, waiting: OpenPrompt) -> list[Row]:
        if self._confirming:
            return [text.confirmation(waiting, Answer(self.choices.selected.value), self._confirming)]
        return self._notice or ([Row(dim(WAITING))] if self._key_delay.armed and not self._helping else [])

    def _hints(self, waiting: OpenPrompt) -> list[Hint]:
        if self._helping:
            return [("escape", "back")]
        if not self.box.fits:
            return [("l", "later"), ("escape", "back" if self._confirming or self.editing else "abort")]
        if self.message.editing:
            return [("enter", "refuse and send"), ("escape", "cancel")]
        if self.rule.editing:
            completing = [("tab", "complete")] if self.rule.input.suggester else []
            return [("enter", "accept"), *completing, ("escape", "cancel")]
        if self._confirming:
            other = [("tab", "other file")] if self.choices.selected.value == Answer.NEVER else []
            return [("enter", "save"), *other, ("escape", "back")]
        hints = [("enter", "answer"), ("escape", "abort"), ("m", "message")]
        hints += [("right", "next")] if len(self._queue) > 1 else []
        hints += [("x", "refuse all")] if waiting.prompt.command_id else []
        return [
            *hints,
            *([("tab", "edit")] if waiting.rule else []),
            ("l", "later"),
            ("question_mark", "help"),
        ]
