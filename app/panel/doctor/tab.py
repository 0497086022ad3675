"""The Doctor tab: what this machine can enforce, and the fixes."""

import asyncio
from collections.abc import Iterator
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content

from sandbox_core.checks import Check
from sandbox_core.doctor import try_backends, try_basics
from sandbox_core.locations import Locations

from ..kit.bar import Hint
from ..kit.sheet import Card, Row, bullet
from ..kit.tab import PanelTab
from ..kit.text import dim, label, safe, safe_lines
from ..state.context import Context
from ..status.text import backend_rows

BASICS = "Basics"


def _probe(locations: Locations) -> dict[str, list[Check]]:
    basics, settings = try_basics(locations, [])
    return {BASICS: basics, **try_backends(locations, [], settings)}


class DoctorTab(PanelTab):
    KEYS: ClassVar[list[Hint]] = [("r", "Try every mechanism again"), ("a", "The backend's actions")]
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "probe", show=False),
        Binding("a", "app.backend", show=False),
    ]

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.scroller = VerticalScroll()
        self.report: dict[str, list[Check]] | None = None
        self._probing = False
        self._in_use, self._progress = Card("In use"), Card("Checking")
        self._first, self._others = Vertical(classes="column"), Vertical(classes="column")

    def compose(self) -> ComposeResult:
        with self.scroller:
            yield from (self._in_use, self._progress, Vertical(self._first, self._others, classes="columns"))

    def on_mount(self) -> None:
        self.link.changed.subscribe(self, self._show_backend)

    def enter(self) -> None:
        self.screen.set_focus(self.scroller)
        self._show_backend(None)
        if self.report is None:
            self.action_probe()

    def hints(self) -> list[Hint]:
        backend = self.link.status and self.link.status.backend
        return [
            ("r", "check again"),
            *([("a", "backend")] if backend and backend.actions else []),
            ("q", "quit"),
        ]

    def _show_backend(self, _: None) -> None:
        backend = self.link.status and self.link.status.backend
        self._in_use.show(backend_rows(backend, self.context.short) if backend else [])

    def action_probe(self) -> None:
        if not self._probing:
            self._probing = True
            self.context.attempt(self._probe_and_show())

    async def _probe_and_show(self) -> None:
        self._progress.show([Row(dim("Trying each mechanism on this machine…"))])
        try:
            report = await asyncio.to_thread(_probe, self.context.locations)
        finally:
            self._probing = False
            self._progress.show([])
        for column in (self._first, self._others):
            await column.remove_children()
        for index, (name, checks) in enumerate(report.items()):
            # The basics and the strongest backend come first. The others are there to fall back on.
            spare = index > 1
            card = Card(name)
            await (self._others if spare else self._first).mount(card)
            card.show(self._rows(checks), f"{sum(check.passed for check in checks)} of {len(checks)}")
            if name != BASICS:
                card.border_title = safe(f"{name} ") + self._verdict(name, checks, spare)
        self.report = report

    def _rows(self, checks: list[Check]) -> Iterator[Row]:
        for check in checks:
            mark, colour = (
                ("✓", "$success")
                if check.passed
                else ("✗", "$error")
                if check.required
                else ("!", "$warning")
            )
            yield bullet(mark, safe(check.name, "" if check.passed else "bold"), colour)
            if check.detail:
                yield bullet(" ", safe_lines(self.context.short(check.detail), "dim"))
            if check.fix and not check.passed:
                yield Row(safe_lines(check.fix), safe("  Fix ", "bold $primary"))

    def _verdict(self, name: str, checks: list[Check], spare: bool) -> Content:
        failed = [check for check in checks if not check.passed]
        if not any(check.required for check in failed):
            return label("weaker", "$warning") if failed else label("works", "$success")
        in_use = self.link.status and self.link.status.backend and self.link.status.backend.name == name
        return dim("optional") if spare and not in_use else label("unavailable", "$error")
