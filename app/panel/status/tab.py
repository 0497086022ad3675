"""The Status tab: what the agent may do, and where each rule comes from."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from sandbox_core.policy.types import Scope
from sandbox_core.protocol.replies import CredentialInfo, Status

from ..activity.feed import MAX_LINES
from ..activity.loader import FeedLoader
from ..activity.run_text import run_line
from ..credentials.text import card_rows
from ..kit.bar import Hint
from ..kit.dialog import ChoiceDialog
from ..kit.picker import PickCard, Picker
from ..kit.sheet import Card, Row
from ..kit.tab import PanelTab
from ..state.context import Context
from . import rules, text
from .items import Project, Rule, Topic

# How often the rules' last uses are looked at. The first look starts reading the whole log.
USES_SECONDS = 2
_CONTROLS = {Topic.STATE: "switch", Topic.SANDBOX: "sandbox", Topic.LEVEL: "level"}


class LatestCard(Card):
    """What the agent just did."""

    def __init__(self, context: Context, loader: FeedLoader) -> None:
        super().__init__("Latest")
        self.context, self._loader = context, loader

    def on_mount(self) -> None:
        for signal in (self._loader.changed, self.context.link.live_changed):
            signal.subscribe(self, self.update)
        self.set_interval(1, self._tick)

    def _tick(self) -> None:
        if self.context.link.live.commands:
            self.update(None)

    def on_resize(self) -> None:
        self.update(None)

    async def on_click(self) -> None:
        await self.run_action("screen.tab(1)")

    def update(self, _: None) -> None:
        if not self.query_ancestor(PanelTab).display:
            return
        timeline, width = self._loader.feed.timeline, self.size.width or 36
        runs = timeline.runs[-max(2, self.app.size.height // 10) :]
        rows = [Row(run_line(run, width, self.context, timeline.clients)) for run in runs]
        self.show(rows, "more in Activity")


class CredentialsCard(Card):
    def __init__(self, context: Context) -> None:
        super().__init__("Credentials")
        self._link = context.link
        self._listed: list[CredentialInfo] = []

    def on_mount(self) -> None:
        self._link.live_changed.subscribe(self, self._update)
        self._update(None)

    async def on_click(self) -> None:
        await self.run_action("app.credentials")

    def _update(self, _: None) -> None:
        if (listed := self._link.live.credentials) != self._listed:
            self._listed = listed
            self.show(card_rows(listed), "v lists, r revokes")


class StatusTab(PanelTab):
    KEYS: ClassVar[list[Hint]] = [
        ("↑↓", "Pick a row; PgUp, PgDn, Home and End scroll"),
        ("enter", "Explain or change it, or unfold it"),
        ("r", "Revoke the rule"),
        ("s", "Save the session's grants as rules"),
    ]
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "app.backend", show=False),
        Binding("r,delete", "revoke", show=False),
        Binding("s", "save", show=False),
    ]

    def __init__(self, context: Context, loader: FeedLoader) -> None:
        super().__init__(context)
        self.scroller, self._loader = Picker(), loader
        self._shown: Status | None = None
        self._used: dict[Rule, str] = {}
        self._unfolded = False
        self._projects = PickCard("Projects")
        self._overview, self._warnings = PickCard("Sandbox"), Card("Warnings", classes="-warning")
        self._grants, self._rules = PickCard("Session grants"), PickCard("Rules")
        self._backend, self._files = Card("Backend"), Card("Config files")
        self._runtime, self._latest = PickCard("Runtime access"), LatestCard(context, loader)
        self._credentials = CredentialsCard(context)

    def compose(self) -> ComposeResult:
        with self.scroller, Vertical(classes="columns"):
            with Vertical(classes="column"):
                yield from (
                    self._projects,
                    self._overview,
                    self._warnings,
                    self._latest,
                    self._credentials,
                    self._grants,
                    self._rules,
                )
            yield Vertical(self._backend, self._files, self._runtime, classes="column")

    def on_mount(self) -> None:
        self.link.changed.subscribe(self, self._update)
        for signal in (self.link.changed, self.context.projects.changed):
            signal.subscribe(self, self._show_projects)
        self.set_interval(USES_SECONDS, self._follow_uses)
        self._update(None)

    def enter(self) -> None:
        self.screen.set_focus(self.scroller)
        self._latest.update(None)

    def hints(self) -> list[Hint]:
        if (status := self.link.status) is None:
            return [("q", "quit")]
        picked = self.scroller.picked
        hints = (
            [("up", "pick")]
            if picked is None
            else [("enter", "explain" if isinstance(picked, Rule) else "open")]
        )
        if isinstance(picked, Rule) and rules.can_remove(picked):
            hints.append(("r", "revoke" if picked.action else "remove"))
        hints += [("l", "level"), ("o", "turn off" if status.enabled else "turn on"), ("h", "changes")]
        if self.link.live.credentials:
            hints.append(("v", "credentials"))
        if status.sandboxes:
            hints.append(("b", "sandbox"))
        if status.backend and status.backend.actions:
            hints.append(("a", "backend"))
        return [*hints, ("ctrl+p", "commands"), ("q", "quit")]

    async def on_picker_chosen(self) -> None:
        context, status = self.context, self.link.status
        match picked := self.scroller.picked:
            case Rule():
                context.attempt(rules.explain(context, picked, self._loader.feed.last_used))
            case Project(folder=folder) if folder in context.projects.waiting:
                await self.app.run_action(f"project({list(context.projects.waiting).index(folder)})")
            case Topic.SAVE_GRANTS:
                self.action_save()
            case Topic.RUNTIME if status:
                self._unfolded = not self._unfolded
                self._runtime.show(text.runtime_rows(status, context.short, self._unfolded), "built in")
                self.call_after_refresh(self._runtime.scroll_visible, animate=False)
            case Topic.APPROVAL | Topic.NETWORK if status:
                page = ChoiceDialog(context, picked.name.title(), text.explanation(picked, status))
                context.attempt(context.ask(page))
            case Topic() if picked in _CONTROLS:
                await self.app.run_action(_CONTROLS[picked])

    def action_revoke(self) -> None:
        if isinstance(rule := self.scroller.picked, Rule):
            if rule.action and rule.scope:
                self.context.attempt(rules.remove(self.context, rule))
            else:
                # Removing a deny rule loosens the policy, which takes more than one key.
                self.context.attempt(rules.explain(self.context, rule, self._loader.feed.last_used))

    def action_save(self) -> None:
        self.context.attempt(rules.offer_to_save(self.context))

    def _show_projects(self, _: None) -> None:
        projects, locations = self.context.projects, self.context.locations
        if projects.serves_all:
            rows = text.project_rows(projects.waiting, locations.project, locations.home)
            self._projects.show(rows, str(len(projects.waiting)))

    def _follow_uses(self) -> None:
        if self.display and self._shown:
            self._loader.read(MAX_LINES)
            self._show_rules(self._shown, only_if_used=True)

    def _show_rules(self, status: Status, only_if_used: bool = False) -> None:
        saved, uses = (
            [rule for rule in status.rules if rule.scope is not Scope.SESSION],
            self._loader.feed.last_used,
        )
        texts = {text for _, text, _ in uses}
        used = {
            rule: rules.last_used(rule, uses) for rule in (Rule.of(it) for it in saved if it.text in texts)
        }
        if used != self._used or not only_if_used:
            self._used = used
            self._rules.show(
                text.rule_rows(saved, self.context.source, self.context.short, used), f"{len(saved):,}"
            )

    def _update(self, _: None) -> None:
        if (status := self.link.status) is None:
            self._shown = None
            for card in self.query(Card).exclude("LatestCard, CredentialsCard"):
                card.show([])
            self._show_projects(None)
            self._overview.show(text.not_connected(self.context.short(self.context.locations.project)))
            return
        # The count of prompts changes often, and only the state line shows it.
        status = status.model_copy(update={"prompts": 0, "credentials": []})
        if status == self._shown:
            return
        self._shown, short = status, self.context.short
        grants = [rule for rule in status.rules if rule.scope is Scope.SESSION]
        self._overview.show(text.overview(status, short))
        self._warnings.show(text.warning_rows(status, short))
        self._grants.show(text.grant_rows(grants), "kept until the agent exits")
        self._show_rules(status)
        self._backend.show(text.backend_rows(status.backend, short) if status.backend else [])
        self._files.show(text.file_rows(status, short))
        self._runtime.show(text.runtime_rows(status, short, self._unfolded), "built in")
