"""Decides where each key goes, and whether it goes anywhere.

Textual passes a key along a chain of queues, so the next key can overtake it: after a quick "/refused",
the "r" would revoke a grant before the filter had the focus. Here a key has its effect before the next
one is looked at.
"""

import asyncio

from textual import events

from .kit.bar import KeyBar
from .kit.dialog import ChoiceDialog
from .kit.line_input import LineInput
from .main_screen import MainScreen
from .prompt.presenter import PromptPresenter
from .state.context import Context
from .state.key_delay import KEY_DELAY_SECONDS

QUIT_KEYS = ("ctrl+q", "ctrl+c")
MOUNT_SECONDS = 2


class Keyboard:
    def __init__(self, context: Context, presenter: PromptPresenter, main: MainScreen) -> None:
        self._app, self._key_delay = context.app, context.key_delay
        self._presenter, self._main = presenter, main

    def focus_returned(self, moment: float) -> None:
        """The first keys may still be meant for the pane that had it."""
        self._app.app_focus = True
        if self._presenter.showing or not self._typing:
            self._key_delay.arm(moment)

    def pasted(self, moment: float) -> None:
        if self._presenter.showing and not self._presenter.screen.editing:
            self._key_delay.arm(moment)

    async def take(self, event: events.Key) -> bool:
        """False leaves the key to Textual."""
        if event.key in QUIT_KEYS:
            return False
        await self._let_a_dialog_open()
        if self._presenter.showing:
            await self._presenter.screen.press(event)
            return True
        if not self._admits(event):
            for bar in self._app.screen.query(KeyBar):
                bar.show_waiting(min(self._key_delay.seconds, KEY_DELAY_SECONDS))
            return True
        if isinstance(self._app.screen, ChoiceDialog):
            self._app.screen.press(event)
            return True
        focused = self._app.focused
        if isinstance(focused, LineInput) and focused.take_character(event):
            return True
        if isinstance(focused, LineInput) or self._app.screen is self._main:
            if bound := self._app.screen.active_bindings.get(event.key):
                return await self._app.run_action(bound.binding.action, bound.node)
            if event.is_printable:
                # A letter that means nothing here is someone typing into the wrong pane.
                self._key_delay.arm(event.time)
        return False

    @property
    def _typing(self) -> bool:
        focused = self._app.focused
        return focused is not None and focused.check_consume_key("a", "a")

    def _admits(self, event: events.Key) -> bool:
        if self._presenter.screen.withdrawal_delay.covers(event.time):
            return False
        # Moving around changes nothing, so it needs no pause.
        acts = event.key in ("enter", "delete") or (event.is_printable and not event.key.isdigit())
        return self._typing or not acts or self._key_delay.admits(event.time)

    async def _let_a_dialog_open(self) -> None:
        """The key before this one may have started a task that opens one."""
        deadline = asyncio.get_running_loop().time() + MOUNT_SECONDS
        await asyncio.sleep(0)
        while not self._app.screen.is_mounted and asyncio.get_running_loop().time() < deadline:
            await asyncio.sleep(0.005)
