"""The state line, the tab bar, the banners, and one of the five tabs."""

from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widget import Widget

from .activity.loader import FeedLoader
from .activity.tab import ActivityTab
from .banners import Banners
from .help import help_rows
from .kit.bar import KeyBar, TabBar
from .kit.dialog import ChoiceDialog
from .kit.line_input import LineInput
from .kit.notice import NoticeBar
from .kit.state_line import StateLine
from .kit.tab import PanelTab
from .state.context import Context
from .status.tab import StatusTab
from .try_it.tab import TryTab

if TYPE_CHECKING:
    from .doctor.tab import DoctorTab
    from .settings.tab import SettingsTab

# Each tab's title, and the attribute that holds it.
TABS = {
    "Status": "status",
    "Activity": "activity",
    "Settings": "settings",
    "Try": "try_it",
    "Doctor": "doctor",
}
_KEYS = {
    **{str(index + 1): f"tab({index})" for index in range(len(TABS))},
    "question_mark,f1": "help",
    "o": "app.switch",
    "l": "app.level",
    "b": "app.sandbox",
    "t": "app.trust",
    "p": "app.prompts",
    "c": "app.connect",
    "f": "app.fix",
    "x": "app.outlived",
    "v": "app.credentials",
    "w": "app.publish",
    "i": "app.ignore",
    "u": "app.undo",
    "U,ctrl+r": "app.redo",
    "ctrl+g": "app.grant_missed",
    "P": "app.sessions",
    "h": "app.changes",
    "z": "app.undo_change",
    "q": "app.quit",
}


class MainScreen(Screen[None]):
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(key, action, show=False) for key, action in _KEYS.items()),
        Binding("left", "step(-1)", show=False, priority=True),
        Binding("right", "step(1)", show=False, priority=True),
    ]

    def __init__(self, context: Context, loader: FeedLoader, extras: list[Widget]) -> None:
        super().__init__()
        self.context, self._extras = context, extras
        self.status, self.activity = StatusTab(context, loader), ActivityTab(context, loader)
        self.try_it = TryTab(context)
        self.tabs = TabBar(list(TABS))
        self.tab: PanelTab = self.status
        self.banners, self.notice, self.keys = Banners(context), NoticeBar(context), KeyBar()

    # These two load the config's models and the backends, which would double the time to open.
    @cached_property
    def settings(self) -> "SettingsTab":
        from .settings.tab import SettingsTab

        return SettingsTab(self.context)

    @cached_property
    def doctor(self) -> "DoctorTab":
        from .doctor.tab import DoctorTab

        return DoctorTab(self.context)

    @property
    def typing(self) -> bool:
        return isinstance(self.focused, LineInput)

    def compose(self) -> ComposeResult:
        yield from (StateLine(self.context), self.tabs, self.banners, *self._extras)
        yield from (self.status, self.notice, self.keys)

    def on_mount(self) -> None:
        self.bindings_updated_signal.subscribe(self, self._show_keys)
        for signal in (self.context.link.changed, self.context.link.live_changed):
            signal.subscribe(self, self._show_keys)
        self.tab.enter()

    def _show_keys(self, _: object) -> None:
        self.keys.show([*self.tab.hints(), *([] if self.typing else [("question_mark", "help")])])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        # In a box that holds text, the arrows belong to its cursor.
        return action != "step" or not (isinstance(self.focused, LineInput) and self.focused.value)

    async def action_tab(self, index: int) -> None:
        tab: PanelTab = getattr(self, list(TABS.values())[index])
        with self.app.batch_update():
            self.tab.display, tab.display = False, True
            if tab.parent is None:
                await self.mount(tab, before=self.notice)
            self.tab, self.tabs.current = tab, index
            self.tabs.refresh()
            tab.enter()
        self._show_keys(None)

    async def action_step(self, distance: int) -> None:
        await self.action_tab((self.tabs.current + distance) % len(TABS))

    def action_help(self) -> None:
        keys = {title: getattr(self, name).KEYS for title, name in TABS.items()}
        page = ChoiceDialog(self.context, "Keys", help_rows(list(TABS)[self.tabs.current], keys))
        self.context.attempt(self.context.ask(page))
