"""The files that an agent writes itself, between the hook before a call and the hook after it."""

import threading
from collections.abc import Sequence
from contextlib import closing

from ...changes.snapshot import Snapshot
from ...session.server.call import Call

# No hook follows a call that failed, or that the user refused in the agent's own prompt.
_MOST_AWAITED = 32


class OwnWrites:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._awaited: dict[str, tuple[str, Snapshot, str]] = {}

    def expect(self, call: Call, key: str, tool: str, paths: Sequence[str]) -> None:
        settings = call.session.policies.of(call.peer).changes
        if not settings.enabled:
            return
        label = " ".join([tool, *dict.fromkeys(paths)])
        snapshot = Snapshot(paths, settings.max_file_size, call.session.locations.changes_root)
        with self._lock:
            oldest = [*self._awaited][:-_MOST_AWAITED]
            for dropped in self._awaited.keys() & {key, *oldest}:
                self._awaited.pop(dropped)[1].close()
            self._awaited[key] = label, snapshot, call.run

    def record(self, call: Call, key: str) -> None:
        with self._lock:
            if key not in self._awaited:
                return
            label, snapshot, call.run = self._awaited.pop(key)
        with (
            closing(snapshot),
            call.gatekeeper(label) as gatekeeper,
            call.session.recordings.of_tool(gatekeeper, on_host=True),
        ):
            snapshot.record(gatekeeper.recorder)

    def close(self) -> None:
        with self._lock:
            while self._awaited:
                self._awaited.popitem()[1][1].close()
