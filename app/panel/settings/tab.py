"""The Settings tab: a form drawn from the config's models, for one scope at a time."""

import asyncio
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content

from sandbox_core.config.schema.declaration import Kind, describe
from sandbox_core.config.schema.models import SandboxFile
from sandbox_core.errors import SandgateError
from sandbox_core.policy.types import DEFAULT, Scope

from ..kit.bar import Bar, Hint
from ..kit.line_input import LineInput
from ..kit.rows import Rows
from ..kit.sheet import Card, Row, bullet
from ..kit.tab import PanelTab
from ..kit.text import BLANK, DIVIDER, clip, dim, safe, safe_lines, spread
from ..kit.work import restart
from ..state.context import Context
from .coverage import coverage_rows
from .edits import Edits
from .entry import SETTLE_SECONDS
from .files import editor_of, read_files
from .form import File, FormLine, LineRole, grant_lines, page
from .outside_editor import edit_outside
from .raw_editor import edit_raw
from .values import value_text, value_words

PREVIEW_LENGTH = 4000
_SCOPES = (Scope.PROJECT, Scope.GLOBAL)
_UNPICKABLE = (LineRole.GAP, LineRole.HEADING)
_ENTER_WORDS = {LineRole.HOLDER: "add", LineRole.MEMBER: "open", LineRole.GRANT: "to a file"}
_REMOVE_WORDS = {LineRole.VALUE: "reset", LineRole.GRANT: "revoke"}


def _value_colour(value: object) -> str:
    return "$success" if value is True else "dim" if value is False or value is None else "$secondary"


def _searched(line: FormLine) -> str:
    if line.role is LineRole.VALUE:
        return f"{line.title}\n{value_words(line.field, line.value)}\n{value_text(line.value)}".lower()
    # A member's own page is not open, but what it holds can be found.
    return f"{line.title}\n{line.value if line.role is LineRole.MEMBER else ''}".lower()


class ScopeBar(Bar):
    scope = Scope.PROJECT
    file = ""

    def parts(self, width: int) -> list[tuple[Content, str]]:
        parts = [
            (safe(f" ● {it.title()} ", "bold $secondary"), "")
            if it is self.scope
            else (dim(f" ○ {it.title()} "), "s")
            for it in _SCOPES
        ]
        room = width - sum(text.cell_length for text, _ in parts) - 1
        return [*parts, (spread(BLANK, clip(dim(self.file), room, keep_end=True), room), "r")]


class SettingsTab(PanelTab):
    KEYS: ClassVar[list[Hint]] = [
        ("enter", "Change a value, open a sandbox, or move a session grant to a file"),
        ("a", "Add to this list"),
        ("d", "Remove an entry, or reset a value"),
        ("s", "Project or global scope"),
        ("m", "Move a rule between the project's file and the global one"),
        ("/", "Find a name or a value; ↓ goes to the next"),
        ("r", "Edit the raw file"),
        ("E", "Edit it in $EDITOR"),
        ("esc", "Back"),
    ]
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space,e", "edit", show=False),
        Binding("a,plus", "add", show=False),
        Binding("d,delete", "remove", show=False),
        Binding("s", "scope", show=False),
        Binding("r", "raw", show=False),
        Binding("m", "move", show=False),
        Binding("E", "outside", show=False),
        Binding("down", "next_match", show=False),
        Binding("slash", "find", show=False),
        Binding("escape", "back", show=False),
    ]

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.scope = Scope.PROJECT
        self._root = describe(SandboxFile, "Settings")
        self._files: list[File] = []
        self._own_file = ""
        # The members whose pages are open, the outermost first.
        self._pages: list[FormLine] = []
        self.scopes, self.about = ScopeBar(), Card("", id="about")
        self.preview = Card("The file", id="preview")
        self.finder = LineInput(placeholder="Find a name or a value")
        self.form: Rows[FormLine] = Rows(
            self._line,
            selectable=lambda line: line.role not in _UNPICKABLE,
            classes="card",
        )

    def compose(self) -> ComposeResult:
        yield from (self.scopes, self.finder, self.form, Vertical(self.about, self.preview, id="side"))

    def on_mount(self) -> None:
        self.finder.display = False
        for signal in (self.link.changed, self.context.files_changed):
            signal.subscribe(self, self._reread)

    def enter(self) -> None:
        self.screen.set_focus(self.form)
        self._reread(None)

    def hints(self) -> list[Hint]:
        if self.finder.has_focus:
            return [("enter", "go"), ("down", "next"), ("escape", "cancel")]
        hints = [("escape", "back")] if self._pages else []
        if line := self.form.selected:
            hints.append(("enter", _ENTER_WORDS.get(line.role, "edit")))
            if line.role in (LineRole.ENTRY, LineRole.MEMBER):
                hints.append(("a", "add"))
            if line.role is not LineRole.HOLDER and (line.role is not LineRole.VALUE or self._is_own(line)):
                hints.append(("d", _REMOVE_WORDS.get(line.role, "remove")))
            if line.role is LineRole.ENTRY and line.source != DEFAULT:
                hints.append(("m", "move"))
        undo = [("u", "undo")] if self.context.history.done else []
        return [*hints, ("s", "scope"), *undo, ("slash", "find"), ("r", "raw"), ("E", "$EDITOR")]

    def _reread(self, _: None) -> None:
        if self.display:
            restart(self, self._read)

    async def _read(self) -> None:
        editor = editor_of(self.context)
        self._own_file = editor.path(self.scope)
        self.scopes.scope, self.scopes.file = self.scope, self.context.short(self._own_file)
        self.scopes.refresh()
        try:
            text = editor.read_raw(self.scope) or "Not made yet. Your first change makes it."
            self.preview.show([Row(safe_lines(text[:PREVIEW_LENGTH], "dim"))], "r edits it")
            self._files = await asyncio.to_thread(read_files, editor, self.scope)
        except SandgateError as error:
            self._files, self.form.empty = [], f"{self.context.short(error.message)} Press f to fix it."
        self._show()

    def _show(self, goal: FormLine | None = None) -> None:
        # An open page closes if an undo or an outside edit took its member away.
        while self._pages and not any(file.at(self._pages[-1].keys) is not None for file in self._files):
            self._pages.pop()
        keys = self._pages[-1].keys if self._pages else ()
        lines = page(self._root, keys, self._files, self.scope) if self._files else []
        if lines and not self._pages and self.link.status:
            lines[:0] = grant_lines(
                self._root, [it for it in self.link.status.rules if it.scope is Scope.SESSION]
            )
        wanted = goal or self.form.selected
        identities = [line.identity for line in lines]
        found = wanted and wanted.identity in identities
        self.form.show(
            lines, identities.index(wanted.identity) if wanted and found else self.form.cursor or 0
        )
        self.form.select(self.form.cursor)
        names = [f"{self.scope.title()} settings", *(line.title for line in self._pages)]
        self.form.border_title = safe(" › ".join(names[-2:]))

    def _is_own(self, line: FormLine) -> bool:
        return line.source == self._own_file or (bool(self._pages) and line.source != DEFAULT)

    def _line(self, line: FormLine, width: int) -> Content:
        if line.role is LineRole.GAP:
            return BLANK
        if line.role is LineRole.HEADING:
            return safe(f"{line.title} ", "bold $primary") + safe(
                "─" * (width - len(line.title) - 1), DIVIDER
            )
        if line.role is LineRole.HOLDER:
            return spread(safe(line.title), dim("+ add  "), width)
        if line.grant:
            kind = "escalate" if line.grant.escalated else line.grant.action
            return spread(safe(f"{kind:<9}", "$success") + safe(line.title), BLANK, width, keep_end=True)
        own = self._is_own(line)
        source = BLANK if own else clip(dim(self.context.source(line.source)), 16, keep_end=True)
        if line.role is LineRole.VALUE:
            value = clip(
                safe(
                    value_words(line.field, line.value), ("bold " if own else "") + _value_colour(line.value)
                ),
                width // 2,
            )
            origin = BLANK if line.source == DEFAULT or own else source + dim(" · ")
            return spread(safe(line.title), origin + value + safe(" •" if own else "  ", "$secondary"), width)
        mark = dim(" ›") if line.role is LineRole.MEMBER else safe(" •" if own else "  ", "$secondary")
        name = safe(line.title, "bold $secondary" if own else "$secondary")
        if line.title == ".":
            name += dim("  the project")
        return Content("  ") + spread(name, source + mark, width - 2, keep_end=True)

    def on_rows_moved(self) -> None:
        restart(self, self._explain, self.form.selected)
        self.screen.refresh_bindings()

    async def _explain(self, line: FormLine | None) -> None:
        if line is None:
            self.about.show([])
            return
        self.about.border_title = safe("Session grant" if line.grant else line.field.title)
        about = (
            "It ends with the agent, unless you move it to a file." if line.grant else line.field.description
        )
        rows = [Row(safe(about))]
        if line.role is LineRole.VALUE and line.source != DEFAULT and not line.field.required:
            default = value_words(line.field, line.field.default)
            rows.append(Row(dim(f"Set in {self.context.short(line.source)}. The default is {default}.")))
        name = "" if line.grant else ".".join(map(str, line.keys))
        self.about.show(rows, name)
        if line.role is LineRole.ENTRY:
            await asyncio.sleep(SETTLE_SECONDS)
            try:
                found = await asyncio.to_thread(coverage_rows, line.field, line.value, self.context.locations)
            except SandgateError as error:
                found = [bullet("✗", error.message, "$error")]
            self.about.show([*found, *rows], name)

    def on_rows_chosen(self) -> None:
        self.action_edit()

    def action_edit(self) -> None:
        if (line := self.form.selected) is None:
            return
        if line.role is LineRole.MEMBER and line.field.kind is Kind.SECTION:
            self._pages.append(line)
            self.form.cursor = None
            self._show()
        else:
            self.context.attempt(Edits(self.context, self.scope).edit(line))

    def action_add(self) -> None:
        if (line := self.form.selected) and line.role in (LineRole.HOLDER, LineRole.ENTRY, LineRole.MEMBER):
            above = reversed(self.form.items[: (self.form.cursor or 0) + 1])
            holder = next(line for line in above if line.role is LineRole.HOLDER)
            self.context.attempt(Edits(self.context, self.scope).add(holder))

    def action_remove(self) -> None:
        if (line := self.form.selected) and line.role is not LineRole.HOLDER:
            self.context.attempt(Edits(self.context, self.scope).remove(line))

    def action_scope(self) -> None:
        self.scope = Scope.GLOBAL if self.scope is Scope.PROJECT else Scope.PROJECT
        self._pages.clear()
        self._reread(None)

    def action_raw(self) -> None:
        self.context.attempt(edit_raw(self.context, self.scope))

    def action_find(self) -> None:
        self.finder.display = True
        self.screen.set_focus(self.finder)

    def on_input_changed(self) -> None:
        self._find(0)

    def _find(self, start: int) -> None:
        """Go to the first match from this line on. Names and values count before descriptions."""
        if not (wanted := self.finder.value.strip().lower()):
            return
        lines = [(i, line) for i, line in enumerate(self.form.items) if line.role not in _UNPICKABLE]
        named = [i for i, line in lines if wanted in _searched(line)]
        found = named or [i for i, line in lines if wanted in f"{line.keys} {line.field.description}".lower()]
        index = next((i for i in found if i >= start), next(iter(found), None))
        self.form.border_subtitle = (
            "no match" if index is None else f"{found.index(index) + 1} of {len(found)}"
        )
        if index is not None:
            self.form.select(index)

    def action_next_match(self) -> None:
        self._find((self.form.cursor or 0) + 1)

    def action_move(self) -> None:
        if line := self.form.selected:
            self.context.attempt(Edits(self.context, self.scope).move(line))

    def action_outside(self) -> None:
        self.context.attempt(edit_outside(self.context, self.scope))

    def on_input_submitted(self) -> None:
        self.action_back()

    def action_back(self) -> None:
        if self.finder.display:
            self.finder.value, self.finder.display = "", False
            self.form.border_subtitle = ""
            self.screen.set_focus(self.form)
        elif self._pages:
            self._show(self._pages.pop())
