"""The Try tab: ask the policy a question, or run a command in the sandbox."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from sandbox_core.errors import SandgateError
from sandbox_core.policy.types import Action, Outcome, Scope
from sandbox_core.protocol.replies import Explanation
from sandbox_core.protocol.requests import Explain

from .. import grants
from ..grants import Offer
from ..kit.bar import Hint
from ..kit.choices import Choice
from ..kit.dialog import ChoiceDialog
from ..kit.line_input import LineInput
from ..kit.paths import PathSuggester
from ..kit.sheet import Row, Sheet, bullet, error_row
from ..kit.tab import PanelTab
from ..kit.text import OUTCOME_MARKS, dim, safe
from ..kit.work import restart
from ..state.context import Context
from .command_box import CommandBox
from .questions import questions

_VERBS = {Action.READ: "Read", Action.WRITE: "Write", Action.CONNECT: "Reach", Action.COMMAND: "Run"}
_ANSWERS = {Outcome.ALLOW: "allowed", Outcome.ASK: "asks you", Outcome.DENY: "refused"}
_INTRODUCTION = Row(dim("Type a path, a host or a URL. Start with $ to ask about a command."))


class TryTab(PanelTab, can_focus=True):
    KEYS: ClassVar[list[Hint]] = [
        ("tab", "Complete a path, or go to the other box; ↑↓ go there too"),
        ("enter", "Grant what was asked about, or run the command"),
        ("esc", "Stop the command, or leave the box"),
    ]
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "leave", show=False),
        Binding("enter", "box(0)", show=False),
        Binding("up", "box(0)", show=False, priority=True),
        Binding("down", "box(1)", show=False, priority=True),
    ]

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.question = LineInput(
            placeholder="~/.ssh, src/app.py, example.com", suggester=PathSuggester(context)
        )
        self.answers = Sheet([_INTRODUCTION])
        self.runner = CommandBox(context)
        self._offers: list[Offer] = []

    def compose(self) -> ComposeResult:
        asking = Vertical(self.question, self.answers, id="asking", classes="card")
        asking.border_title = "May the agent…"
        yield from (asking, self.runner)

    def on_mount(self) -> None:
        self.link.changed.subscribe(self, lambda _: self._ask())

    def enter(self) -> None:
        self.action_box(0)

    def hints(self) -> list[Hint]:
        if self.question.has_focus:
            return [
                *([("enter", "grant")] if self._offers else []),
                ("down", "other box"),
                ("escape", "leave"),
            ]
        if self.runner.running:
            return [("escape", "stop")]
        if self.runner.input.has_focus:
            return [("enter", "run"), ("up", "other box"), ("escape", "leave")]
        return [("up", "go to a box"), ("q", "quit")]

    def action_box(self, index: int) -> None:
        self.screen.set_focus((self.question, self.runner.input)[index])

    def action_leave(self) -> None:
        if self.runner.running:
            self.runner.stop()
        else:
            self.screen.set_focus(self)

    def on_input_changed(self, event: LineInput.Changed) -> None:
        if event.input is self.question:
            self._ask()

    def _ask(self) -> None:
        restart(self, self._answer, self.question.value)

    async def _answer(self, text: str) -> None:
        rows, offers = [], []
        for action, target in questions(text):
            try:
                answer = await self.link.ask(Explain(action=action, target=target))
            except SandgateError as error:
                rows.append(error_row(error.message))
                break
            rows += self._rows(action, answer)
            if answer.decision is not Outcome.ALLOW and answer.proposal:
                offers.append(Offer(action, answer.proposal))
        self._offers = offers
        self.answers.show(rows or [_INTRODUCTION])
        self.screen.refresh_bindings()

    def _rows(self, action: Action, answer: Explanation) -> list[Row]:
        mark, colour = OUTCOME_MARKS[answer.decision]
        verdict = safe(f"{_VERBS[action]:<6}", "bold") + safe(_ANSWERS[answer.decision], f"bold {colour}")
        source = safe(self.context.source(answer.source) if answer.rule else "", "$secondary")
        reason = bullet(" ", dim(self.context.short(answer.reason)))
        return [Row(verdict, safe(f"{mark} ", colour), source), reason]

    def on_input_submitted(self, event: LineInput.Submitted) -> None:
        if event.input is self.question and self._offers:
            self.context.attempt(self._grant(self._offers))

    async def _grant(self, offers: list[Offer]) -> None:
        context, offer = self.context, offers[0]
        if len(offers) > 1:
            kinds = [Choice(str(index), _VERBS[it.action], it.rule) for index, it in enumerate(offers)]
            if not (picked := await context.ask(ChoiceDialog(context, "Grant what?", [], kinds))):
                return
            offer = offers[int(picked)]
        choices = [Choice("", "Cancel", key="c"), *grants.scope_choices(context)]
        rows = [Row(safe(offer.words, "bold $primary"))]
        if scope := await context.ask(ChoiceDialog(context, "Grant", rows, choices, must_read=True)):
            await grants.grant(context, offer, Scope(scope))
