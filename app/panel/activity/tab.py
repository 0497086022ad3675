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
from ..kit.dialog import ChoiceDialog
from ..kit.line_input import LineInput
from ..kit.rows import Rows
from ..kit.sheet import GAP, Card, Row, fact
from ..kit.tab import PanelTab
from ..kit.text import LONG_RULE, clip, dim, safe
from ..kit.work import restart
from ..state.context import Context
from . import text
from .details import open_line, open_run
from .feed import MAX_LINES
from .line import FeedLine
from .loader import FeedLoader
from .offers import offer_for
from .run_text import COLUMN as RUN_COLUMN
from .run_text import run_line, run_summary
from .servers import server_rows
from .stop_dialog import offer_to_stop
from .timeline import Run

SHORT, TALL = 20, 30


class ActivityTab(PanelTab):
    KEYS: ClassVar[list[Hint]] = [
        ("↑↓", "Pick a line; End follows the feed again"),
        ("enter", "Open it, and grant a refusal at any scope"),
        ("d", "Every decision as a feed, or back to the timeline"),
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
            "d": "view", "g": "grant", "r": "revoke", "s": "stop", "n": "network",
            "slash": "filter", "escape": "back"
        }.items()
    ]  # fmt: skip

    def __init__(self, context: Context, loader: FeedLoader) -> None:
        super().__init__(context)
        self._loader, self.feed = loader, loader.feed
        self.decisions: Rows[FeedLine] = Rows(
            lambda line, width: text.feed_line(line, width, context), follow=True, id="feed", classes="card"
        )
        self.runs: Rows[Run] = Rows(
            lambda run, width: run_line(run, width, context, loader.feed.timeline.clients),
            follow=True,
            id="timeline",
            classes="card",
        )
        self.decisions.display = False
        self.commands: Rows[CommandInfo] = Rows(text.command_line, id="commands", classes="card")
        self.filter = LineInput(placeholder="Filter: refused, write, a path, a program…")
        self.network, self.detail = Card("Network"), Card("")
        self.offer: Offer | str = ""
        self._offered_for: FeedLine | None = None
        self._had_pick = False

    @property
    def listed(self) -> Rows[Run] | Rows[FeedLine]:
        return self.runs if self.runs.display else self.decisions

    @property
    def _run(self) -> Run | None:
        run = self.runs.selected if self.runs.display else None
        return run if run and run.command else None

    @property
    def _line(self) -> FeedLine | None:
        """The decision that `g` and `r` are about. For a command, that is its last refusal."""
        if not self.runs.display:
            return self.decisions.selected
        run = self.runs.selected
        return next(reversed(run.refusals if run.command else run.lines), None) if run else None

    def compose(self) -> ComposeResult:
        yield Vertical(self.commands, self.network, id="now")
        yield Vertical(self.filter, self.runs, self.decisions, self.detail)

    def on_mount(self) -> None:
        self.decisions.border_title, self.commands.border_title = "Decisions", "Running"
        self.runs.border_title = "Timeline"
        self.commands.empty = "Nothing is running."
        self.filter.display = False
        self.link.live_changed.subscribe(self, self._show_live)
        self.link.changed.subscribe(self, self._policy_changed)
        self._loader.changed.subscribe(self, self._show_feed)
        self.set_interval(1, self._tick)

    def _tick(self) -> None:
        if self.link.live.commands:
            self.commands.refresh()
            self.runs.refresh()

    def enter(self) -> None:
        self.screen.set_focus(self.listed)
        self._show_feed()
        self._show_live(None)
        self._policy_changed(None)

    def on_resize(self) -> None:
        self._show_live(None)

    def hints(self) -> list[Hint]:
        if self.filter.has_focus:
            return [("enter", "done"), ("escape", "clear")]
        if self.commands.has_focus:
            return [("s", "stop"), ("enter", "details"), ("tab", "back")]
        hints = [("enter", "open" if self._run else "explain")] if self.listed.selected else [("up", "pick")]
        if isinstance(self.offer, Offer):
            hints.insert(0, ("r", "revoke") if self.offer.scope else ("g", "grant"))
        stop = [("s", "stop")] if self.link.live.commands else []
        return [
            *hints,
            ("d", "decisions" if self.runs.display else "timeline"),
            ("slash", "filter"),
            *stop,
            ("n", "network"),
        ]

    def _policy_changed(self, _: None) -> None:
        if self.display and self.link.status:
            self._loader.read(MAX_LINES)
            self._explain()

    def _show_feed(self, _: None = None) -> None:
        if not self.display:
            return
        if self.runs.display:
            total = len(self.feed.timeline.runs)
            self.runs.replace(self.feed.shown_runs(), lambda run: (run.id, run.started, run.command))
        else:
            total = len(self.feed.lines)
            # The log's lines are made anew when more of it is read.
            self.decisions.replace(self.feed.shown, lambda line: line.stored)
        shown = len(self.listed.items)
        self.listed.border_subtitle = f"{total:,}" if shown == total else f"{shown:,} of {total:,}"
        self.listed.empty = (
            "No line matches. Escape clears the filter."
            if total
            else "Nothing has run yet. Start an agent with “sandgate pi”, or run a command under Try (4)."
        )
        if self._run:
            self._explain()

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
        self.runs.refresh()
        self.commands.border_subtitle = str(len(ids) or "")
        if self.commands.has_focus and not ids:
            self.screen.set_focus(self.listed)
        self.commands.display, self.commands.can_focus = bool(ids) or wide, bool(ids)
        most = self.app.size.height // (3 if wide else 12)
        hosts = list(text.host_rows(live, most))
        note = f"{len(live.connections)} open" if hosts else ""
        rows = [*list(server_rows(live))[:most], *hosts]
        # In a short pane, the details need its rows. `n` has it all.
        if not wide and self.app.size.height < (TALL if self.listed.selected else SHORT):
            rows = []
        self.network.show(rows or ([Row(dim("No host has been reached."))] if wide else []), note)
        if self.commands.has_focus:
            self._explain()

    def on_rows_moved(self) -> None:
        if self._had_pick != (picked := self.listed.selected is not None):
            self._had_pick = picked
            self._show_live(None)
        self._explain()

    def on_descendant_focus(self) -> None:
        if self.commands.has_focus and self.commands.cursor is None:
            self.commands.select(0)

    def _explain(self) -> None:
        line, width = self._line, self.listed.size.width - 2
        if line is not self._offered_for:
            self.offer, self._offered_for = "", line
        if self.commands.has_focus and (command := self.commands.selected):
            self.detail.border_title = "Command"
            brief = command.model_copy(update={"command": clip(safe(command.command), 2 * width - 12).plain})
            self.detail.show(text.command_details(brief, self.context))
        else:
            self._show_summary(line)
            if line:
                restart(self, self._find_offer, line)
        self.screen.refresh_bindings()

    def _show_summary(self, line: FeedLine | None) -> None:
        width = self.listed.size.width - 2
        if run := self._run:
            self.detail.border_title, rows = "Command", list(run_summary(run, width, self.context))
        elif line:
            self.detail.border_title = safe(headline(line.entry))
            rows = text.entry_summary(line.entry, width, self.context)
        else:
            self.detail.show([])
            return
        column = RUN_COLUMN if run else text.COLUMN
        if isinstance(offer := self.offer, Offer):
            key, does = ("r", "revokes ") if offer.scope else ("g", "grants ")
            words = dim(does) + clip(safe(offer.words), LONG_RULE + 8) + dim(f" ({offer.scope or 'session'})")
            rows.append(Row(words, safe(key.ljust(column), "bold $primary")))
        elif line:
            rows.append(fact("", dim(offer), column))
        self.detail.show(rows)

    async def _find_offer(self, line: FeedLine) -> None:
        try:
            offer = await offer_for(self.context, line.entry)
        except SandgateError:
            # With no session, or a target that no rule can name, there is nothing to offer.
            offer = ""
        if line is self._line and not self.commands.has_focus:
            self.offer = offer
            self._show_summary(line)
            self.screen.refresh_bindings()

    def on_rows_chosen(self) -> None:
        if self.commands.has_focus and (command := self.commands.selected):
            self.context.attempt(offer_to_stop(self.context, command))
        elif run := self._run:
            self.context.attempt(open_run(self.context, run))
        elif line := self._line:
            self.context.attempt(open_line(self.context, line))

    def _current_offer(self) -> Offer | None:
        fresh = self.listed.has_focus and self._offered_for is self._line
        return self.offer if fresh and isinstance(self.offer, Offer) else None

    def action_grant(self) -> None:
        if (offer := self._current_offer()) and not offer.scope:
            if offer.escalated or safe(offer.rule).cell_length > LONG_RULE or not self.detail.is_in_view:
                # Too much to grant on one key, or it may not have been read.
                assert self._offered_for
                self.context.attempt(open_line(self.context, self._offered_for))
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

    def action_view(self) -> None:
        self.runs.display, self.decisions.display = self.decisions.display, self.runs.display
        self.screen.set_focus(self.listed)
        self._show_feed()
        self._explain()

    def action_filter(self) -> None:
        self.filter.display = True
        self.screen.set_focus(self.filter)

    def action_back(self) -> None:
        self.filter.value, self.filter.display = "", False
        self.screen.set_focus(self.listed)
        self.listed.select(None)

    def on_input_changed(self) -> None:
        self.feed.filter(self.filter.value)
        self._show_feed()

    def on_input_submitted(self) -> None:
        self.filter.display = bool(self.filter.value)
        self.screen.set_focus(self.listed)
