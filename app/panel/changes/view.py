"""The list of changes, and one change's files with their diffs."""

from collections.abc import Iterable
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widget import Widget

from sandbox_core.changes.summary import Change, undone
from sandbox_core.protocol.changes import ChangeDetail, ChangedPath, ChangeList, ListChanges, ShowChange
from sandbox_core.protocol.events import ChangeRecorded, Event
from sandbox_core.wording import changes as wording

from ..kit.dialog import Dialog
from ..kit.rows import Rows
from ..kit.sheet import Row, Sheet, fact, warning_row
from ..kit.text import dim, safe
from ..state.context import Context
from . import text
from .undoing import undo


async def open_changes(context: Context) -> None:
    await context.ask(ChangesDialog(context, await context.link.ask(ListChanges())))


async def open_change(context: Context, number: int) -> None:
    await context.ask(FilesDialog(context, await context.link.ask(ShowChange(change=number))))


class _Browser(Dialog[None]):
    """A list above the details of its selected row."""

    ACTS = True

    def __init__(self, context: Context, title: str, hints: list[tuple[str, str]]) -> None:
        super().__init__(context, title, [*hints, ("escape", "close")])
        self.box.add_class("-changes")
        self.sheet = Sheet()
        self.scroller = VerticalScroll(self.sheet, can_focus=False)


class ChangesDialog(_Browser):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("z", "undo", show=False)]

    def __init__(self, context: Context, found: ChangeList) -> None:
        super().__init__(context, "Changes", [("enter", "files"), ("z", "undo")])
        self._found = found
        self.rows = Rows[Change](lambda change, width: text.change_line(change, self._found.undone, width))
        self.rows.empty = wording.NOTHING_YET

    def contents(self) -> Iterable[Widget]:
        return self.rows, self.scroller

    def on_mount(self) -> None:
        self.rows.show(self._found.changes, 0)
        self.context.link.received.subscribe(self, self._hear)

    def _hear(self, event: Event) -> None:
        # Asking again would end a busy job's change each time, and so bring the next event.
        if isinstance(event, ChangeRecorded):
            changes = {change.id: change for change in (*self._found.changes, event.change)}
            self._found.changes = sorted(changes.values(), key=lambda change: -change.id)
            self._found.undone = undone(self._found.changes[::-1])
            # The cursor stays on its change, so that a key never meets one that has just arrived.
            ids = [change.id for change in self._found.changes]
            self.rows.show(self._found.changes, ids.index(self.rows.selected.id) if self.rows.selected else 0)
            self.on_rows_moved()

    def on_rows_moved(self) -> None:
        if change := self.rows.selected:
            status = [] if change.status is None else [f"exit {change.status}"]
            facts = [wording.when(change), *status, *wording.notes(change, self._found.undone)]
            rows = [Row(safe(change.command, "bold")), Row(dim(" · ".join(facts)))]
            rows += [fact("Paths", counts)] if (counts := wording.counts(change)) else []
            self.sheet.show([*rows, *map(warning_row, filter(None, [wording.shortfall(change)]))])

    def on_rows_chosen(self) -> None:
        if change := self.rows.selected:
            self.context.attempt(open_change(self.context, change.id))

    def action_undo(self) -> None:
        if change := self.rows.selected:
            self.context.attempt(undo(self.context, change.id))


class FilesDialog(_Browser):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("z", "undo_file", show=False),
        Binding("Z", "undo_all", show=False),
        Binding("pageup", "page(-1)", show=False, priority=True),
        Binding("pagedown", "page(1)", show=False, priority=True),
    ]

    def __init__(self, context: Context, detail: ChangeDetail) -> None:
        hints = [("z", "undo file"), ("Z", "undo all"), ("pagedown", "diff")]
        super().__init__(context, f"Change {wording.title(detail.change, 24)}", hints)
        self._detail, project = detail, context.locations.project
        self.rows = Rows[ChangedPath](
            lambda line, width: text.path_line(line, project, width), classes="-files"
        )
        self.rows.empty = wording.shortfall(detail.change) or ""
        if detail.more:
            self.box.border_subtitle = safe(f"{detail.more:,} more are not listed")

    def contents(self) -> Iterable[Widget]:
        return self.rows, self.scroller

    def on_mount(self) -> None:
        self.rows.show(self._detail.paths, 0)

    def on_rows_moved(self) -> None:
        if line := self.rows.selected:
            self.context.attempt(self._show_diff(line))

    async def _show_diff(self, line: ChangedPath) -> None:
        rows = [
            Row(
                safe(f"{line.change} ")
                + safe(wording.path_text(line, self.context.locations.project), "bold")
            )
        ]
        if line.kind != "folder" and self.rows.selected is line:
            request = ShowChange(change=self._detail.change.id, diff=True, only=[line.path], limit=2)
            for found in (await self.context.link.ask(request)).paths:
                rows += (
                    text.diff_rows(found) if (found.path, found.change) == (line.path, line.change) else ()
                )
        if self.rows.selected is line:
            self.sheet.show(rows)
            self.scroller.scroll_home(animate=False)

    def action_page(self, direction: int) -> None:
        self.scroller.scroll_relative(y=direction * max(1, self.scroller.size.height - 1), animate=False)

    def action_undo_file(self) -> None:
        if line := self.rows.selected:
            self.context.attempt(undo(self.context, self._detail.change.id, line.path))

    def action_undo_all(self) -> None:
        self.context.attempt(undo(self.context, self._detail.change.id))
