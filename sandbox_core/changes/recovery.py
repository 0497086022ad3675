"""Seals a change whose writer was killed. Only the call that it was making is in doubt."""

import contextlib
import os
from collections.abc import Iterator

from . import journal
from .journal import Kind, Record
from .sealing import TICK_NANOSECONDS, Sealer
from .store import Draft, Store
from .summary import Change
from .tree import Tree, look

# A program writes a file just after the open that the journal has.
_WRITING_NANOSECONDS = 100_000_000


def staging_name(change: Change) -> str:
    """Under which an undo builds each file, beside its place."""
    return f".sandgate-undo-{change.id}"


def recover(store: Store, draft: Draft) -> Change | None:
    found = os.fstat(draft.journal)
    calls = journal.decode(os.pread(draft.journal, found.st_size, 0))
    records = [record for _, records in calls for record in records]
    folders = {record.path for record in records if record.state.is_folder}
    sealer = Sealer(store, draft)
    with Tree() as tree:
        if records and not _was_made(tree, records[-1]):
            os.ftruncate(draft.journal, calls[-1][0])
        elif not draft.change.undoes:
            known = {record.path for record in records}
            sealer.take_in(found.st_size)
            sealer.replay.add(_unnoted(tree, folders, known, found.st_mtime_ns))
        for folder in folders if draft.change.undoes else ():
            with contextlib.suppress(OSError):
                if staged := tree.look(path := f"{folder}/{staging_name(draft.change)}"):
                    place = tree.name(path)
                    (os.rmdir if staged.is_folder else os.unlink)(place.name, dir_fd=place.folder)
    return sealer.seal(ended=found.st_mtime_ns + _WRITING_NANOSECONDS, interrupted=True)


def _was_made(tree: Tree, last: Record) -> bool:
    with contextlib.suppress(OSError):
        found = tree.look(last.path)
        is_there = found is not None and found.inode == last.state.inode
        if last.kind == Kind.REMOVED:
            # A new file may have been given the same number.
            return not (found and is_there and found.mtime == last.state.mtime)
        return is_there or last.kind < Kind.ARRIVED
    return True


def _unnoted(tree: Tree, folders: set[str], known: set[str], last_write: int) -> Iterator[Record]:
    """A new name is noted just after it is made. One that missed that is empty, and as old as the journal."""
    for folder in sorted(folders):
        with contextlib.suppress(OSError):
            for path in sorted({f"{folder}/{name}" for name in tree.names_in(folder)} - known):
                device, state = look(tree.name(path))
                if (
                    state.ctime == state.mtime
                    and 0 <= state.ctime - last_write <= TICK_NANOSECONDS
                    and not (tree.names_in(path) if state.is_folder else state.size)
                ):
                    yield Record(Kind.MADE, path, device, state)
                    return
