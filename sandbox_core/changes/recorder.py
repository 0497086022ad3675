"""What the guard, the file tools and an undo call around each change to a file.

Nothing is opened until the first change, so a command that writes nothing costs nothing. The guard's
`recording.c` does the same for the plainest calls, and must write the same records.
"""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple

from . import journal
from .journal import Kind, Record
from .kept import kept_name
from .ledger import Ledger, Scope, pack_scope
from .tree import Name, Named, below, look
from .writer import Gap, JournalWriter

UNLIMITED = 2**62


class Destination(NamedTuple):
    """An open journal, the open folder for old content, and the bytes that may go there."""

    journal: int
    kept: int
    room: int = UNLIMITED
    largest: int = UNLIMITED


class Recorder:
    """One command's. `begin` is called at its first change, and at the first after each `cut()`."""

    def __init__(
        self, scope: Scope, begin: Callable[[], Destination] | None, *, strict: bool = False
    ) -> None:
        self.ledger = Ledger(scope=pack_scope(scope))
        self.lock = threading.RLock()
        self._scope, self._begin, self._strict = scope, begin, strict
        self._writer: JournalWriter | None = None

    def cut(self) -> set[Gap] | None:
        """End the present change, and give its gaps. None if there is none."""
        with self.lock:
            writer, self._writer = self._writer, None
            if writer is None:
                return None
            self.ledger.stop()
            return writer.gaps | {Gap.DISK} if self.ledger.failed else writer.gaps

    def before_write(self, place: Named) -> None:
        with self._call(place) as (writer, records):
            if writer and (record := _describe(Kind.WRITTEN, place)).state.is_file:
                records.append(writer.keep(record, place))
                writer.append(records)

    def before_alter(self, place: Named) -> None:
        with self._call(place) as (writer, records):
            if writer:
                records.append(_describe(Kind.ALTERED, place))
                writer.append(records)

    @contextlib.contextmanager
    def creating(self, place: Named) -> Iterator[None]:
        with self._call(place) as (writer, records):
            if writer:
                records += writer.folder_of(place)
            yield
            if writer:
                with contextlib.suppress(FileNotFoundError):  # Another command has removed it already.
                    records.append(_describe(Kind.MADE, place))
                writer.append(records)

    @contextlib.contextmanager
    def replacing(self, place: Named) -> Iterator[None]:
        """Around putting a new file in a place, whether or not that is taken."""
        with self._call(place) as (writer, records):
            if writer:
                records += [*writer.folder_of(place), *_displaced(writer, place)]
                writer.append(records)
            yield
            if writer:
                writer.append([_describe(Kind.MADE, place)])

    @contextlib.contextmanager
    def linking(self, source: Named | None, target: Named) -> Iterator[None]:
        if source is None or not self._covers(source):
            with self.creating(target):
                yield
        elif not self._covers(target):
            # What is written under the new name will not be seen.
            self.before_write(source)
            yield
        else:
            with self._call(target) as (writer, records):
                if writer:
                    first = _describe(Kind.ALTERED, source)
                    second = first._replace(kind=Kind.ARRIVED, path=target.path)
                    records += [*writer.folder_of(target), first, second]
                    writer.append(records)
                yield

    def remove(self, place: Named, *, folder: bool = False, to_return: bool = False) -> int:
        """Makes the call, and gives the number under which the content is kept, or 0.

        `to_return` is for a file that an undo will move out of the store again.
        """
        with self._call(place) as (writer, records):
            number = 0
            if writer:
                record = _describe(Kind.REMOVED, place)
                number = 0 if folder else writer.number_for(record)
                records += [*writer.folder_of(place), record._replace(kept=number)]
                if writer.append(records) and number:
                    if (to_return or record.state.links == 1) and writer.move_in(place, number):
                        return number
                    writer.copy_in(place, number)
            (os.rmdir if folder else os.unlink)(place.name, dir_fd=place.folder)
            return number

    @contextlib.contextmanager
    def moving(self, source: Named, target: Named, *, exchange: bool = False) -> Iterator[None]:
        with self._call(source, target) as (writer, records):
            if writer and not _is_one_file(source, target):
                for place in filter(self._covers, (source, target)):
                    records += writer.folder_of(place)
                if not exchange and self._covers(target):
                    records += _displaced(writer, target)
                arrivals: list[Record] = []
                for old, new in [(source, target), (target, source)][: 1 + exchange]:
                    self._describe_move(writer, old, new, records, arrivals)
                records += arrivals
                writer.append(records)
            yield

    @contextlib.contextmanager
    def returning(self, kept: int, number: int, target: Named) -> Iterator[None]:
        """Around moving back what `remove` has put in the store."""
        with self._call(target) as (writer, records):
            if writer:
                arrival = _describe(Kind.ARRIVED, Name(target.path, kept, kept_name(number)))
                records += [*writer.folder_of(target), arrival._replace(kept=number)]
                writer.append(records)
            yield

    def add(self, record: Record, content: IO[bytes] | None = None) -> None:
        """For a call that someone else has made already. `content` is what the file held until then."""
        with self._call(Name(record.path, None, record.path)) as (writer, records):
            if writer:
                is_loss = record.kind in (Kind.WRITTEN, Kind.REMOVED)
                records.append(writer.keep_earlier(record, content) if is_loss else record)
                writer.append(records)

    def before_names_change(self, place: Named) -> None:
        """For a name of an undo's own, which comes and goes beside `place`."""
        with self._call(place) as (writer, records):
            if writer:
                records += writer.folder_of(place)
                writer.append(records)

    def _describe_move(
        self, writer: JournalWriter, old: Named, new: Named, departures: list[Record], arrivals: list[Record]
    ) -> None:
        def describe(place: Named) -> bool:
            record, path = _describe(Kind.LEFT, place), new.path + place.path[len(old.path) :]
            was_recorded, is_recorded = self._covers(place), self._covers_path(path)
            if was_recorded:
                gone = record._replace(kind=Kind.REMOVED)
                departures.append(record if is_recorded else writer.keep(gone, place))
            if is_recorded:
                arrivals.append(record._replace(kind=Kind.ARRIVED if was_recorded else Kind.MADE, path=path))
            return record.state.is_folder and bool(place.path)

        if describe(old):
            try:
                for place in below(old):
                    describe(place)
            except OSError as error:
                writer.missed(Gap.UNREADABLE, error)

    def _covers(self, place: Named) -> bool:
        return self._covers_path(place.path)

    def _covers_path(self, path: str) -> bool:
        path += "/"
        for prefix, recorded in self._scope:
            if path.startswith(prefix):
                return recorded and path != "/"
        return False

    @contextlib.contextmanager
    def _call(self, *places: Named) -> Iterator[tuple[JournalWriter | None, list[Record]]]:
        """No writer if nothing is to be recorded. If the block fails, its records are taken back."""
        records: list[Record] = []
        if not any(map(self._covers, places)):
            yield None, records
            return
        with self.lock:
            writer = self._writer or self._start()
            if not self.ledger.open:
                yield None, records
                return
            self.ledger.make_room()
            length = self.ledger.length
            try:
                yield writer, records
            except Exception:
                if self.ledger.length != length:
                    writer.take_back(length, records)
                    # A link into the store has moved the file's `ctime`.
                    lost = (each for each in records if each.kept and each.kind == Kind.REMOVED)
                    writer.append([each._replace(kind=Kind.ALTERED, kept=0) for each in lost])
                raise
            writer.commit(records)

    def _start(self) -> JournalWriter:
        assert self._begin
        writer = self._writer = JournalWriter(self.ledger, strict=self._strict)
        try:
            self.ledger.start(*self._begin(), UNLIMITED if self._strict else journal.MAX_BYTES)
        except OSError as error:
            writer.missed(Gap.DISK, error)
        return writer


def _describe(kind: Kind, place: Named) -> Record:
    return Record(kind, place.path, *look(place))


def _displaced(writer: JournalWriter, place: Named) -> list[Record]:
    try:
        record = _describe(Kind.REMOVED, place)
    except FileNotFoundError:
        return []
    return [writer.keep(record, place, by_link=True)]


def _is_one_file(source: Named, target: Named) -> bool:
    """A rename between two links of one file does nothing."""
    try:
        return os.path.samestat(*(os.lstat(place.name, dir_fd=place.folder) for place in (source, target)))
    except FileNotFoundError:
        return False


NO_RECORDER = Recorder((), None)
