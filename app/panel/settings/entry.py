"""Asks for one value, and checks it as it is typed."""

import asyncio
from collections.abc import Iterable

from textual.widget import Widget

from sandbox_core.config.schema.declaration import Setting
from sandbox_core.errors import SandgateError

from ..kit.dialog import Dialog
from ..kit.line_input import LineInput
from ..kit.paths import PathSuggester, completions
from ..kit.sheet import Row, Sheet, bullet, error_row
from ..kit.text import clip, dim
from ..kit.work import restart
from ..state.context import Context
from .coverage import PATH_FORMATS, coverage_rows

# Lets a burst of typing pass before the disk is searched.
SETTLE_SECONDS = 0.05


class EntryDialog(Dialog[str | float]):
    def __init__(self, context: Context, title: str, field: Setting, text: str = "") -> None:
        self._is_path = field.hints.get("format") in PATH_FORMATS
        hints = [("enter", "save"), *([("tab", "complete")] if self._is_path else []), ("escape", "cancel")]
        super().__init__(context, title, hints)
        self._field = field
        self.input = LineInput(text, suggester=PathSuggester(context) if self._is_path else None)
        self.verdict = Sheet(classes="verdict")

    def contents(self) -> Iterable[Widget]:
        return Sheet([Row(dim(self._field.description))]), self.input, self.verdict

    def on_mount(self) -> None:
        self.set_focus(self.input)

    def on_input_changed(self, event: LineInput.Changed) -> None:
        restart(self, self._check, event.value)

    async def _check(self, text: str) -> None:
        await asyncio.sleep(SETTLE_SECONDS)
        try:
            rows = await asyncio.to_thread(self._verdict_rows, text) if text else []
        except SandgateError as error:
            rows = [error_row(error.message)]
        self.verdict.show(rows)

    def _verdict_rows(self, text: str) -> list[Row]:
        self._field.parse(text)
        rows = coverage_rows(self._field, text, self.context.locations)
        found = completions(text, self.context.locations) if self._is_path else []
        if len(found) > 1:
            names = "  ".join(path[text.rfind("/") + 1 :] for path in found[:20])
            rows.append(bullet(" ", clip(dim(names), 72)))
        return rows

    def on_input_submitted(self, event: LineInput.Submitted) -> None:
        try:
            self.close(self._field.parse(event.value))
        except SandgateError as error:
            self.verdict.show([error_row(error.message)])
