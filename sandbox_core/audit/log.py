"""The audit log: one JSON object to a line, in a file that only its owner can read.

Appending never raises, because a full disk must not stop a decision: `problem` says what is wrong, and
the log later records how many entries it lost. Several sessions may share one file. Readers skip
whatever they cannot parse, so a torn line costs that line alone.
"""

import contextlib
import errno
import fcntl
import json
import os
import stat
import threading
import time
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import BinaryIO, TypeVar

from ..errors import FileError
from ..faults import logged
from ..policy.text import shortened
from ..policy.types import Action, Outcome
from .entry import AuditEntry, CommandChange, CommandEnd
from .masking import masked

MAX_BYTES = 16 * 1024 * 1024
OLD_FILES = 3
MAX_TEXT = 8192

_PATH_ACTIONS = (Action.READ, Action.WRITE)
_Entry = TypeVar("_Entry", bound=AuditEntry)


class AuditLog:
    """Safe to use from any thread. Nothing is created until the first entry."""

    def __init__(self, path: str, max_bytes: int = MAX_BYTES) -> None:
        self.path = path
        self.problem: str | None = None
        self._max_bytes = max_bytes
        self._lock = threading.Lock()
        self._descriptor: int | None = None
        # In all, and since the log last recorded a gap.
        self.lost = 0
        self._unrecorded = 0
        # One command causes many entries, and most reasons repeat.
        self._cleaned = lru_cache(maxsize=256)(_cleaned)

    def append(self, entry: _Entry) -> _Entry:
        """Store an entry, and return it as it was stored."""
        # A path stays exact, so that the entry can be turned into a grant.
        names = ("command",) if entry.action in _PATH_ACTIONS else ("command", "target", "rule", "reason")
        texts = {name: getattr(entry, name) for name in names}
        # Cut with room to spare, so that a token which straddles the limit is still recognised.
        entry = entry.model_copy(
            update={name: self._cleaned(text[: MAX_TEXT + 512]) for name, text in texts.items() if text}
        )
        with self._lock:
            try:
                self._record_gap(entry.time)
                self._write(_line(entry))
                self.problem = None
            except OSError as error:
                self.lost += 1
                self._unrecorded += 1
                self.problem = f"The audit log {self.path} cannot be written: {error.strerror}."
                self._close()
        return entry

    def close(self) -> None:
        with self._lock:
            with contextlib.suppress(OSError):  # `problem` has said so
                self._record_gap(time.time())
            self._close()

    def _record_gap(self, now: float) -> None:
        if self._unrecorded:
            self._write(_line(_gap(now, self._unrecorded)))
            self._unrecorded = 0

    def _close(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            with logged("closing the audit log", OSError):
                os.close(descriptor)

    def _write(self, line: bytes) -> None:
        descriptor = self._current()
        if os.fstat(descriptor).st_size >= self._max_bytes:
            self._rotate(descriptor)
            descriptor = self._current()
        while line:
            line = line[os.write(descriptor, line) :]

    def _current(self) -> int:
        """The file that has the log's name now. Another session may have rotated it, or a user removed it."""
        if self._descriptor is None or not _is_named(self._descriptor, self.path):
            self._close()
            self._descriptor = _open_private(self.path)
        return self._descriptor

    def _rotate(self, descriptor: int) -> None:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return  # another session is rotating it
        if _is_named(descriptor, self.path):
            for newer, older in reversed(list(pairwise(_names(self.path)))):
                with contextlib.suppress(FileNotFoundError):
                    os.replace(newer, older)
        self._close()


def read_entries(path: str, limit: int | None = None) -> list[AuditEntry]:
    """The last `limit` entries, oldest first, rotated files included."""
    with contextlib.closing(AuditReader(path)) as reader:
        return reader.latest(limit)


def read_command_log(path: str, limit: int) -> list[AuditEntry]:
    with contextlib.closing(AuditReader(path, (CommandEnd, CommandChange))) as reader:
        return reader.latest(limit)


class AuditReader:
    """Reads what is in the log, and then what is added to it, across rotations."""

    def __init__(self, path: str, models: Sequence[type[AuditEntry]] = (AuditEntry,)) -> None:
        self._path, self._models = path, models
        self._file: BinaryIO | None = None
        self._partial = b""

    def latest(self, limit: int | None = None) -> list[AuditEntry]:
        found: list[AuditEntry] = []
        for line in self._newest_first():
            if limit is not None and len(found) >= limit:
                break
            if entry := _parsed(line, self._models):
                found.append(entry)
        return found[::-1]

    def added(self) -> list[AuditEntry]:
        """The entries written since the last call to either method."""
        rotated = self._file is not None and not _is_named(self._file.fileno(), self._path)
        lines = self._new_lines()
        if rotated:
            self.close()
            lines += self._new_lines()
        return [entry for line in lines if (entry := _parsed(line, self._models))]

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file, self._partial = None, b""

    def _newest_first(self) -> Iterator[bytes]:
        yield from reversed(self._new_lines())
        for name in _names(self._path)[1:]:
            if file := _open_for_reading(name):
                with file:
                    lines = file.read().split(b"\n")
                yield from reversed(lines)

    def _new_lines(self) -> list[bytes]:
        self._file = self._file or _open_for_reading(self._path)
        if self._file is None:
            return []
        if os.fstat(self._file.fileno()).st_size < self._file.tell():
            self._file.seek(0)  # it was emptied
            self._partial = b""
        *lines, self._partial = (self._partial + self._file.read()).split(b"\n")
        return lines


def _names(path: str) -> list[str]:
    return [path, *(f"{path}.{number}" for number in range(1, OLD_FILES + 1))]


def _cleaned(text: str) -> str:
    cleaned = masked(text)
    return shortened(cleaned + "…" if len(text) > MAX_TEXT else cleaned, MAX_TEXT)


def _gap(now: float, lost: int) -> AuditEntry:
    reason = f"Entries lost here because the log could not be written: {lost}."
    return AuditEntry(
        time=now, action="policy", target="audit log", decision=Outcome.DENY, by="nobody", reason=reason
    )


def _line(entry: AuditEntry) -> bytes:
    # pydantic's own encoder rejects the lone surrogates that stand for a file name's stray bytes.
    fields = {"v": entry.v, **entry.model_dump(exclude_defaults=True)}
    return json.dumps(fields, separators=(",", ":")).encode() + b"\n"


def _parsed(line: bytes, models: Sequence[type[AuditEntry]]) -> AuditEntry | None:
    for model in models:
        with contextlib.suppress(ValueError, RecursionError):
            if b"\\ud" in line:
                return model.model_validate(json.loads(line))
            return model.model_validate_json(line)
    return None


def _is_named(descriptor: int, path: str) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), os.stat(path))
    except OSError:
        return False


def _open_private(path: str) -> int:
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    # The log may be set to lie in a project, where a repository could plant a symlink or a FIFO.
    descriptor = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600)
    try:
        found = os.fstat(descriptor)
        if not stat.S_ISREG(found.st_mode) or found.st_uid != os.geteuid():
            raise OSError(errno.EPERM, "it is not a plain file of your own")
        if found.st_mode & 0o077:
            os.fchmod(descriptor, 0o600)
        if found.st_size and os.pread(descriptor, 1, found.st_size - 1) != b"\n":
            os.write(descriptor, b"\n")
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _open_for_reading(path: str) -> BinaryIO | None:
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise FileError(f"The audit log {path} is not a plain file. Move it away.")
        return open(path, "rb")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise FileError(f"The audit log {path} cannot be read: {error.strerror}.") from None
