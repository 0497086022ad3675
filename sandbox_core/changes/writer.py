"""Writes one change's journal, and puts old content into its folder of the store."""

import contextlib
import errno
import os
import shutil
from collections.abc import Callable
from enum import StrEnum
from typing import IO

from . import journal
from .journal import Kind, Record
from .kept import kept_name, make_bucket
from .ledger import Ledger
from .state import state_of
from .tree import Named, closing, copy, open_file


class Gap(StrEnum):
    """Why a change is not all there."""

    FILE_SIZE = "file_size"
    STORE_SIZE = "store_size"
    UNREADABLE = "unreadable"
    DISK = "disk"
    PATHS = "paths"
    ESCALATED = "escalated"
    UNCONFINED = "unconfined"
    BACKEND = "backend"


class JournalWriter:
    """A command goes on whatever happens here. For an undo, which is `strict`, each failure is raised."""

    def __init__(self, ledger: Ledger, *, strict: bool) -> None:
        self.gaps: set[Gap] = set()
        self._ledger, self._strict = ledger, strict
        self._last_folder: str | None = None

    def missed(self, gap: Gap, error: OSError | None = None) -> None:
        if self._strict:
            raise error or OSError(errno.EFBIG, os.strerror(errno.EFBIG))
        self.gaps.add(gap)

    def append(self, records: list[Record]) -> bool:
        """After one failure nothing more is recorded, since a journal with a hole would mislead."""
        ledger, data = self._ledger, journal.encode(records)
        if not ledger.open:
            return False
        if ledger.length + len(data) > ledger.longest:
            ledger.open = 0
            self.missed(Gap.PATHS)
            return False
        try:
            written = 0
            while written < len(data):
                written += os.pwrite(ledger.journal, data[written:], ledger.length + written)
        except OSError as error:
            self.take_back(ledger.length, records)
            ledger.open = 0
            self.missed(Gap.DISK, error)
            return False
        ledger.length += len(data)
        return True

    def take_back(self, length: int, records: list[Record]) -> None:
        """The call that these announced has failed."""
        ledger, self._last_folder = self._ledger, None
        with contextlib.suppress(OSError):
            os.ftruncate(ledger.journal, length)
        ledger.length = length
        for record in records:
            if record.kept and record.kind != Kind.ARRIVED:
                ledger.room += record.state.size
                with contextlib.suppress(OSError):
                    os.unlink(kept_name(record.kept), dir_fd=ledger.kept)

    def commit(self, records: list[Record]) -> None:
        """The call that these announced has been made."""
        ledger = self._ledger
        for kind, path, device, state, kept in records:
            if kind == Kind.FOLDER:
                self._last_folder = path
            elif not state.is_file:
                continue
            elif kind == Kind.REMOVED and state.links == 1:
                ledger.drop(device, state.inode)
            elif kind == Kind.MADE or (kept and kind != Kind.ARRIVED):
                ledger.make_room()
                ledger.add(device, state.inode)

    def folder_of(self, place: Named) -> list[Record]:
        """Its time is about to move."""
        above = place.path.rpartition("/")[0]
        if not above or above == self._last_folder:
            return []
        found = os.lstat(above) if place.folder is None else os.fstat(place.folder)
        return [Record(Kind.FOLDER, above, found.st_dev, state_of(found))]

    def number_for(self, record: Record) -> int:
        """0 if its content need not be kept, or cannot be."""
        ledger, state = self._ledger, record.state
        if not state.is_file or ledger.has(record.device, state.inode):
            return 0
        if state.size > min(ledger.largest, ledger.room):
            self.missed(Gap.FILE_SIZE if state.size > ledger.largest else Gap.STORE_SIZE)
            return 0
        ledger.room -= state.size
        ledger.last_kept += 1
        make_bucket(ledger.kept, ledger.last_kept)
        return int(ledger.last_kept)

    def keep(self, record: Record, place: Named, *, by_link: bool = False) -> Record:
        """`by_link` is for a name that is about to be replaced in one step."""
        if not (number := self.number_for(record)):
            return record
        # Through another link, the file could still change in the store.
        if by_link and record.state.links == 1:
            with contextlib.suppress(OSError):
                folders = {"src_dir_fd": place.folder, "dst_dir_fd": self._ledger.kept}
                os.link(place.name, kept_name(number), **folders, follow_symlinks=False)
                return record._replace(kept=number)
        return record._replace(kept=number) if self.copy_in(place, number) else record

    def keep_earlier(self, record: Record, content: IO[bytes] | None) -> Record:
        """`content` is a copy that was taken in time, or None if the file could not be read."""
        if not (number := self.number_for(record)):
            return record
        if content is None:
            self.missed(Gap.UNREADABLE)
            return record

        def fill(target: int) -> None:
            with open(target, "wb", closefd=False) as file:
                shutil.copyfileobj(content, file)

        return record._replace(kept=number) if self._store(number, fill) else record

    def move_in(self, place: Named, number: int) -> bool:
        try:
            os.rename(place.name, kept_name(number), src_dir_fd=place.folder, dst_dir_fd=self._ledger.kept)
        except OSError:
            return False
        return True

    def copy_in(self, place: Named, number: int) -> bool:
        def fill(target: int) -> None:
            with closing(open_file(place)) as source:
                copy(source, target)

        return self._store(number, fill)

    def _store(self, number: int, fill: Callable[[int], None]) -> bool:
        kept, flags = self._ledger.kept, os.O_WRONLY | os.O_CREAT | os.O_EXCL
        try:
            with closing(os.open(kept_name(number), flags, 0o600, dir_fd=kept)) as target:
                fill(target)
        except OSError as error:
            with contextlib.suppress(OSError):
                os.unlink(kept_name(number), dir_fd=kept)
            self.missed(Gap.UNREADABLE if isinstance(error, PermissionError) else Gap.DISK, error)
            return False
        return True
