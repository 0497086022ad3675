"""What every tab and dialog needs from the app."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any, TypeVar

from textual.app import App
from textual.notifications import SeverityLevel
from textual.screen import Screen
from textual.signal import Signal
from textual.worker import Worker

from sandbox_core.changes import summary
from sandbox_core.errors import SandgateError
from sandbox_core.locations import Locations
from sandbox_core.policy.text import visible

from .key_delay import KeyDelay
from .link import SessionLink
from .short_paths import shorten

Result = TypeVar("Result")
Revert = Callable[[], Awaitable[object]]
MAX_TOAST_LENGTH = 500
CHANGES_IN_A_TOAST = 5
# A reload this soon after the user's change is that change, coming back from the session.
RELOAD_SECONDS = 2
UNDO_HINT = "Press u to undo."


@dataclass(frozen=True)
class Change:
    description: str
    revert: Revert
    made: float = field(default_factory=time.monotonic)


class Context:
    def __init__(self, app: App[None], locations: Locations, key_delay_seconds: float) -> None:
        self.app = app
        self.link = SessionLink(app, locations)
        self.key_delay = KeyDelay(key_delay_seconds)
        self.files_changed: Signal[None] = Signal(app, "files")
        # Every screen counts the prompts, and gives way to one. The prompt's presenter sets these three.
        self.prompt_count = 0
        self.prompts_changed: Signal[None] = Signal(app, "prompts")
        self.no_prompt_showing = asyncio.Event()
        self.no_prompt_showing.set()
        self.history: list[Change] = []
        # Servers' ports that are no longer offered for publishing.
        self.ignored_ports: set[int] = set()
        # The command that destroyed many files, until it is undone or ignored.
        self.destructive: summary.Change | None = None
        # Each key starts its own worker. Without turns, an undo could overtake the change it is meant for.
        self._changing = asyncio.Lock()
        self._unshown: list[str] = []

    @property
    def locations(self) -> Locations:
        return self.link.locations

    def short(self, text: str) -> str:
        return shorten(text, self.locations.project, self.locations.home)

    def source(self, source: str) -> str:
        """A rule's source in a word, where it is one of the two usual files."""
        names = {self.locations.global_config: "global", self.locations.project_config: "project"}
        return names.get(source) or self.short(source)

    def toast(self, message: str, title: str = "", severity: SeverityLevel = "information") -> None:
        message = self.short(message)
        if len(message) > MAX_TOAST_LENGTH:
            message = message[:MAX_TOAST_LENGTH] + "…"
        # In a side pane, a stack of toasts would hide the tab.
        self.app.clear_notifications()
        seconds = 4 if severity == "information" else 10
        self.app.notify(
            visible(message, multiline=True), title=title, severity=severity, timeout=seconds, markup=False
        )

    def attempt(self, work: Coroutine[Any, Any, object]) -> Worker[None]:
        """Do something in the background, and show its error if it has one."""

        async def reporting() -> None:
            try:
                await work
            except SandgateError as error:
                self.toast(error.message, error.title, "error")

        return self.app.run_worker(reporting())

    async def ask(self, dialog: Screen[Result]) -> Result:
        """Show a dialog and wait for its answer. Nothing ever opens on top of a prompt."""
        while not self.no_prompt_showing.is_set():
            await self.no_prompt_showing.wait()
        return await self.app.push_screen(dialog, wait_for_dismiss=True)

    async def reloaded(self, reported: list[str]) -> None:
        """The toast waits out any prompt, so that an outside edit is not missed."""
        self._unshown += reported
        await self.no_prompt_showing.wait()
        changes, self._unshown = self._unshown, []
        if not changes:
            return
        shown = [self.short(change) for change in changes[:CHANGES_IN_A_TOAST]]
        if hidden := len(changes) - len(shown):
            shown.append(f"And {hidden:,} more: see Status.")
        if self.history and time.monotonic() - self.history[-1].made < RELOAD_SECONDS:
            shown.append(UNDO_HINT)
        self.files_changed.publish(None)
        self.toast("\n".join(shown), "Config reloaded")

    async def change(self, description: str, make: Callable[[], Awaitable[Revert]]) -> None:
        """Make a change in its turn. `make` returns what takes it back."""
        async with self._changing:
            self.history.append(Change(description, await make()))
        self.files_changed.publish(None)
        self.toast(f"{description}\n{UNDO_HINT}")

    async def undo(self) -> None:
        async with self._changing:
            if not self.history:
                self.toast("There is nothing to undo.")
                return
            change = self.history.pop()
            await change.revert()
        self.files_changed.publish(None)
        self.toast(change.description, "Undone")
