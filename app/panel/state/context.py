"""What every tab and dialog needs from the app."""

import asyncio
import time
from collections.abc import Coroutine
from dataclasses import dataclass
from typing import Any, TypeVar

from textual.app import App
from textual.notifications import SeverityLevel
from textual.screen import Screen
from textual.signal import Signal
from textual.worker import Worker

from sandbox_core.changes import summary
from sandbox_core.errors import SandgateError
from sandbox_core.locations import Locations
from sandbox_core.protocol.replies import Prompt

from .channel import Channel
from .history import History, Make
from .key_delay import KeyDelay
from .link import SessionLink
from .projects import Projects
from .short_paths import shorten

Result = TypeVar("Result")
MAX_NOTICE_LENGTH = 500
CHANGES_IN_A_NOTICE = 5
# A reload this soon after the user's change is that change, coming back from the session.
RELOAD_SECONDS = 2
UNDO_HINT = "Press u to undo."


@dataclass(frozen=True)
class Notice:
    title: str
    message: str
    severity: SeverityLevel


@dataclass(frozen=True)
class Missed:
    """A prompt that timed out."""

    channel: Channel
    prompt: Prompt


class Context:
    def __init__(
        self, app: App[None], locations: Locations, key_delay_seconds: float, every_project: bool = False
    ) -> None:
        self.app = app
        self.link = SessionLink(app, locations, starts=not every_project)
        self.projects = Projects(app, locations, every_project)
        self.key_delay = KeyDelay(key_delay_seconds)
        self.files_changed: Signal[None] = Signal(app, "files")
        # Every screen counts the prompts, and gives way to one. The prompt's presenter sets these four.
        self.prompt_count = 0
        self.missed: list[Missed] = []
        self.prompts_changed: Signal[None] = Signal(app, "prompts")
        self.no_prompt_showing = asyncio.Event()
        self.no_prompt_showing.set()
        self.history = History()
        # Servers' ports that are no longer offered for publishing.
        self.ignored_ports: set[int] = set()
        # The command that destroyed many files, until it is undone or ignored.
        self.destructive: summary.Change | None = None
        self.notice: Notice | None = None
        self.notice_changed: Signal[None] = Signal(app, "notice")
        self._unshown: list[str] = []
        # When the user last changed something, and what was said of it.
        self._last_change = float("-inf"), ""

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
        """Say something for a few seconds, in place of what was said before."""
        notice = self.notice = Notice(title, self.short(message)[:MAX_NOTICE_LENGTH], severity)
        self.notice_changed.publish(None)
        seconds = 6 if severity == "information" else 12
        self.app.set_timer(seconds, lambda: self.dismiss_notice() if self.notice is notice else None)

    def dismiss_notice(self) -> None:
        self.notice = None
        self.notice_changed.publish(None)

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

    async def reloaded(self, reported: list[str], broken: bool) -> None:
        """The notice waits out any prompt, so that an outside edit is not missed."""
        self._unshown += reported
        await self.no_prompt_showing.wait()
        changes, self._unshown = self._unshown, []
        if not changes:
            return
        shown = [self.short(change) for change in changes[:CHANGES_IN_A_NOTICE]]
        if hidden := len(changes) - len(shown):
            shown.append(f"And {hidden:,} more: see Status.")
        self.files_changed.publish(None)
        when, said = self._last_change
        if broken:
            self.toast("\n".join(shown), "Config not loaded", "error")
        elif time.monotonic() - when < RELOAD_SECONDS:
            self.toast("\n".join([said, *shown]))
        else:
            self.toast("\n".join(shown), "Config reloaded")

    async def change(self, said: str, what: str, make: Make, again: Make | None = None) -> None:
        """Make a change that can be undone. `again` redoes it, where `make` cannot."""
        await self.history.make(what, make, again or make)
        self._changed(f"{said} {UNDO_HINT}")

    async def undo(self) -> None:
        self._changed(await self.history.undo())

    async def redo(self) -> None:
        self._changed(await self.history.redo())

    def _changed(self, said: str) -> None:
        self._last_change = time.monotonic(), said
        self.files_changed.publish(None)
        self.toast(said)
