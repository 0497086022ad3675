"""Turns a draft into a finished change."""

import contextlib
import os
import time
from collections.abc import Iterable, Mapping
from functools import partial

from . import journal
from .git_index import is_index, staged_digest
from .kept import kept_name, kept_numbers
from .replay import Replay
from .state import Entry, State, same
from .store import Draft, Store
from .summary import Change, counts_of
from .tree import Tree, open_file
from .writer import Gap

# After these, the journal lacks whole calls, and not only some file's content.
_HOLES = {Gap.DISK, Gap.PATHS, Gap.UNREADABLE}
_BLOCK_BYTES = 4096
TICK_NANOSECONDS = 20_000_000
# The command waits while its journal is read, so one that has thousands of new records is left to its end.
_MOST_UNREAD_BYTES = 256 * 1024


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
        self.take_in(length)
        self.replay.settle(most)

    def take_in(self, length: int) -> None:
        """Take in the journal as far as this."""
        for _, records in journal.decode(os.pread(self.draft.journal, length - self._read, self._read)):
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
            self.take_in(os.fstat(self.draft.journal).st_size)
            numbers = kept_numbers(kept)
            entries = [
                entry._replace(restored=restored[entry.path])
                if restored and entry.path in restored
                else entry
                for entry in self.replay.entries(numbers, ended)
                if (restored and entry.path in restored) or not self._was_only_opened(entry)
            ]
            entries = [_with_staged(entry) if is_index(entry.path) else entry for entry in entries]
            change.has_stand_ins = any(entry.restored for entry in entries)
            sizes = {entry.kept: entry.before.size for entry in entries if entry.kept and entry.before}
            change.counts = counts_of(entries)
            change.gaps = sorted(gap for gap in gaps if change.counts.lost or gap in _HOLES)
            change.recorded = "partial" if change.gaps or change.counts.lost else "full"
            change.state = "interrupted" if interrupted else "done"
            change.ended = ended / 1e9 if ended else time.time()
            change.size = sum(size + -size % _BLOCK_BYTES for size in sizes.values()) + 4 * _BLOCK_BYTES
            if not change.gaps and self._is_no_change(entries):
                self._store.discard(change.id)
                return None
            self._store.save(change, entries)
            # An undo is finished in the journal in which it began.
            if not (interrupted and change.undoes):
                for number in numbers.difference(sizes):
                    os.unlink(kept_name(number), dir_fd=kept)
                os.unlink(self._store.path(change.id, "journal"))
        return change

    def _is_no_change(self, entries: list[Entry]) -> bool:
        """Or `git diff` would be the latest change, just when the one before it is to be undone."""
        change, real = self.draft.change, [entry for entry in entries if not entry.incidental]
        if not change.undoes and all(entry.staged and entry.kept for entry in real):
            with contextlib.suppress(OSError):
                return all(
                    staged_digest(self._store.open_old(change.id, each)) == each.staged for each in real
                )
        return not real

    def _was_only_opened(self, entry: Entry) -> bool:
        before = entry.before
        if before is None or before != entry.after:
            return False
        # Before Linux 6.13, a write leaves no trace if it comes in the same tick as the one before.
        if not entry.kept or before.ctime < self.draft.change.time * 1e9 - TICK_NANOSECONDS:
            return True
        with (
            contextlib.suppress(OSError),
            Tree() as tree,
            open(open_file(tree.name(entry.path)), "rb") as new,
            open(self._store.open_old(self.draft.change.id, entry), "rb") as old,
        ):
            return all(chunk == new.read(len(chunk)) for chunk in iter(partial(old.read, 1 << 20), b""))
        return False


def _with_staged(entry: Entry) -> Entry:
    with contextlib.suppress(OSError), Tree() as tree:
        digest = staged_digest(open_file(tree.name(entry.path)))
        if same(tree.look(entry.path), entry.after):
            return entry._replace(staged=digest)
    return entry
