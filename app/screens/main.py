"""The state line, the tabs, the banners, and one of the five views."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widget import Widget

from ..context import Context
from ..widgets.activity import ActivityView
from ..widgets.banners import Banners
from ..widgets.bar import KeyBar, TabBar
from ..widgets.doctor import DoctorView
from ..widgets.line_input import LineInput
from ..widgets.settings import SettingsView
from ..widgets.state_line import StateLine
from ..widgets.status import StatusView
from ..widgets.try_it import TryView
from ..widgets.view import View
from .dialog import ChoiceDialog
from .help import help_rows

_KEYS = {
    **{str(index + 1): f"view({index})" for index in range(5)},
    "question_mark,f1": "help",
    "o": "app.switch",
    "l": "app.level",
    "b": "app.sandbox",
    "t": "app.trust",
    "p": "app.prompts",
    "c": "app.connect",
    "f": "app.fix",
    "x": "app.outlived",
    "u": "app.undo",
    "q": "app.quit",
}


class MainScreen(Screen[None]):
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(key, action, show=False) for key, action in _KEYS.items()),
        Binding("left", "step(-1)", show=False, priority=True),
        Binding("right", "step(1)", show=False, priority=True),
    ]

    def __init__(self, context: Context, extras: list[Widget]) -> None:
        super().__init__()
        self.context, self._extras = context, extras
        self.status, self.activity = StatusView(context), ActivityView(context)
        self.settings, self.try_it = SettingsView(context), TryView(context)
        self.doctor = DoctorView(context)
        self.views: list[View] = [self.status, self.activity, self.settings, self.try_it, self.doctor]
        for view in self.views[1:]:
            view.display = False
        self.tabs = TabBar([view.TITLE for view in self.views])
        self.banners, self.keys = Banners(context), KeyBar()

    @property
    def view(self) -> View:
        return self.views[self.tabs.current]

    @property
    def typing(self) -> bool:
        return isinstance(self.focused, LineInput)

    def compose(self) -> ComposeResult:
        yield from (StateLine(self.context), self.tabs, self.banners, *self._extras, *self.views, self.keys)

    def on_mount(self) -> None:
        self.bindings_updated_signal.subscribe(self, self._show_keys)
        for signal in (self.context.link.changed, self.context.link.live_changed):
            signal.subscribe(self, self._show_keys)
        self.action_view(self.tabs.current)

    def _show_keys(self, _: object) -> None:
        self.keys.show([*self.view.hints(), *([] if self.typing else [("question_mark", "help")])])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        # In a box that holds text, the arrows belong to its cursor.
        return action != "step" or not (isinstance(self.focused, LineInput) and self.focused.value)

    def action_view(self, index: int) -> None:
        self.tabs.current = index
        self.tabs.refresh()
        for view in self.views:
            view.display = view is self.view
        self.view.enter()
        self._show_keys(None)

    def action_step(self, distance: int) -> None:
        self.action_view((self.tabs.current + distance) % len(self.views))

    def action_help(self) -> None:
        page = ChoiceDialog(self.context, "Keys", help_rows(self.view, self.views))
        self.context.attempt(self.context.ask(page))
