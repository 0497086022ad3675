"""The user's live sessions: how many prompts wait in each and, for `--all`, a connection to each."""

import asyncio
import contextlib
from collections.abc import Callable

from textual.dom import DOMNode
from textual.signal import Signal

from sandbox_core.errors import SandgateError
from sandbox_core.locations import Locations
from sandbox_core.protocol.async_client import AsyncClient
from sandbox_core.protocol.discovery import LOOK_SECONDS, live_sessions, waiting_in, watching_all
from sandbox_core.protocol.events import Event
from sandbox_core.protocol.requests import Reply, Role, SessionRequest

from .channel import Channel

COUNT_SECONDS = 1.0
RETRY_SECONDS = 2.0
# It gets each event of a session, and None when that session has gone.
Listener = Callable[[Channel, Event | None], None]


class _Joined:
    def __init__(self, locations: Locations, client: AsyncClient) -> None:
        self.locations, self._client = locations, client

    async def ask(self, request: SessionRequest[Reply]) -> Reply:
        return await self._client.ask(request)


class Projects:
    def __init__(self, owner: DOMNode, locations: Locations, serves_all: bool) -> None:
        self.serves_all = serves_all
        # Each live session's project, with the number of its prompts.
        self.waiting: dict[str, int] = {}
        # Why a session could not be joined.
        self.problems: dict[str, str] = {}
        self.changed: Signal[None] = Signal(owner, "projects")
        self._locations = locations
        self._serving: dict[str, asyncio.Task[None]] = {}

    def unserved(self, here: str) -> dict[str, int]:
        """The prompts that this panel does not show."""
        return {
            project: count
            for project, count in self.waiting.items()
            if count and (project in self.problems if self.serves_all else project != here)
        }

    async def run(self, listener: Listener) -> None:
        """Until cancelled."""
        with watching_all(self._locations) if self.serves_all else contextlib.nullcontext():
            try:
                while True:
                    self._look(listener)
                    await asyncio.sleep(LOOK_SECONDS if self.serves_all else COUNT_SECONDS)
            finally:
                for task in self._serving.values():
                    task.cancel()

    def _look(self, listener: Listener) -> None:
        live = sorted(record.project for record in live_sessions(self._locations))
        waiting = {project: waiting_in(self._locations.at(project)) for project in live}
        self._serving = {project: task for project, task in self._serving.items() if not task.done()}
        for project in waiting.keys() - self._serving.keys() if self.serves_all else ():
            self._serving[project] = asyncio.create_task(self._serve(self._locations.at(project), listener))
        if waiting != self.waiting:
            self.waiting = waiting
            self.changed.publish(None)

    async def _serve(self, locations: Locations, listener: Listener) -> None:
        try:
            client = await AsyncClient.attach(locations, Role.PANEL, name="panel")
        except SandgateError as error:
            self.problems[locations.project] = error.message
            self.changed.publish(None)
            await asyncio.sleep(RETRY_SECONDS)
            return
        if self.problems.pop(locations.project, None):
            self.changed.publish(None)
        if client:
            channel = _Joined(locations, client)
            with contextlib.closing(client):
                async for event in client.events():
                    listener(channel, event)
            listener(channel, None)
