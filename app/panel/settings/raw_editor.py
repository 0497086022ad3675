"""A config file as text. It saves nothing invalid, and loses neither the user's edit nor an outside one."""

import asyncio
import contextlib
import re
from collections.abc import Iterable
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widget import Widget
from textual.widgets import TextArea

from sandbox_core.errors import ConfigError, SandgateError, UsageError
from sandbox_core.policy.types import Scope

from ..kit.dialog import Dialog, confirm
from ..kit.line_input import masked
from ..kit.sheet import Row, Sheet, bullet, error_row, warning_row
from ..kit.text import dim, safe
from ..kit.work import restart
from ..state.context import Context
from .entry import SETTLE_SECONDS
from .files import change, editor_of
from .merge import merge

POLL_SECONDS = 0.5
NEW_FILE = "{\n  \n}\n"
# A text that is not closed yet runs to the end of the line.
_STRING = r'"(?:[^"\\]|\\.)*+"?'
_TOKENS = rf"(?P<key>{_STRING}(?=\s*:))|(?P<text>{_STRING})|(?P<comment>//.*)|(?P<word>[\w.-]+)"


class JsonArea(TextArea):
    def get_line(self, line_index: int) -> Text:
        line = super().get_line(line_index)
        line.plain = "\t".join(map(masked, line.plain.split("\t")))
        theme = self.app.current_theme
        colours = {"key": theme.secondary, "text": theme.success, "word": theme.primary, "comment": "dim"}
        for token in re.finditer(_TOKENS, line.plain):
            line.stylize((colours[token.lastgroup or "text"] or "").removeprefix("ansi_"), *token.span())
        return line


class RawEditor(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "save", show=False, priority=True)]

    def __init__(self, context: Context, scope: Scope, text: str | None) -> None:
        self._editor, self._scope = editor_of(context), scope
        hints = [("ctrl+s", "save"), ("ctrl+z", "undo"), ("escape", "close")]
        super().__init__(context, context.short(self._editor.path(scope)), hints)
        # What was on disk when the text in the box last agreed with it.
        self._base = text
        self.area = JsonArea(text or NEW_FILE, show_line_numbers=True, compact=True, tab_behavior="indent")
        self.area.indent_width, self.area.cursor_blink = 2, False
        self._pristine = self.area.text
        self.verdict, self.outside = Sheet(classes="verdict"), Sheet()

    def contents(self) -> Iterable[Widget]:
        return self.area, self.outside, self.verdict

    def on_mount(self) -> None:
        self.set_focus(self.area)
        self.set_interval(POLL_SECONDS, self._watch_disk)
        restart(self, self._check, go_there=True)

    def on_text_area_changed(self) -> None:
        restart(self, self._check)

    async def _check(self, go_there: bool = False) -> None:
        await asyncio.sleep(SETTLE_SECONDS)
        try:
            warnings = await asyncio.to_thread(self._editor.check_raw, self._scope, self.area.text)
        except SandgateError as error:
            self._show_error(error, go_there)
        else:
            rows = [bullet("!", self.context.short(warning), "$warning") for warning in warnings]
            self.verdict.show(rows or [bullet("✓", dim("Valid."), "$success")])

    def _show_error(self, error: SandgateError, go_there: bool) -> None:
        message = self.context.short(error.message)
        if isinstance(error, ConfigError) and error.line and error.file == self._editor.path(self._scope):
            message = f"Line {error.line}, column {error.column}: {error.problem}"
            if go_there:
                self.area.move_cursor((error.line - 1, (error.column or 1) - 1), center=True)
        self.verdict.show([error_row(message)])

    def _watch_disk(self) -> None:
        # A file that cannot be read now may be readable at the next look. If not, saving says why.
        with contextlib.suppress(ConfigError):
            if (on_disk := self._editor.read_raw(self._scope)) == self._base:
                return
            if self.area.text == self._pristine:
                self._load(on_disk, on_disk or NEW_FILE, "The file changed outside. This is its new text.")
                self._pristine = self.area.text
            else:
                self._show_note("The file changed outside. Saving will join both edits.")

    def _load(self, on_disk: str | None, text: str, note: str) -> None:
        cursor, self._base = self.area.cursor_location, on_disk
        self.area.replace(text, (0, 0), self.area.document.end)
        self.area.move_cursor(cursor)
        self._show_note(note)

    def _show_note(self, note: str) -> None:
        self.outside.show([warning_row(note)])

    def action_save(self) -> None:
        self.context.attempt(self._save())

    async def _save(self) -> None:
        scope, text, base = self._scope, self.area.text, self._base
        try:
            if (on_disk := self._editor.read_raw(scope)) != base:
                joined, collided = merge(base or NEW_FILE, text, on_disk or NEW_FILE)
                advice = (
                    "Both are marked: keep what you want"
                    if collided
                    else "It is joined with yours: look it over"
                )
                self._load(on_disk, joined, f"There was an outside edit. {advice}, and save again.")
                return
            await change(
                self.context,
                scope,
                "Saved the file",
                "your edit of the file",
                lambda it: it.write_raw(scope, text, base),
            )
        except SandgateError as error:
            self._show_error(error, go_there=True)
        else:
            self.close(None)

    def action_cancel(self) -> None:
        self.context.attempt(self._leave())

    async def _leave(self) -> None:
        rows = [Row(safe("Your edits have not been saved."))]
        if self.area.text == self._pristine or await confirm(
            self.context, "Discard?", rows, "Go on editing", "Discard"
        ):
            self.close(None)


async def edit_raw(context: Context, scope: Scope) -> None:
    await context.ask(RawEditor(context, scope, editor_of(context).read_raw(scope)))


async def edit_broken(context: Context) -> None:
    """Open the file that the session found broken."""
    status, editor = context.link.status, editor_of(context)
    if status is None or status.problem is None:
        return
    for scope in (Scope.PROJECT, Scope.GLOBAL):
        if status.problem.file == editor.path(scope):
            await edit_raw(context, scope)
            return
    raise UsageError(f"That is another tool's file, so fix it in your own editor. {status.problem.message}")
