"""Noticing a save as it happens.

Folders are watched, not files: an atomic save replaces the file, and a watch on it would be lost.
"""

import os
import threading
from collections.abc import Callable, Iterable

import watchfiles

from ..policy.patterns import parents
from .store import ConfigStore

# A few stats at this interval catch what no event reports, as on a network file system.
_CHECK_SECONDS = 2
# Events are gathered until none has come for this long. It is also how often the watcher wakes.
_QUIET_MILLISECONDS = 100
_MAX_LINKS = 40


def watch(store: ConfigStore, on_change: Callable[[], object], stop_event: threading.Event) -> None:
    """Call `on_change`, which should refresh the store, whenever a file differs. Blocks until stopped."""
    while not stop_event.is_set():
        names = _names(store.watched_paths)
        try:
            for _ in watchfiles.watch(
                *_folders(names),
                watch_filter=lambda _change, path: path in names,  # noqa: B023 (used within this turn)
                debounce=5 * _QUIET_MILLISECONDS,
                step=_QUIET_MILLISECONDS,
                stop_event=stop_event,
                rust_timeout=_CHECK_SECONDS * 1000,
                yield_on_timeout=True,
                recursive=False,
                ignore_permission_denied=True,
            ):
                if store.stale():
                    on_change()
                if _names(store.watched_paths) != names:
                    break
        except (OSError, RuntimeError, UnicodeError):
            # The kernel has no watches left, or a folder vanished or has a name that is not text.
            stop_event.wait(_CHECK_SECONDS)
        if not stop_event.is_set() and store.stale():
            on_change()


def _names(paths: Iterable[str]) -> dict[str, int]:
    """Each name whose change would change one of these files, with the inode of its folder."""
    found = {}
    for path in paths:
        for name in _route(path):
            try:
                found[name] = os.stat(os.path.dirname(name)).st_ino
            except OSError:
                continue
    return found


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


def _folders(names: Iterable[str]) -> set[str]:
    return {os.path.dirname(name) for name in names}
