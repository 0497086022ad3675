"""Fills the feed: the past from the audit log, and the present from the session."""

import asyncio

from textual.signal import Signal

from sandbox_core.audit.log import read_entries
from sandbox_core.protocol.events import Audited, Event

from ..state.context import Context
from .feed import Feed

# The rest of a long log is read when Activity is first opened.
RECENT_ENTRIES = 500
# Nobody can read a burst as it passes, so it is drawn less often, which leaves time for keys.
BURST_ENTRIES = 40
BURST_PAUSE_SECONDS = 0.5


class FeedLoader:
    def __init__(self, context: Context) -> None:
        self.feed = Feed()
        self.changed: Signal[None] = Signal(context.app, "feed")
        self._context, self._link = context, context.link
        self._depth, self._publish_due = 0, False

    def follow(self) -> None:
        self._link.received.subscribe(self._context.app, self._handle_event, immediate=True)
        self._link.changed.subscribe(self._context.app, lambda _: self.read(RECENT_ENTRIES), immediate=True)

    def read(self, depth: int) -> None:
        """Have at least the log's last `depth` entries soon."""
        if self._link.status and depth > self._depth:
            self._depth = depth
            self._context.attempt(self._read(self._link.status.audit_log, depth))

    def _handle_event(self, event: Event) -> None:
        if not isinstance(event, Audited):
            return
        self.feed.extend(event.entries)
        if not self._publish_due:
            self._publish_due = True
            pause = BURST_PAUSE_SECONDS if len(event.entries) > BURST_ENTRIES else 0
            asyncio.get_running_loop().call_later(pause, self._publish)

    def _publish(self) -> None:
        self._publish_due = False
        self.changed.publish(None)

    async def _read(self, path: str, depth: int) -> None:
        def read() -> Feed:
            return Feed(entry for entry in read_entries(path, depth) if entry.time < self.feed.live_since)

        self.feed.freeze_live_since()
        past = await asyncio.to_thread(read)
        if depth == self._depth:
            self.feed.set_past(past)
            self.changed.publish(None)
