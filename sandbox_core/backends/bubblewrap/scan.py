"""Finding what globs and ignore files match in a folder, and keeping that list true.

The folder is walked once. After that inotify says what changed, so a command starts as quickly
among 50,000 files as among five. A folder that cannot be watched is checked by its change time.
"""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from ...linux import inotify
from ...linux.inotify import Inotify
from ...linux.mount_table import remote_devices

MAX_FOLDERS = 200_000
MAX_MATCHES = 20_000

# A change within one tick of a coarse clock leaves the change time as it was.
_CLOCK_TICK_NANOSECONDS = 2 * 10**9

# Takes a path, and whether it is a folder.
Matcher = Callable[[str, bool], bool]


@dataclass(eq=False, slots=True)
class _Folder:
    watch: int | None
    # Without a watch: its inode and change time, and whether any later change must alter that time.
    stamp: tuple[int, int] = (0, 0)
    settled: bool = False
    folders: set[str] = field(default_factory=set)
    matches: set[str] = field(default_factory=set)


class Scan:
    """What matches is not entered. `version` changes whenever the results do."""

    def __init__(self, root: str, matcher: Matcher, out_of_time: Callable[[], bool]) -> None:
        self.root = root
        self.version = 0
        self.matches: set[str] = set()
        self.unlistable: set[str] = set()
        self.too_large = False
        self._matcher, self._out_of_time = matcher, out_of_time
        self._folders: dict[str, _Folder] = {}
        self._watched: dict[int, str] = {}
        self._unwatched: set[str] = set()
        self._budget = inotify.watch_budget()
        self._remote = remote_devices()
        try:
            self.events: Inotify | None = Inotify()
        except OSError:  # The user's instances are used up, so change times must do.
            self.events = None
        self._root_identity = _identity(root)
        self._enter([root])

    def close(self) -> None:
        if self.events:
            self.events.close()
            self.events = None

    def refresh(self) -> None:
        self.take_events()
        # No folder above the root is watched, so nothing says when one of those moves.
        if self._root_identity != (identity := _identity(self.root)):
            self._root_identity = identity
            self._start_again(self.root)
        for path in list(self._unwatched):
            folder = self._folders.get(path)
            if folder is None or (folder.settled and folder.stamp == _stamp(path)):
                continue
            if folder.stamp[0] == _stamp(path)[0]:
                self._enter(self._list(path, folder))
            else:
                self._start_again(path)

    def take_events(self) -> None:
        for watch, mask, name in list(self.events.events()) if self.events else ():
            if mask & inotify.LOST_TRACK:
                self._start_again(self.root)
                return
            if (parent := self._watched.get(watch)) is None:
                continue
            if mask & inotify.FOLDER_LEFT:
                self._start_again(parent)
                continue
            folder, path = self._folders[parent], f"{parent}/{name}"
            self._forget(folder, path)
            if mask & inotify.APPEARED and self._note(folder, path, bool(mask & inotify.IS_FOLDER)):
                self._enter([path])

    def _start_again(self, path: str) -> None:
        self._leave(path)
        self._enter([path])

    def _enter(self, paths: list[str]) -> None:
        while paths and not self.too_large:
            path = paths.pop()
            folder = self._folders[path] = _Folder(self._watch(path))
            paths += self._list(path, folder)
            if len(self._folders) > MAX_FOLDERS or len(self.matches) > MAX_MATCHES or self._out_of_time():
                self._leave(self.root)
                self.too_large = True
                self.version += 1

    def _watch(self, path: str) -> int | None:
        """This comes before the listing, so that no name can appear between the two unseen."""
        local = not self._remote or (_identity(path) or (0, 0))[0] not in self._remote
        watch = self.events.add(path) if self.events and local and len(self._watched) < self._budget else None
        # A folder with two paths, through a bind or halfway through a move, has only one watch.
        if watch is None or watch in self._watched:
            self._unwatched.add(path)
            return None
        self._watched[watch] = path
        return watch

    def _list(self, path: str, folder: _Folder) -> list[str]:
        """Bring one folder up to date, and return its new subfolders."""
        if folder.watch is None:
            folder.stamp = _stamp(path)
            folder.settled = time.time_ns() - folder.stamp[1] > _CLOCK_TICK_NANOSECONDS
        try:
            present = _names_in(path)
        except (FileNotFoundError, NotADirectoryError):
            present = {}
        except OSError:
            present = {}
            self.version += path not in self.unlistable
            self.unlistable.add(path)
        gone = [child for child in folder.folders if not present.get(child)]
        for child in (*gone, *(folder.matches - present.keys())):
            self._forget(folder, child)
        known = folder.folders | folder.matches
        return [
            child
            for child, is_folder in present.items()
            if child not in known and self._note(folder, child, is_folder)
        ]

    def _note(self, folder: _Folder, path: str, is_folder: bool) -> bool:
        """Record a name, and say whether it is a folder to enter."""
        if self._matcher(path, is_folder):
            folder.matches.add(path)
            self.matches.add(path)
            self.version += 1
            return False
        if is_folder:
            folder.folders.add(path)
        return is_folder

    def _forget(self, folder: _Folder, path: str) -> None:
        if path in folder.matches:
            folder.matches.remove(path)
            self.matches.remove(path)
            self.version += 1
        elif path in folder.folders:
            folder.folders.remove(path)
            self._leave(path)

    def _leave(self, top: str) -> None:
        paths = [top]
        while paths:
            path = paths.pop()
            if (folder := self._folders.pop(path, None)) is None:
                continue
            paths += folder.folders
            self.version += bool(folder.matches) or path in self.unlistable
            self.matches -= folder.matches
            self.unlistable.discard(path)
            self._unwatched.discard(path)
            if folder.watch is not None and self.events:
                del self._watched[folder.watch]
                self.events.remove(folder.watch)


def _names_in(folder: str) -> dict[str, bool]:
    """Each path, and whether it is a folder. A symlink may have taken this folder's place."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        with os.scandir(descriptor) as entries:
            return {f"{folder}/{entry.name}": entry.is_dir(follow_symlinks=False) for entry in entries}
    finally:
        os.close(descriptor)


def _identity(path: str) -> tuple[int, int] | None:
    try:
        found = os.lstat(path)
    except OSError:
        return None
    return found.st_dev, found.st_ino


def _stamp(path: str) -> tuple[int, int]:
    try:
        found = os.lstat(path)
    except OSError:
        return 0, 0
    return found.st_ino, found.st_ctime_ns
