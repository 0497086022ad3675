"""Fills the feed: the past from the audit log, and the present from the session."""

import asyncio

from textual.signal import Signal

from sandbox_core.audit.entry import CommandChange
from sandbox_core.audit.log import read_command_log, read_entries
from sandbox_core.protocol.events import Audited, ChangeRecorded, CommandEnded, Event

from ..state.context import Context
from .feed import Feed

# The rest of a long log is read once the panel is up, for Activity and for when each rule was last used.
RECENT_ENTRIES = 500
# Nobody can read a burst as it passes, so it is drawn less often, which leaves time for keys.
BURST_ENTRIES = 40
GAP_SECONDS = 0.02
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

    def reset(self) -> None:
        """The link has moved to another project."""
        self._depth = 0
        self.feed.clear()
        self.changed.publish(None)

    def read(self, depth: int) -> None:
        """Have at least the log's last `depth` entries soon."""
        if self._link.status and depth > self._depth:
            self._depth = depth
            self._context.attempt(self._read(self._link.status.audit_log, depth))

    def _handle_event(self, event: Event) -> None:
        burst = False
        if isinstance(event, Audited):
            self.feed.extend(event.entries)
            burst = len(event.entries) > BURST_ENTRIES
        elif isinstance(event, CommandEnded):
            self.feed.timeline.note(event.command)
        elif isinstance(event, ChangeRecorded) and event.run:
            self.feed.timeline.note(CommandChange.of(event.change, event.run))
        else:
            return
        if not self._publish_due:
            self._publish_due = True
            pause = BURST_PAUSE_SECONDS if burst else GAP_SECONDS
            asyncio.get_running_loop().call_later(pause, self._publish)

    def _publish(self) -> None:
        self._publish_due = False
        self.changed.publish(None)

    async def _read(self, path: str, depth: int) -> None:
        def read() -> Feed:
            entries = read_entries(path, depth)
            feed = Feed(entry for entry in entries if entry.time < self.feed.live_since)
            since = entries[0].time if len(entries) == depth else 0
            for record in read_command_log(locations.command_log, depth):
                if since <= record.time < self.feed.live_since:
                    feed.timeline.note(record)
            feed.timeline.runs.sort(key=lambda run: run.started)
            return feed

        locations = self._link.locations
        self.feed.freeze_live_since()
        past = await asyncio.to_thread(read)
        if depth == self._depth and locations is self._link.locations:
            self.feed.set_past(past)
            self.changed.publish(None)
