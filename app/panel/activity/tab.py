"""The Activity tab: what runs, what it reaches, and every decision."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from sandbox_core.errors import SandgateError
from sandbox_core.policy.types import Scope
from sandbox_core.protocol.replies import CommandInfo
from sandbox_core.protocol.requests import StopCommand
from sandbox_core.wording.decisions import headline

from .. import grants
from ..grants import Offer
from ..kit.bar import Hint
from ..kit.choices import Choice
from ..kit.dialog import ChoiceDialog
from ..kit.line_input import LineInput
from ..kit.rows import Rows
from ..kit.sheet import GAP, Card, Row, fact
from ..kit.tab import PanelTab
from ..kit.text import LONG_RULE, clip, dim, safe
from ..kit.work import restart
from ..state.context import Context
from . import text
from .feed import MAX_LINES, FeedLine
from .loader import FeedLoader
from .offers import offer_for
from .servers import server_rows
from .stop_dialog import offer_to_stop


class ActivityTab(PanelTab):
    KEYS: ClassVar[list[Hint]] = [
        ("↑↓", "Pick a line; End follows the feed again"),
        ("enter", "Explain it in full, and grant it at any scope"),
        ("g", "Grant a refusal for this session"),
        ("r", "Revoke the grant that allowed it"),
        ("/", "Filter, as in “refused write”"),
        ("tab", "Go to the running commands"),
        ("s", "Stop a command or background job"),
        ("n", "Every connection and host"),
    ]
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(key, action, show=False)
        for key, action in {
            "g": "grant", "r": "revoke", "s": "stop", "n": "network", "slash": "filter", "escape": "back"
        }.items()
    ]  # fmt: skip

    def __init__(self, context: Context, loader: FeedLoader) -> None:
        super().__init__(context)
        self._loader, self.feed = loader, loader.feed
        self.decisions: Rows[FeedLine] = Rows(
            lambda line, width: text.feed_line(line, width, context), follow=True, id="feed", classes="card"
        )
        self.commands: Rows[CommandInfo] = Rows(text.command_line, id="commands", classes="card")
        self.filter = LineInput(placeholder="Filter: refused, write, a path, a program…")
        self.network, self.detail = Card("Network"), Card("")
        self.offer: Offer | str = ""
        self._offered_for: FeedLine | None = None

    def compose(self) -> ComposeResult:
        yield Vertical(self.commands, self.network, id="now")
        yield Vertical(self.filter, self.decisions, self.detail)

    def on_mount(self) -> None:
        self.decisions.border_title, self.commands.border_title = "Decisions", "Running"
        self.commands.empty = "Nothing is running."
        self.filter.display = False
        self.link.live_changed.subscribe(self, self._show_live)
        self.link.changed.subscribe(self, self._policy_changed)
        self._loader.changed.subscribe(self, self._show_feed)
        self.set_interval(1, self.commands.refresh)

    def enter(self) -> None:
        self.screen.set_focus(self.decisions)
        self._show_feed()
        self._show_live(None)
        self._policy_changed(None)

    def on_resize(self) -> None:
        self._show_live(None)

    def hints(self) -> list[Hint]:
        if self.filter.has_focus:
            return [("enter", "done"), ("escape", "clear")]
        if self.commands.has_focus:
            return [("s", "stop"), ("enter", "details"), ("tab", "decisions")]
        hints = [("enter", "explain")] if self.decisions.selected else [("up", "pick")]
        if isinstance(self.offer, Offer):
            hints.insert(0, ("r", "revoke") if self.offer.scope else ("g", "grant"))
        stop = [("s", "stop")] if self.link.live.commands else []
        return [*hints, ("slash", "filter"), *stop, ("n", "network")]

    def _policy_changed(self, _: None) -> None:
        if self.display and self.link.status:
            self._loader.read(MAX_LINES)
            self._explain()

    def _show_feed(self, _: None = None) -> None:
        if not self.display:
            return
        shown, cursor = self.feed.shown, self.decisions.cursor
        if shown is not self.decisions.items and (picked := self.decisions.selected):
            self.decisions.show(shown, None)
            # The log's lines are made anew when more of it is read.
            same = (index for index in reversed(range(len(shown))) if shown[index].stored == picked.stored)
            self.decisions.select(next(same, None))
        else:
            self.decisions.show(shown, cursor)
        total = len(self.feed.lines)
        self.decisions.border_subtitle = (
            f"{total:,}" if len(shown) == total else f"{len(shown):,} of {total:,}"
        )
        self.decisions.empty = (
            "No line matches. Escape clears the filter."
            if total
            else "Nothing has been asked or refused yet. Start an agent with “sandgate pi”, "
            "or run a command under Try (4)."
        )

    def _show_live(self, _: None) -> None:
        if not self.display:
            return
        live, wide, picked = self.link.live, self.screen.has_class("-wide"), self.commands.selected
        ids = [command.id for command in live.commands]
        # When the picked command ends, the cursor must not slide onto another that `s` would then stop.
        cursor = ids.index(picked.id) if picked and picked.id in ids else None
        resized = len(ids) != len(self.commands.items)
        self.commands.show(live.commands, cursor)
        self.commands.refresh(layout=resized)
        self.commands.border_subtitle = str(len(ids) or "")
        if self.commands.has_focus and not ids:
            self.screen.set_focus(self.decisions)
        self.commands.display, self.commands.can_focus = bool(ids) or wide, bool(ids)
        most = self.app.size.height // (3 if wide else 12)
        hosts = list(text.host_rows(live, most))
        note = f"{len(live.connections)} open" if hosts else ""
        rows = [*list(server_rows(live))[:most], *hosts]
        self.network.show(rows or ([Row(dim("No host has been reached."))] if wide else []), note)
        if self.commands.has_focus:
            self._explain()

    def on_rows_moved(self) -> None:
        self._explain()

    def on_descendant_focus(self) -> None:
        if self.commands.has_focus and self.commands.cursor is None:
            self.commands.select(0)

    def _explain(self) -> None:
        line, width = self.decisions.selected, self.decisions.size.width - 2
        if line is not self._offered_for:
            self.offer, self._offered_for = "", line
        if self.commands.has_focus and (command := self.commands.selected):
            self.detail.border_title = "Command"
            brief = command.model_copy(update={"command": clip(safe(command.command), 2 * width - 12).plain})
            self.detail.show(text.command_details(brief, self.context))
        elif line is None:
            self.detail.show([])
        else:
            self._show_summary(line)
            restart(self, self._find_offer, line)
        self.screen.refresh_bindings()

    def _show_summary(self, line: FeedLine) -> None:
        self.detail.border_title = safe(headline(line.entry))
        rows = text.entry_summary(line.entry, self.decisions.size.width - 2, self.context)
        if isinstance(offer := self.offer, Offer):
            key, does = ("r", "revokes ") if offer.scope else ("g", "grants ")
            words = dim(does) + clip(safe(offer.words), LONG_RULE + 8) + dim(f" ({offer.scope or 'session'})")
            rows.append(Row(words, safe(key.ljust(text.COLUMN), "bold $primary")))
        else:
            rows.append(fact("", dim(offer), text.COLUMN))
        self.detail.show(rows)

    async def _find_offer(self, line: FeedLine) -> None:
        try:
            offer = await offer_for(self.context, line.entry)
        except SandgateError:
            # With no session, or a target that no rule can name, there is nothing to offer.
            offer = ""
        if line is self.decisions.selected and not self.commands.has_focus:
            self.offer = offer
            self._show_summary(line)
            self.screen.refresh_bindings()

    def on_rows_chosen(self) -> None:
        if self.commands.has_focus and (command := self.commands.selected):
            self.context.attempt(offer_to_stop(self.context, command))
        elif line := self.decisions.selected:
            self.context.attempt(self._open(line))

    async def _open(self, line: FeedLine) -> None:
        rows, choices = list(text.entry_details(line, self.context)), []
        offer = await offer_for(self.context, line.entry) if self.link.status else ""
        if isinstance(offer, Offer):
            rows += [
                GAP,
                Row(safe("Revoke " if offer.scope else "Grant ") + safe(offer.words, "bold $primary")),
            ]
            revoke = [Choice(offer.scope or "", "Revoke", f"from {offer.scope} scope", "r", "$error")]
            choices = [
                Choice("", "Close", key="c"),
                *(revoke if offer.scope else grants.scope_choices(self.context)),
            ]
        elif offer:
            rows += [GAP, Row(dim(offer))]
        scope = await self.context.ask(ChoiceDialog(self.context, headline(line.entry), rows, choices))
        if scope and isinstance(offer, Offer):
            await (grants.revoke if offer.scope else grants.grant)(self.context, offer, Scope(scope))

    def _current_offer(self) -> Offer | None:
        fresh = self.decisions.has_focus and self._offered_for is self.decisions.selected
        return self.offer if fresh and isinstance(self.offer, Offer) else None

    def action_grant(self) -> None:
        if (offer := self._current_offer()) and not offer.scope:
            if offer.escalated or safe(offer.rule).cell_length > LONG_RULE:
                # Too much to grant on one key, or too long to have been read.
                self.on_rows_chosen()
            else:
                self.offer = ""
                self.context.attempt(grants.grant(self.context, offer, Scope.SESSION))

    def action_revoke(self) -> None:
        if (offer := self._current_offer()) and offer.scope:
            self.offer = ""
            self.context.attempt(grants.revoke(self.context, offer, offer.scope))

    def action_stop(self) -> None:
        if self.commands.has_focus and (command := self.commands.selected):
            self.context.attempt(self.link.ask(StopCommand(command=command.id)))
        elif len(self.link.live.commands) == 1:
            self.context.attempt(offer_to_stop(self.context, self.link.live.commands[0]))
        elif self.link.live.commands:
            self.screen.set_focus(self.commands)

    def action_network(self) -> None:
        live = self.link.live
        rows = [
            Row(safe("Open now", "bold")),
            *(list(text.connection_rows(live)) or [Row(dim("None."))]),
            GAP,
        ]
        rows += [
            Row(safe("Hosts in this session", "bold")),
            *(list(text.host_rows(live)) or [Row(dim("None."))]),
        ]
        self.context.attempt(self.context.ask(ChoiceDialog(self.context, "Network", rows)))

    def action_filter(self) -> None:
        self.filter.display = True
        self.screen.set_focus(self.filter)

    def action_back(self) -> None:
        self.filter.value, self.filter.display = "", False
        self.screen.set_focus(self.decisions)
        self.decisions.select(None)

    def on_input_changed(self) -> None:
        self.feed.filter(self.filter.value)
        self._show_feed()

    def on_input_submitted(self) -> None:
        self.filter.display = bool(self.filter.value)
        self.screen.set_focus(self.decisions)
