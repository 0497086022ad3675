"""Noticing a save as it happens.

Folders are watched, not files: an atomic save replaces the file, and a watch on it would be lost.
"""

import os
import threading
from collections.abc import Callable

import watchfiles

from ..faults import log_fault
from ..policy.patterns import parents
from .store import ConfigStore

# A few stats at this interval catch what no event reports, as on a network file system.
_CHECK_SECONDS = 2
# Events are gathered until none has come for this long. It is also how often the watcher wakes.
_QUIET_MILLISECONDS = 100
_MAX_LINKS = 40


def watch(
    store: ConfigStore,
    on_change: Callable[[], object],
    stop_event: threading.Event,
    check_seconds: float = _CHECK_SECONDS,
) -> None:
    """Call `on_change`, which should refresh the store, whenever a file differs. Blocks until stopped."""
    while not stop_event.is_set():
        try:
            _Wait(store, stop_event).run(check_seconds)
        except (OSError, RuntimeError, UnicodeError):
            # The kernel has no watches left, or a folder vanished or has a name that is not text.
            stop_event.wait(check_seconds)
        except Exception:  # noqa: BLE001
            log_fault("watching the config")
            stop_event.wait(check_seconds)
        try:
            if not stop_event.is_set() and store.stale():
                on_change()
        except Exception:  # noqa: BLE001
            # Were this thread to end, a rule that the user tightens later would not reach running commands.
            log_fault("reloading the config")
            stop_event.wait(check_seconds)


class _Wait:
    """One wait for something to happen. What needs watching may differ afterwards."""

    def __init__(self, store: ConfigStore, stop_event: threading.Event) -> None:
        self._store = store
        self._stop_event = stop_event
        self._names = _names(store)
        self._started = False

    def run(self, check_seconds: float) -> None:
        folders = {os.path.dirname(name) for name in self._names}
        for events in watchfiles.watch(
            *folders,
            watch_filter=lambda _change, path: path in self._names or path in folders,
            debounce=5 * _QUIET_MILLISECONDS,
            step=_QUIET_MILLISECONDS,
            stop_event=self,
            rust_timeout=int(check_seconds * 1000),
            yield_on_timeout=True,
            recursive=False,
            ignore_permission_denied=True,
        ):
            if events or self._store.stale():
                return

    def is_set(self) -> bool:
        """watchfiles first asks this once its watches stand. A save before then raised no event."""
        first, self._started = not self._started, True
        missed = first and (self._store.stale() or _names(self._store) != self._names)
        return missed or self._stop_event.is_set()


def _names(store: ConfigStore) -> set[str]:
    """Each name whose change would change one of the store's files."""
    return {name for path in store.watched_paths for name in _route(path)}


def _route(path: str, links: int = 0) -> list[str]:
    """The symlinks on the way to a file, then the file or the first name that is missing."""
    for step in [*reversed(parents(path)), path]:
        try:
            target = os.readlink(step)
        except OSError:
            if not os.path.isdir(step):
                return [step]
            continue
        if links >= _MAX_LINKS:
            return [step]
        moved = os.path.normpath(os.path.join(os.path.dirname(step), target)) + path[len(step) :]
        return [step, *_route(moved, links + 1)]
    return [path]
