"""Drives the panel through Textual's Pilot, and reads its screen as a user would."""

import asyncio
import contextlib
import time
from pathlib import Path

from textual import events
from textual._context import visible_screen_stack

from sandbox_core.config.jsonc.parser import parse
from sandbox_core.protocol.async_client import AsyncClient
from sandgate_app.panel.application import Panel

SHORT_DELAY = 0.01
# Longer than any test, so that a slow machine cannot outwait it.
ENDLESS_DELAY = 600


def strips(app):
    # Without this, a dialog that is drawn here first keeps a blank in place of the screen behind it.
    visible_screen_stack.set(app._background_screens)
    return app.screen._compositor.render_strips()


class Driver:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app
        self.context, self.main = self.app.context, self.app.main

    @property
    def lines(self):
        return [strip.text for strip in strips(self.app)]

    @property
    def text(self):
        """The screen as running prose, without borders or line breaks."""
        words = " ".join(self.lines).translate(dict.fromkeys(map(ord, "│▎▌"), " "))
        return " ".join(words.split())

    async def until(self, condition, what="the condition", seconds=20):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, f"gave up waiting for {what}:\n" + "\n".join(self.lines)
            await asyncio.sleep(0.02)
        return value

    async def sees(self, *texts):
        for text in texts:
            await self.until(lambda text=text: text in self.text, repr(text))

    async def loses(self, text):
        await self.until(lambda: text not in self.text, f"{text!r} to go")

    async def ready(self):
        """Wait until the panel takes keys again."""
        await self.pilot.pause(0)
        delays = (self.context.key_delay, self.app.presenter.screen.withdrawal_delay)
        presenter = self.app.presenter
        await self.until(
            lambda: (
                not any(delay.armed for delay in delays)
                and (presenter.screen.listening or not presenter.showing)
            ),
            "the key delay",
        )

    async def settle(self):
        """Wait until nothing is left to draw."""
        await self.ready()
        await self.until(lambda: len(self.app.workers) <= 1, "all work but the link's to end")
        await self.loses("Keys wait")
        await self.until(self._idle, "the screen to be drawn")

    def _idle(self):
        screen = self.app.screen
        widgets = screen.walk_children(with_self=True)
        return not (
            any(node.message_queue_size for node in (self.app, *widgets))
            or any(it._layout_required or it._repaint_required for it in widgets if it.is_on_screen)
            or screen._dirty_widgets
            or screen._callbacks
        )

    async def press(self, *keys):
        """Press keys as someone does who has read the screen."""
        for key in keys:
            await self.ready()
            await self.press_at_once(key)

    async def press_at_once(self, *keys):
        """Press keys at once, whatever the screen shows."""
        for key in keys:
            self.app.post_message(
                events.Key(key, {"space": " ", "slash": "/", "question_mark": "?"}.get(key))
            )
        await self.pilot.pause(0)

    async def type(self, text):
        for character in text:
            self.app.post_message(events.Key(character if character.isalnum() else "character", character))
        await self.pilot.pause(0)

    async def click(self, text):
        await self.sees(text)
        await self.ready()
        y, line = next((y, line) for y, line in enumerate(self.lines) if text in line)
        await self.pilot.click(offset=(line.index(text), y))

    async def pick(self, rows, wanted):
        """Put a list's cursor on the first row for which `wanted` is true."""
        await self.until(lambda: any(map(wanted, rows.items)), "the row")
        rows.select(next(index for index, item in enumerate(rows.items) if wanted(item)))
        await self.pilot.pause(0)

    async def dismiss_toast(self):
        await self.until(lambda: self.context.notice, "a notice")
        self.context.dismiss_notice()

    def set_key_delay(self, seconds):
        self.context.key_delay.seconds = self.app.presenter.screen.withdrawal_delay.seconds = seconds


@contextlib.asynccontextmanager
async def open_panel(world, size=(60, 40), connected=True, app=None):
    if app is None:
        world.prepare_session()
        app = Panel(world.locations, key_delay_seconds=SHORT_DELAY)
    async with app.run_test(size=size, notifications=True) as pilot:
        driver = Driver(pilot)
        if connected:
            await driver.until(lambda: app.context.link.status, "the session")
        yield driver


@contextlib.asynccontextmanager
async def open_agent(locations, **hello):
    """A client of the same session, as pi's bridge is."""
    client = await AsyncClient.connect(locations, "agent", name="pi", **hello)
    try:
        yield client
    finally:
        client.close()


def start(agent, script, **fields):
    """Run a command line in the sandbox. The task's result is its RunResult."""
    return asyncio.ensure_future(agent.call("run", **{"shell": script, **fields}))


def stored(path):
    """A config file's value, or None if there is no file."""
    return parse(Path(path).read_text(), str(path)).value if Path(path).exists() else None
