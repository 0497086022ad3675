"""Folds a journal into one entry for each path.

The journal says what a path held before. What it holds afterwards is read from the disk, since writes
to an open file are not trapped. Where the disk disagrees with the journal, someone else was at work.
"""

import contextlib
import fcntl
import itertools
import os
import signal
from collections.abc import Container, Iterable
from dataclasses import dataclass

from .journal import Kind, Record
from .state import DISTURBED, Entry, State, same, state_of
from .tree import Tree, closing, open_file


@dataclass(eq=False, slots=True)
class _Node:
    """A file, folder or symlink, under whatever names."""

    # As it was first seen.
    state: State
    kept: int = 0
    written: bool = False
    removed: bool = False
    # False for a folder that was seen only because names in it changed.
    touched: bool = False
    # How the command left it, if that was seen while the command still ran.
    settled: State | None = None
    disturbed: bool = False


class Replay:
    def __init__(self) -> None:
        self._nodes: dict[tuple[int, int], _Node] = {}
        self._before: dict[str, _Node | None] = {}
        self._now: dict[str, _Node | None] = {}
        self._unsettled: dict[str, None] = {}
        self._disturbed: set[str] = set()

    @property
    def has_unsettled(self) -> bool:
        return bool(self._unsettled)

    def add(self, records: Iterable[Record]) -> None:
        for kind, path, device, state, kept in records:
            node = self._nodes.get((device, state.inode))
            if node is None or kind == Kind.MADE or (node.removed and kind != Kind.ARRIVED):
                node = self._nodes[device, state.inode] = _Node(state)
            arrives = kind >= Kind.ARRIVED
            held = None if arrives else node
            if path not in self._before:
                self._before[path] = held
            elif self._now[path] is not held and not state.is_folder:
                self._disturbed.add(path)
            self._now[path] = None if kind in (Kind.REMOVED, Kind.LEFT) else node
            if kind == Kind.FOLDER:
                continue
            node.disturbed |= bool(node.settled) and not same(node.settled, state)
            node.touched, node.settled = True, None
            node.written |= kind == Kind.WRITTEN
            node.removed = kind == Kind.REMOVED and (state.links == 1 or state.is_folder)
            # With ARRIVED, the number is that of content which has left the store again.
            node.kept = 0 if arrives and kept else node.kept or kept
            if state.is_file:
                self._unsettled[path] = None

    def settle(self, most: int) -> None:
        """Note how files stand that nobody has open for writing. A later edit is then someone else's."""
        with Tree() as tree:
            for path in list(itertools.islice(self._unsettled, most)):
                del self._unsettled[path]
                if (node := self._now[path]) is None:
                    continue
                try:
                    found = _state_if_closed(tree, path)
                except BlockingIOError:
                    self._unsettled[path] = None
                except OSError:
                    continue
                else:
                    node.settled = found if found.inode == node.state.inode else None

    def entries(self, kept: Container[int], ended: int | None) -> list[Entry]:
        """`kept` is what the store really has. A file that changed after `ended` was not the command's."""
        places: dict[_Node, list[str]] = {}
        for path, node in self._now.items():
            if node is not None and node is not self._before[path]:
                places.setdefault(node, []).append(path)
        with Tree() as tree:
            after = {path: self._after(tree, path, ended) for path in sorted(self._now)}
        entries = []
        for path, state in after.items():
            old, new = self._before[path], self._now[path]
            if old is None:
                entries += [Entry(path, None, state)] if state else []
            elif old.state.is_folder and state and state.is_folder:
                entries += _folder_entry(path, old, new, state)
            elif old is new and _is_unchanged(old, state):
                entries.append(Entry(path, old.state, state, at=path, incidental=True, restored=old.state))
            else:
                others = places.get(old, []) if old is not new else []
                moved_to = others.pop() if others else None
                at = path if old is new else moved_to
                if not old.state.is_file:
                    entries.append(Entry(path, old.state, state, moved_to=moved_to))
                elif old.kept in kept:
                    in_place = old is new
                    entries.append(Entry(path, old.state, state, old.kept, None, moved_to, in_place=in_place))
                else:
                    entries.append(Entry(path, old.state, state, 0, None if old.written else at, moved_to))
        return entries

    def _after(self, tree: Tree, path: str, ended: int | None) -> State | None:
        if (node := self._now[path]) is None:
            return None
        found = node.settled
        with contextlib.suppress(OSError):
            found = found or tree.look(path)
        if found is None or found.inode != node.state.inode or found.kind != node.state.kind:
            return node.state._replace(ctime=DISTURBED)
        is_late = ended is not None and found.ctime > ended and found.is_file and found.links == 1
        was_edited = node is self._before[path] and not node.written and found.size != node.state.size
        if node.disturbed or path in self._disturbed or is_late or (found.is_file and was_edited):
            return found._replace(ctime=DISTURBED)
        return found


def _is_unchanged(node: _Node, after: State | None) -> bool:
    """It was only linked, or moved and moved back."""
    return bool(
        after and not node.written and (after.mode, after.mtime) == (node.state.mode, node.state.mtime)
    )


def _folder_entry(path: str, old: _Node, new: _Node | None, after: State) -> list[Entry]:
    before = old.state
    if old.touched and before.mode != after.mode:
        return [Entry(path, before, after)]
    if after.ctime == DISTURBED or (old is new and before.mtime == after.mtime):
        return []
    return [Entry(path, before._replace(mode=after.mode), after, incidental=True)]


def _state_if_closed(tree: Tree, path: str) -> State:
    """The kernel refuses a read lease while anyone has the file open or mapped for writing."""
    with closing(open_file(tree.name(path))) as file:
        # A writer that comes meanwhile would otherwise end this process with SIGIO.
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        try:
            return state_of(os.fstat(file))
        finally:
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
