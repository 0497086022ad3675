"""Brings prompts to the screen and takes them away, so that no key reaches the wrong one."""

import asyncio
import time

from sandbox_core.protocol.replies import Prompt
from sandbox_core.wording.prompts import summary

from ...notification import notification
from ..state.channel import Channel, project_name
from ..state.context import Context
from . import missed
from .queue import OpenPrompt, OpenPrompts
from .screen import PromptScreen

BELL_GAP_SECONDS = 2.0


class PromptPresenter:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._queue = OpenPrompts()
        self._last_bell = float("-inf")
        self._redraw_due = False
        self.screen = PromptScreen(context, self._queue, self)

    @property
    def showing(self) -> bool:
        return not self._context.no_prompt_showing.is_set()

    def arrived(self, channel: Channel, prompt: Prompt) -> None:
        before = self._queue.current
        new = self._queue.put(channel, prompt)
        if new and time.monotonic() - self._last_bell > BELL_GAP_SECONDS:
            self._last_bell = time.monotonic()
            self._context.app.bell()
            self._notify(channel, prompt)
        self._follow(before)
        if new:
            self.open()

    def _notify(self, channel: Channel, prompt: Prompt) -> None:
        app, locations = self._context.app, channel.locations
        if app._driver and not app.is_headless:
            title = f"{prompt.client} waits in {project_name(locations.project)}"
            app._driver.write(notification(title, summary(prompt, locations.home), locations.environ))

    def closed(self, channel: Channel, prompt_id: str, timed_out: bool = False) -> None:
        before = self._queue.current
        if (gone := self._queue.remove(channel, prompt_id)) and timed_out:
            missed.add(self._context, channel, gone.prompt)
        self._follow(before)

    def clear(self, channel: Channel) -> None:
        before = self._queue.current
        self._queue.clear(channel)
        self._follow(before)

    def step(self, distance: int) -> None:
        self._queue.step(distance)
        self.screen.present()

    def open(self) -> None:
        if self._queue and not self.showing:
            self._context.no_prompt_showing.clear()
            self._context.key_delay.arm()
            self._context.app.push_screen(self.screen)
            self.screen.present(afresh=True)

    def put_aside(self) -> None:
        if self.showing:
            self.screen.stop_editing()
            self._context.key_delay.arm()
            self._context.no_prompt_showing.set()
            self._context.app.pop_screen()
            self._context.prompts_changed.publish(None)

    def _follow(self, before: OpenPrompt | None) -> None:
        self._context.prompt_count = len(self._queue)
        replaced = before is not self._queue.current and before is self.screen.waiting
        if self.showing and replaced and before is not self.screen.answering:
            # It timed out, or was answered elsewhere, perhaps as the user's finger came down.
            self.screen.withdrawal_delay.arm()
        if not self._queue:
            self.put_aside()
        # One grant can close a thousand prompts, and only the last state is worth drawing.
        if not self._redraw_due:
            self._redraw_due = True
            asyncio.get_running_loop().call_soon(self._redraw)

    def _redraw(self) -> None:
        self._redraw_due = False
        self._context.prompts_changed.publish(None)
        if self.showing:
            self.screen.present()
