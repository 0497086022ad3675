"""The Textual app: it joins the session, the screens and the keyboard."""

import asyncio
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from textual import events
from textual.app import App, SystemCommand
from textual.await_complete import AwaitComplete
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widget import Widget

from sandbox_core.locations import Locations
from sandbox_core.policy.text import visible
from sandbox_core.policy.types import Scope
from sandbox_core.protocol.events import Audited, ChangeRecorded, Event, PromptClosed, PromptShown, Reloaded

from . import controls, grants
from .activity import servers
from .activity.loader import FeedLoader
from .changes.alert import alarming
from .credentials.dialog import CredentialsDialog
from .keyboard import Keyboard
from .kit import themes
from .kit.state_line import alarm
from .main_screen import TABS, MainScreen
from .prompt import missed
from .prompt.presenter import PromptPresenter
from .state.channel import Channel
from .state.context import Context
from .state.key_delay import KEY_DELAY_SECONDS
from .state.link import LinkState

WARM_UP_SECONDS = 0.5
WIDE = 100
TALL = 32
# The panel's other changes are in its history already.
_BEYOND_UNDO = ("trust ", "undo ", "revoke credential ")
_COMMANDS = [
    ("Turn the sandbox off or on", "For this session", "switch"),
    ("Change the level", "Read-only, write or yolo", "level"),
    ("Switch sandbox", "Use another named sandbox", "sandbox"),
    ("Review project trust", "See what this project's config wants", "trust"),
    ("Backend actions", "Restart, rebuild or prune a container", "backend"),
    ("Servers", "Publish a port on the host, or withdraw it", "servers"),
    ("Credentials", "See what was used, and revoke it", "credentials"),
    ("Undo", "Take back your last change or answer", "undo"),
    ("Redo", "Make it again", "redo"),
    ("Changes", "What each command did to files", "changes"),
    ("Undo a command", "Put back the files that it changed", "undo_change"),
    ("Edit the project's file", "The raw sandbox.json", "edit('project')"),
    ("Edit the global file", "The raw sandbox.json", "edit('global')"),
    ("Reload the config", "Read every file again", "reload"),
    ("Attach to another session", "Watch another project", "sessions"),
    ("Stop the session", "End it and everything in it", "stop"),
    ("Help", "Every key", "screen.help"),
    ("Quit", "Close the panel; the agent goes on", "quit"),
]


class Panel(App[None]):
    CSS_PATH: ClassVar[list[Path]] = sorted(Path(__file__).parent.rglob("*.tcss"))  # type: ignore[assignment]
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", show=False)]
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (WIDE, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (TALL, "-tall")]  # noqa: RUF012

    def __init__(
        self,
        locations: Locations,
        *,
        pick_session: bool = False,
        every_project: bool = False,
        key_delay_seconds: float = KEY_DELAY_SECONDS,
    ) -> None:
        theme = themes.preferred_theme(locations)
        super().__init__(ansi_color=True if locations.environ.get("NO_COLOR") else None)
        self.animation_level = "none"
        for known in themes.THEMES.values():
            self.register_theme(known)
        self.theme = self._styled_for = theme.name
        self.stylesheet.set_variables(self.get_css_variables())
        self.context = Context(self, locations, key_delay_seconds, every_project)
        self.presenter = PromptPresenter(self.context)
        self._loader = FeedLoader(self.context)
        self.main = MainScreen(self.context, self._loader, self.extras())
        self._keyboard = Keyboard(self.context, self.presenter, self.main)
        # Set when the user picks another project's session. The caller then opens a panel on it.
        self.next_project: str | None = None
        self._pick_session = pick_session
        self._offered_trust = ""
        self._moves: asyncio.Queue[str] = asyncio.Queue()

    def extras(self) -> list[Widget]:
        """Widgets that stand above every tab."""
        return []

    def refresh_css(self, animate: bool = True) -> None:
        # Textual would parse every stylesheet a second time as it starts.
        if self.theme != self._styled_for:
            self._styled_for = self.theme
            super().refresh_css(animate)

    def get_default_screen(self) -> Screen[None]:
        return self.main

    def on_mount(self) -> None:
        self.install_screen(self.presenter.screen, "prompt")
        link = self.context.link
        link.received.subscribe(self, self._handle_event, immediate=True)
        link.changed.subscribe(self, self._follow_status, immediate=True)
        self.context.prompts_changed.subscribe(self, self._update_title, immediate=True)
        self.context.projects.changed.subscribe(self, self._follow_projects, immediate=True)
        self._loader.follow()
        # Mounting the prompt's widgets ahead of time halves the wait for the first one.
        self.set_timer(WARM_UP_SECONDS, partial(self._get_screen, self.presenter.screen))
        self.run_worker(self._connect())

    async def _connect(self) -> None:
        here = self.context.locations.project
        project = await controls.pick_session(self.context) if self._pick_session else here
        if project == here:
            await asyncio.gather(self._stay_linked(), self.context.projects.run(self._handle_prompts))
        else:
            self._leave_for(project)

    async def _stay_linked(self) -> None:
        """With `--all` the tabs move from project to project, while the prompts' connections stay."""
        context = self.context
        while True:
            linked = asyncio.create_task(context.link.run())
            try:
                project = await self._moves.get()
            finally:
                linked.cancel()
                await asyncio.wait([linked])
            context.link.move_to(context.locations.at(project))
            context.history.clear()
            context.ignored_ports.clear()
            # Its number would name another command here.
            context.destructive = None
            self._loader.reset()

    def go_to(self, project: str) -> None:
        if project == self.context.locations.project:
            return
        if self.context.projects.serves_all:
            self._moves.put_nowait(project)
        else:
            self._leave_for(project)

    def _follow_projects(self, _: None) -> None:
        projects = self.context.projects
        gone = projects.waiting and self.context.locations.project not in projects.waiting
        # A dialog that is open must not come to mean another project.
        if projects.serves_all and gone and set(self.screen_stack) <= {self.main, self.presenter.screen}:
            self.go_to(next(iter(projects.waiting)))

    def _leave_for(self, project: str | None) -> None:
        self.next_project = project
        self.exit()

    def _handle_prompts(self, channel: Channel, event: Event | None) -> None:
        match event:
            case PromptShown(prompt=prompt):
                self.presenter.arrived(channel, prompt)
            case PromptClosed(prompt=prompt_id, timed_out=timed_out):
                self.presenter.closed(channel, prompt_id, timed_out)
            case None:
                self.presenter.clear(channel)

    def _handle_event(self, event: Event) -> None:
        match event:
            case ChangeRecorded(change=change):
                self.context.destructive = alarming(self.context.destructive, change)
                self.main.banners.update(None)
            case Reloaded(changes=changes, broken=broken) if changes:
                self.context.attempt(self.context.reloaded(changes, broken))
            case Audited(entries=entries):
                for entry in entries:
                    is_new = entry.client != "panel" or entry.target.startswith(_BEYOND_UNDO)
                    if entry.action == "policy" and entry.by == "user" and is_new:
                        grants.note_outside_change(self.context, entry)
            case _ if not self.context.projects.serves_all:
                self._handle_prompts(self.context.link, event)

    def _follow_status(self, _: None) -> None:
        link = self.context.link
        if link.state is not LinkState.CONNECTED:
            self.presenter.clear(link)
        if link.status and link.status.untrusted and link.status.untrusted.digest != self._offered_trust:
            self._offered_trust = link.status.untrusted.digest
            self.action_trust()
        self._update_title(None)

    def _update_title(self, _: None) -> None:
        link, waiting = self.context.link, self.context.prompt_count
        urgent = [
            f"● {waiting} waiting" if waiting else "",
            "NO SESSION" if link.state is LinkState.LOST else alarm(link.status),
        ]
        name = visible(link.locations.project.rpartition("/")[2])
        title = " · ".join(filter(None, [*urgent, "sandgate", name]))
        if title != self.title:
            self.title = title
            # Textual has no call of its own that sets the terminal's title.
            if self._driver and not self.is_headless:
                self._driver.write(f"\x1b]2;{title}\x07")

    async def on_event(self, event: events.Event) -> None:
        pressed = isinstance(event, events.Key | events.MouseDown)
        if isinstance(event, events.AppFocus) or (pressed and not self.app_focus):
            self._keyboard.focus_returned(event.time)
        if isinstance(
            event, events.MouseDown | events.MouseUp
        ) and self.presenter.screen.withdrawal_delay.covers(event.time):
            return
        if isinstance(event, events.Paste):
            self._keyboard.pasted(event.time)
        if not (
            isinstance(event, events.Key) and not event.is_forwarded and await self._keyboard.take(event)
        ):
            await super().on_event(event)

    def pop_screen(self) -> AwaitComplete:
        """A screen that dismisses itself pops whichever is on top, and that may by now be a prompt."""
        interrupted = self.presenter.showing
        self.presenter.put_aside()
        popped = super().pop_screen()
        if interrupted:
            self.presenter.open()
        return popped

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for index, title in enumerate(TABS):
            yield SystemCommand(title, f"Go to tab {index + 1}", partial(self.main.action_tab, index))
        for title, explanation, action in _COMMANDS:
            yield SystemCommand(title, explanation, partial(self.run_action, action))
        for name in themes.THEMES if not self.no_color else ():
            yield SystemCommand(f"Theme: {name}", "Remembered for next time", partial(self._use_theme, name))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "command_palette" or self.screen is self.main

    def _use_theme(self, name: str) -> None:
        self.theme = themes.THEMES[name].name
        themes.remember_theme(self.context.locations, name)

    def action_switch(self) -> None:
        self.context.attempt(controls.switch(self.context))

    def action_level(self) -> None:
        self.context.attempt(controls.choose_level(self.context))

    def action_sandbox(self) -> None:
        self.context.attempt(controls.choose_sandbox(self.context))

    def action_trust(self) -> None:
        self.context.attempt(controls.review_trust(self.context))

    def action_backend(self) -> None:
        self.context.attempt(controls.backend_action(self.context))

    def action_outlived(self) -> None:
        self.context.attempt(controls.stop_outliving(self.context))

    def action_publish(self) -> None:
        self.context.attempt(servers.publish_or_choose(self.context))

    def action_ignore(self) -> None:
        """Dismiss the first of the banners that can be."""
        if self.context.destructive:
            self.context.destructive = None
        elif self.context.missed:
            missed.dismiss(self.context, self.context.missed[0])
        else:
            servers.ignore(self.context)
        self.main.banners.update(None)

    def action_grant_missed(self) -> None:
        self.context.attempt(missed.grant(self.context, self.main.banners.is_in_view))

    def action_redo(self) -> None:
        self.context.attempt(self.context.redo())

    def action_servers(self) -> None:
        self.context.attempt(servers.choose(self.context))

    def action_credentials(self) -> None:
        self.context.attempt(self.context.ask(CredentialsDialog(self.context)))

    def action_reload(self) -> None:
        self.context.attempt(controls.reload(self.context))

    def action_stop(self) -> None:
        self.context.attempt(controls.stop_session(self.context))

    def action_undo(self) -> None:
        self.context.attempt(self.context.undo())

    def action_changes(self) -> None:
        from .changes.view import open_changes

        self.context.attempt(open_changes(self.context))

    def action_undo_change(self) -> None:
        from .changes.undoing import undo

        change = self.context.destructive
        self.context.attempt(undo(self.context, change.id if change else None))

    def action_prompts(self) -> None:
        self.presenter.open()

    def action_connect(self) -> None:
        self.context.link.reconnect_or_dismiss()

    def action_edit(self, scope: str) -> None:
        from .settings.raw_editor import edit_raw

        self.context.attempt(edit_raw(self.context, Scope(scope)))

    def action_fix(self) -> None:
        from .settings.raw_editor import edit_broken

        self.context.attempt(edit_broken(self.context))

    def action_sessions(self) -> None:
        async def attach() -> None:
            project = await controls.pick_session(self.context)
            if project:
                self.go_to(project)

        self.context.attempt(attach())

    def action_project(self, index: int) -> None:
        self.go_to(list(self.context.projects.waiting)[index])
