"""One project's changes on disk. Each file is replaced in one step, so a kill leaves old or new."""

import contextlib
import fcntl
import json
import os
import shutil
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields
from typing import Any

from ..errors import SaveError
from ..policy.settings import ChangeSettings
from .kept import kept_name, open_kept
from .state import Entry, State
from .summary import Change, Counts
from .tree import closing

VERSION = 1
MAX_CHANGES = 2000
_DAY_SECONDS = 86_400
_TRASH = "trash-"
_CHANGE_FIELDS = {field.name for field in fields(Change)}
# What reading a file raises that a crash of the machine has damaged.
_DAMAGED = (OSError, ValueError, TypeError, KeyError, AttributeError)


@dataclass
class Draft:
    """A change that is being written. The lock on its journal says that its writer lives."""

    change: Change
    journal: int
    kept: int

    def close(self) -> None:
        os.close(self.kept)
        os.close(self.journal)


class Store:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        # A finished change is never written again, and its id is never reused.
        self._finished: dict[int, Change] = {}

    def path(self, number: int, *names: str) -> str:
        return os.path.join(self.folder, str(number), *names)

    def open_old(self, number: int, entry: Entry) -> int:
        """What the entry's path held before that change."""
        return open_kept(self.path(number, "kept", kept_name(entry.kept)))

    def changes(self) -> list[Change]:
        """Oldest first."""
        self._header()
        found = [change for number in self._numbers() if (change := self.change(number))]
        self._finished = {change.id: change for change in found if change.state == "done"}
        return found

    def entries(self, number: int) -> list[Entry]:
        try:
            return [_entry(*row) for row in _read(self.path(number, "paths.json"))]
        except _DAMAGED:
            raise SaveError(
                f"The record of change {number} is damaged or gone, so it cannot be shown or undone."
            ) from None

    def begin(self, change: Change, settings: ChangeSettings) -> Draft:
        """Gives the change its id."""
        for folder in (os.path.dirname(self.folder), self.folder):
            os.makedirs(folder, 0o700, exist_ok=True)
            os.chmod(folder, 0o700)
        with self.locked("lock"):
            change.id = self._header().get("last", 0) + 1
            if os.path.lexists(self.path(change.id)) or change.id == 1:
                change.id = max([0, *self._numbers()]) + 1
            header = {"version": VERSION, "last": change.id, "maxAgeDays": settings.max_age_days}
            _write(f"{self.folder}/store.json", header)
            os.mkdir(self.path(change.id), 0o700)
            os.mkdir(self.path(change.id, "kept"), 0o700)
            draft = self.take_over(change)
            assert draft
            try:
                self.save(change)
            except OSError:
                draft.close()
                raise
            return draft

    def take_over(self, change: Change) -> Draft | None:
        """None while its writer lives."""
        journal = os.open(self.path(change.id, "journal"), os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(journal, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return Draft(change, journal, os.open(self.path(change.id, "kept"), os.O_RDONLY | os.O_DIRECTORY))
        except OSError as error:
            os.close(journal)
            if isinstance(error, BlockingIOError):
                return None
            raise

    def save(self, change: Change, entries: list[Entry] | None = None) -> None:
        if entries is not None:
            _write(self.path(change.id, "paths.json"), entries)
            change.size += os.stat(self.path(change.id, "paths.json")).st_size
        _write(self.path(change.id, "change.json"), asdict(change))

    def discard(self, number: int) -> None:
        """It is gone at once. `empty_trash()` frees its space."""
        with contextlib.suppress(FileNotFoundError):
            os.rename(self.path(number), f"{self.folder}/{_TRASH}{number}")

    def prune(self, settings: ChangeSettings | None = None) -> None:
        """Oldest first. With no settings, only by the age that was last set."""
        days = settings.max_age_days if settings else self._header().get("maxAgeDays")
        if not days or not os.path.isdir(self.folder):
            return
        with self.locked("lock"):
            changes = {change.id: change for change in self.changes()}
            for number in self._numbers():
                # A kill came before its first record, or the disk has damaged it.
                if number not in changes and os.stat(self.path(number)).st_mtime < time.time() - _DAY_SECONDS:
                    self.discard(number)
        most, newer = settings.max_size if settings else float("inf"), 0
        for index, change in enumerate(reversed(changes.values())):
            # The next small edit must not push out the deletion that has just filled the store.
            is_crowded = newer + change.size > most and newer > most / 4
            newer += change.size
            is_old = (change.ended or change.time) < time.time() - days * _DAY_SECONDS
            if change.state != "running" and (is_old or is_crowded or index >= MAX_CHANGES):
                self.discard(change.id)

    def may_have_expired(self) -> bool:
        """Quick, since a session asks it of every project's store."""
        days, numbers = self._header().get("maxAgeDays"), self._numbers()
        return bool(
            days and numbers and time.time() - os.stat(self.path(numbers[0])).st_mtime > days * _DAY_SECONDS
        )

    def trash(self) -> list[str]:
        return [f"{self.folder}/{name}" for name in self._names() if name.startswith(_TRASH)]

    def empty_trash(self) -> None:
        for path in self.trash():
            shutil.rmtree(path, ignore_errors=True)

    @contextlib.contextmanager
    def locked(self, name: str) -> Iterator[None]:
        with closing(os.open(f"{self.folder}/{name}", os.O_RDWR | os.O_CREAT, 0o600)) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _names(self) -> list[str]:
        try:
            return os.listdir(self.folder)
        except (FileNotFoundError, NotADirectoryError):
            return []

    def _numbers(self) -> list[int]:
        return sorted(int(name) for name in self._names() if name.isdecimal())

    def _header(self) -> dict[str, Any]:
        try:
            header = dict(_read(f"{self.folder}/store.json"))
            version = header["version"]
        except _DAMAGED:
            return {}
        if version != VERSION:
            raise SaveError(
                f"The history in {self.folder} has format {version}, and this Sandgate knows {VERSION}. "
                "Upgrade Sandgate, or remove that folder."
            )
        return header

    def change(self, number: int) -> Change | None:
        if finished := self._finished.get(number):
            return finished
        try:
            stored = _read(self.path(number, "change.json"))
            known = {name: value for name, value in stored.items() if name in _CHANGE_FIELDS}
            known["counts"] = Counts(**stored["counts"])
            return Change(**known)
        except _DAMAGED:
            return None


def _entry(path: str, before: Any, after: Any, *rest: Any) -> Entry:
    *details, restored, staged = rest
    return Entry._make((path, _state(before), _state(after), *details, _state(restored), staged))


def _state(row: list[Any] | None) -> State | None:
    return State(*row) if row else None


def _read(path: str) -> Any:
    with open(path, "rb") as file:
        return json.load(file)


def _write(path: str, value: object) -> None:
    with open(os.open(f"{path}.new", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(json.dumps(value, separators=(",", ":")))
    os.replace(f"{path}.new", path)
