"""The panel's connection to a session, kept up by itself."""

import asyncio
import contextlib
from enum import Enum, auto

from textual.dom import DOMNode
from textual.signal import Signal

from sandbox_core.errors import SandgateError, SessionEndedError, SessionError
from sandbox_core.faults import logged
from sandbox_core.locations import Locations
from sandbox_core.policy.types import Scope
from sandbox_core.protocol.async_client import AsyncClient
from sandbox_core.protocol.events import Event, LiveChanged, StatusChanged, Stopping
from sandbox_core.protocol.replies import Live, Status
from sandbox_core.protocol.requests import GetLive, GetStatus, Reply, Role, SessionRequest

FIRST_RETRY_SECONDS = 0.5
LAST_RETRY_SECONDS = 8.0
# A queue of prompts changes the status in bursts, and a status can hold 10,000 rules.
STATUS_GAP_SECONDS = 0.1
POLL_SECONDS = 5
NO_SESSION = "No session is running. The banner at the top says why."


class LinkState(Enum):
    STARTING = auto()
    CONNECTED = auto()
    # It died or will not start, and the link keeps trying.
    LOST = auto()
    # Someone stopped it on purpose. The link joins a new one, but starts none unasked.
    STOPPED = auto()


class SessionLink:
    def __init__(self, owner: DOMNode, locations: Locations, starts: bool = True) -> None:
        """Unless it `starts` a session, it only joins one that runs."""
        self.locations, self._starts = locations, starts
        self.state = LinkState.STARTING
        self.error = ""
        # This session took the place of one that died.
        self.replaced = False
        self._stopped_pid = 0
        self.status: Status | None = None
        self.live = Live()
        # `state` or `status` is new.
        self.changed: Signal[None] = Signal(owner, "changed")
        self.live_changed: Signal[None] = Signal(owner, "live")
        # Each event that the link does not act on itself.
        self.received: Signal[Event] = Signal(owner, "received")
        self._client: AsyncClient | None = None
        self._stale = asyncio.Event()
        self._retry = asyncio.Event()

    @property
    def global_config(self) -> str:
        """The session's, which may have started with another agent folder than this pane."""
        files = self.status.config_files if self.status else []
        ours = (file.path for file in files if (file.scope, file.dialect) == (Scope.GLOBAL, "sandgate"))
        return next(ours, self.locations.global_config)

    async def ask(self, request: SessionRequest[Reply]) -> Reply:
        if self._client is None:
            raise SessionError(NO_SESSION)
        return await self._client.ask(request)

    def reconnect_or_dismiss(self) -> None:
        """Start a session now or, if one runs, stop saying that the last one died."""
        if self._client:
            self.replaced = False
            self.changed.publish(None)
        else:
            self._reset(LinkState.STARTING)
            self._retry.set()

    def move_to(self, locations: Locations) -> None:
        """Follow another project's session. `run` must not be running."""
        self.locations, self.replaced = locations, False

    async def run(self) -> None:
        """Stay connected until cancelled."""
        self.error, pause = "", FIRST_RETRY_SECONDS
        self._reset(LinkState.STARTING if self._starts else LinkState.STOPPED)
        while True:
            self._retry.clear()
            stopped = self.state is LinkState.STOPPED
            try:
                join = AsyncClient.attach if stopped else AsyncClient.connect
                if client := await join(self.locations, Role.PANEL, name="panel"):
                    await self._serve(client)
                    pause = FIRST_RETRY_SECONDS
            except SandgateError as error:
                if not stopped:
                    self.error, pause = error.message, min(pause * 2, LAST_RETRY_SECONDS)
                    self._reset(LinkState.LOST)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._retry.wait(), pause)

    async def _serve(self, client: AsyncClient) -> None:
        self._client = client
        self._stale.set()
        follower = asyncio.create_task(self._follow_status(client))
        try:
            async for event in client.events():
                match event:
                    case Stopping():
                        self._stopped_pid = client.session_pid
                    case StatusChanged():
                        self._stale.set()
                    case LiveChanged(live=live):
                        self._set_live(live)
                    case _:
                        self.received.publish(event)
        finally:
            self._client = None
            follower.cancel()
            client.close()
        # By its id, since a session that is still winding down may be joined once more.
        self.error, self.replaced = "", self._starts and client.session_pid != self._stopped_pid
        self._reset(LinkState.LOST if self.replaced else LinkState.STOPPED)

    async def _follow_status(self, client: AsyncClient) -> None:
        with logged("following the session's status"), contextlib.suppress(SessionEndedError):
            self._set_live(await client.ask(GetLive()))
            while True:
                # A backend with actions, such as a container, reports figures that change unannounced.
                polled = self.status and self.status.backend and self.status.backend.actions
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._stale.wait(), POLL_SECONDS if polled else None)
                self._stale.clear()
                self.status = await client.ask(GetStatus())
                self.state = LinkState.CONNECTED
                self.changed.publish(None)
                await asyncio.sleep(STATUS_GAP_SECONDS)
        # A status that cannot be had must not stay on screen as if it were true.
        client.close()

    def _set_live(self, live: Live) -> None:
        self.live = live
        self.live_changed.publish(None)

    def _reset(self, state: LinkState) -> None:
        self.state, self.status, self.live = state, None, Live()
        self.changed.publish(None)
        self.live_changed.publish(None)
