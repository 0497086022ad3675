"""The Status tab: what the agent may do, and where each rule comes from."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll

from sandbox_core.policy.types import Scope
from sandbox_core.protocol.replies import CredentialInfo, Status

from ..activity.loader import FeedLoader
from ..activity.text import feed_line
from ..credentials.text import card_rows
from ..kit.bar import Hint
from ..kit.sheet import Card, Row
from ..kit.tab import PanelTab
from ..state.context import Context
from . import text


class LatestCard(Card):
    """What the agent just tried."""

    def __init__(self, context: Context, loader: FeedLoader) -> None:
        super().__init__("Latest")
        self.context, self._loader = context, loader

    def on_mount(self) -> None:
        self._loader.changed.subscribe(self, self.update)

    def on_resize(self) -> None:
        self.update(None)

    async def on_click(self) -> None:
        await self.run_action("screen.tab(1)")

    def update(self, _: None) -> None:
        if not self.query_ancestor(PanelTab).display:
            return
        lines = self._loader.feed.lines[-max(2, self.app.size.height // 10) :]
        rows = [Row(feed_line(line, self.size.width or 36, self.context)) for line in lines]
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
    KEYS: ClassVar[list[Hint]] = [("↑↓", "Scroll, as do PgUp, PgDn, Home and End")]
    BINDINGS: ClassVar[list[BindingType]] = [Binding("a", "app.backend", show=False)]

    def __init__(self, context: Context, loader: FeedLoader) -> None:
        super().__init__(context)
        self.scroller = VerticalScroll()
        self._shown: Status | None = None
        self._overview, self._warnings = Card("Sandbox"), Card("Warnings", classes="-warning")
        self._grants, self._rules = Card("Session grants"), Card("Rules")
        self._backend, self._files = Card("Backend"), Card("Config files")
        self._runtime, self._latest = Card("Runtime access"), LatestCard(context, loader)
        self._credentials = CredentialsCard(context)

    def compose(self) -> ComposeResult:
        with self.scroller, Vertical(classes="columns"):
            yield Vertical(
                self._overview,
                self._warnings,
                self._latest,
                self._credentials,
                self._grants,
                self._rules,
                classes="column",
            )
            yield Vertical(self._backend, self._files, self._runtime, classes="column")

    def on_mount(self) -> None:
        self.link.changed.subscribe(self, self._update)
        self._update(None)

    def enter(self) -> None:
        self.screen.set_focus(self.scroller)
        self._latest.update(None)

    def hints(self) -> list[Hint]:
        if (status := self.link.status) is None:
            return [("q", "quit")]
        hints = [("l", "level"), ("o", "turn off" if status.enabled else "turn on"), ("h", "changes")]
        if self.link.live.credentials:
            hints.append(("v", "credentials"))
        if status.sandboxes:
            hints.append(("b", "sandbox"))
        if status.backend and status.backend.actions:
            hints.append(("a", "backend"))
        return [*hints, ("ctrl+p", "commands"), ("q", "quit")]

    def _update(self, _: None) -> None:
        if (status := self.link.status) is None:
            self._shown = None
            for card in self.query(Card).exclude("LatestCard, CredentialsCard"):
                card.show([])
            self._overview.show(text.not_connected(self.context.short(self.context.locations.project)))
            return
        # The count of prompts changes often, and only the state line shows it.
        status = status.model_copy(update={"prompts": 0, "credentials": []})
        if status == self._shown:
            return
        self._shown, short = status, self.context.short
        grants = [rule for rule in status.rules if rule.scope is Scope.SESSION]
        rules = [rule for rule in status.rules if rule.scope is not Scope.SESSION]
        self._overview.show(text.overview(status, short))
        self._warnings.show(text.warning_rows(status, short))
        self._grants.show(map(text.grant_row, grants), "kept until the agent exits")
        self._rules.show(text.rule_rows(rules, self.context.source, short), f"{len(rules):,}")
        self._backend.show(text.backend_rows(status.backend, short) if status.backend else [])
        self._files.show(text.file_rows(status, short))
        self._runtime.show(text.runtime_rows(status, short), "built in")
