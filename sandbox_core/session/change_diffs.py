"""The diff of one path in a change, from what was kept and what is on disk."""

import contextlib
import os
from functools import cached_property

from ..changes.history import History
from ..changes.state import DISTURBED, Entry, State
from ..changes.summary import Change, Line
from ..changes.tree import Tree, open_file
from ..errors import SandgateError
from ..files.diffs import describe_write
from ..policy.text import visible

MAX_COMPARED_BYTES = 4 << 20


class Contents:
    """Nothing is copied for a new file, so its content is on disk still, or with a later change."""

    def __init__(self, history: History, change: Change) -> None:
        self._history, self._change = history, change

    def diff(self, line: Line) -> str | None:
        entry, last = line.entry, line.destination or line.entry
        before, after = (
            state if state and (state.is_file or state.target) else None
            for state in (entry.before, last.after)
        )
        if (
            not (before or after)
            or entry.at
            or (before and after and before.target and before.target == after.target)
        ):
            return None
        if max(state.size for state in (before, after) if state) > MAX_COMPARED_BYTES:
            return f"Not shown: it is over {MAX_COMPARED_BYTES >> 20} MiB."
        old = (os.fsencode(before.target) or self._kept(self._change.id, entry)) if before else b""
        new = (os.fsencode(after.target) or self._as_left(last.path, after)) if after else b""
        if old is None:
            return "Not shown: the old content was not kept."
        if new is None:
            return "Not shown: it has changed since."
        if old == new:
            return None
        if b"\0" in old or b"\0" in new:
            return f"Binary content: {len(old):,} bytes before, {len(new):,} after."
        hunks = describe_write("", old, new, exists=True).split("\n", 2)[2:]
        names = (visible(entry.path) if before else "/dev/null", visible(last.path) if after else "/dev/null")
        return (
            "\n".join([f"--- {names[0]}", f"+++ {names[1]}", *hunks])
            if hunks
            else "Only the final newline differs."
        )

    def _kept(self, number: int, entry: Entry) -> bytes | None:
        with contextlib.suppress(OSError):
            return _read(self._history.store.open_old(number, entry))
        return None

    def _as_left(self, path: str, state: State) -> bytes | None:
        if state.ctime == DISTURBED:
            return None
        with contextlib.suppress(OSError), Tree() as tree:
            if _looks_like(tree.look(path), state):
                return _read(open_file(tree.name(path)))
        for number, entry in self._later.get(state.inode, ()):
            if _looks_like(entry.before, state):
                return self._kept(number, entry)
        return None

    @cached_property
    def _later(self) -> dict[int, list[tuple[int, Entry]]]:
        """What later changes kept, by inode."""
        found: dict[int, list[tuple[int, Entry]]] = {}
        for change in self._history.changes():
            if change.id > self._change.id and change.counts.destroyed:
                with contextlib.suppress(SandgateError):
                    for entry in self._history.store.entries(change.id):
                        if entry.kept and entry.before:
                            found.setdefault(entry.before.inode, []).append((change.id, entry))
        return found


def _looks_like(found: State | None, state: State) -> bool:
    """Also after a move, a chmod or an undo, which leave the content as it was."""
    return bool(found and found.is_file and (found.size, found.mtime) == (state.size, state.mtime))


def _read(descriptor: int) -> bytes:
    with open(descriptor, "rb") as file:
        return file.read(MAX_COMPARED_BYTES)
