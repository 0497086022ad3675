"""Turns a draft into a finished change, also after a kill."""

import contextlib
import os
import time
from collections.abc import Iterable, Mapping
from functools import partial

from . import journal
from .journal import Kind, Record
from .replay import Replay
from .state import Entry, State
from .store import Draft, Store
from .summary import Change, counts_of
from .tree import Tree, open_file
from .writer import Gap

# After these, the journal lacks whole calls, and not only some file's content.
_HOLES = {Gap.DISK, Gap.PATHS, Gap.UNREADABLE}
_BLOCK_BYTES = 4096
_TICK_NANOSECONDS = 20_000_000
# The command waits while its journal is read, so one that has thousands of new records is left to its end.
_MOST_UNREAD_BYTES = 256 * 1024
# A program writes a file just after the open that the journal has.
_WRITING_NANOSECONDS = 100_000_000


class Sealer:
    def __init__(self, store: Store, draft: Draft) -> None:
        self.draft = draft
        self.replay = Replay()
        self._store = store
        self._read = 0

    def has_unsettled(self, length: int) -> bool:
        return length - self._read <= _MOST_UNREAD_BYTES and (
            length != self._read or self.replay.has_unsettled
        )

    def settle(self, length: int, most: int) -> None:
        self._take_in(length)
        self.replay.settle(most)

    def _take_in(self, length: int) -> None:
        """Take in the journal as far as this."""
        for _, records in journal.decode(_read(self.draft, self._read, length)):
            self.replay.add(records)
        self._read = length

    def seal(
        self,
        gaps: Iterable[Gap] = (),
        ended: int | None = None,
        restored: Mapping[str, State | None] | None = None,
        *,
        interrupted: bool = False,
    ) -> Change | None:
        """Closes the draft. None if nothing changed after all. `ended` is for one that is sealed late."""
        change, kept = self.draft.change, self.draft.kept
        with contextlib.closing(self.draft):
            self._take_in(os.fstat(self.draft.journal).st_size)
            numbers = set(map(int, os.listdir(kept)))
            entries = [
                entry for entry in self.replay.entries(numbers, ended) if not self._was_only_opened(entry)
            ]
            if restored:
                entries = [entry._replace(restored=restored.get(entry.path)) for entry in entries]
            sizes = {entry.kept: entry.before.size for entry in entries if entry.kept and entry.before}
            change.counts = counts_of(entries)
            change.gaps = sorted(gap for gap in gaps if change.counts.lost or gap in _HOLES)
            change.recorded = "partial" if change.gaps or change.counts.lost else "full"
            change.state = "interrupted" if interrupted else "done"
            change.ended = ended / 1e9 if ended else time.time()
            change.size = sum(size + -size % _BLOCK_BYTES for size in sizes.values()) + 4 * _BLOCK_BYTES
            if not change.gaps and all(entry.incidental for entry in entries):
                self._store.discard(change.id)
                return None
            self._store.save(change, entries)
            # An undo is finished in the journal in which it began.
            if not (interrupted and change.undoes):
                for number in numbers.difference(sizes):
                    os.unlink(str(number), dir_fd=kept)
                os.unlink(self._store.path(change.id, "journal"))
        return change

    def _was_only_opened(self, entry: Entry) -> bool:
        before = entry.before
        if before is None or before != entry.after:
            return False
        # Before Linux 6.13, a write leaves no trace if it comes in the same tick as the one before.
        if not entry.kept or before.ctime < self.draft.change.time * 1e9 - _TICK_NANOSECONDS:
            return True
        kept = self._store.path(self.draft.change.id, "kept", str(entry.kept))
        with (
            contextlib.suppress(OSError),
            Tree() as tree,
            open(open_file(tree.name(entry.path)), "rb") as new,
            open(kept, "rb") as old,
        ):
            return all(chunk == new.read(len(chunk)) for chunk in iter(partial(old.read, 1 << 20), b""))
        return False


def staging_name(change: Change) -> str:
    """Under which an undo builds each file, beside its place."""
    return f".sandgate-undo-{change.id}"


def recover(store: Store, draft: Draft) -> Change | None:
    """Seal a change whose writer was killed."""
    found = os.fstat(draft.journal)
    calls = journal.decode(_read(draft, 0, found.st_size))
    with Tree() as tree:
        if calls and not _was_made(tree, calls[-1][1][-1]):
            os.ftruncate(draft.journal, calls[-1][0])
        if draft.change.undoes:
            for folder in {each.path for _, records in calls for each in records if each.kind == Kind.FOLDER}:
                with contextlib.suppress(OSError):
                    place = tree.name(path := f"{folder}/{staging_name(draft.change)}")
                    if staged := tree.look(path):
                        (os.rmdir if staged.is_folder else os.unlink)(place.name, dir_fd=place.folder)
    return Sealer(store, draft).seal(ended=found.st_mtime_ns + _WRITING_NANOSECONDS, interrupted=True)


def _was_made(tree: Tree, last: Record) -> bool:
    with contextlib.suppress(OSError):
        found = tree.look(last.path)
        is_there = found is not None and found.inode == last.state.inode
        if last.kind == Kind.REMOVED:
            # A new file may have been given the same number.
            return not (found and is_there and found.mtime == last.state.mtime)
        return is_there or last.kind < Kind.ARRIVED
    return True


def _read(draft: Draft, start: int, end: int) -> bytes:
    return os.pread(draft.journal, end - start, start)
