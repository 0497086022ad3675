"""What an undo would do to each path, and which paths have changed since. It changes nothing."""

import contextlib
import os
import stat
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from ..policy.patterns import within
from .git_index import staged_digest
from .kept import kept_name, open_kept
from .state import Entry, State, same
from .tree import Tree, open_file

# For each path, what later changes left there and the state for which that stands. Newest first.
Restorations = Mapping[str, Sequence[tuple[State | None, State]]]


class Conflict(StrEnum):
    CHANGED = "changed"
    REMOVED = "removed"
    # Also for a name in a folder that the undo would remove.
    ADDED = "added"
    NOT_A_FOLDER = "not_a_folder"


@dataclass(eq=False, slots=True)
class Step:
    path: str
    wanted: State | None
    # What the changes left there, and what is there now.
    expected: State | None
    found: State | None = None
    # Where a wanted file's content is: a file of the store, or a path of the user's.
    kept: str | None = None
    at: str | None = None
    in_place: bool = False
    # As in `Entry`, for `expected`.
    staged: str = ""
    # Only a folder's time is put back.
    incidental: bool = False
    conflict: Conflict | None = None
    # The other ends of its moves, which are undone with it.
    partners: list[str] = field(default_factory=list)


@dataclass
class Plan:
    # Each folder comes before what is in it.
    steps: list[Step]
    # Paths that stay as they are, since their content was not kept.
    lost: list[str]

    @property
    def actions(self) -> list[Step]:
        return [step for step in self.steps if not step.incidental]

    @property
    def conflicts(self) -> list[Step]:
        return [step for step in self.steps if step.conflict]


class Planner:
    def __init__(self, restorations: Restorations) -> None:
        self._restorations = restorations
        self._steps: dict[str, Step] = {}
        # The steps whose content is at each path, as of the last change that was added.
        self._carried: dict[str, list[Step]] = {}

    def add(self, entries: Iterable[Entry], kept_folder: str, contested: Iterable[str] = ()) -> None:
        """The next change, oldest first. Another command changed `contested` while this one ran."""
        moving: list[Step] = []
        moves = []
        for entry in entries:
            if entry.incidental and entry.at:
                continue
            carried = self._carried.pop(entry.path, [])
            kept = f"{kept_folder}/{kept_name(entry.kept)}" if entry.kept else None
            if step := self._steps.get(entry.path):
                self._extend(step, entry, kept)
            else:
                step = self._steps[entry.path] = Step(
                    entry.path,
                    entry.before,
                    entry.after,
                    in_place=entry.in_place,
                    staged=entry.staged,
                    incidental=entry.incidental,
                )
                carried += [step] if entry.before and entry.before.is_file else []
            for each in carried:
                each.kept, each.at = kept, entry.at
            moving += carried if entry.at else []
            moves += [(entry.path, entry.moved_to)] if entry.moved_to else []
        for step in moving:
            self._carried.setdefault(step.at or "", []).append(step)
        for old, new in moves:
            if new in self._steps:
                self._steps[old].partners.append(new)
                self._steps[new].partners.append(old)
        for path in contested:
            self._steps[path].conflict = Conflict.CHANGED

    def has(self, folder: str) -> bool:
        return any(within(path, folder) and not step.incidental for path, step in self._steps.items())

    def plan(self, only: Sequence[str] = ()) -> Plan:
        wanted = (path for path in self._steps if not only or any(within(path, each) for each in only))
        pending = sorted(wanted, reverse=True)
        seen: set[str] = set()
        chosen: dict[str, Step] = {}
        lost = []
        with Tree() as tree:
            left_alone = {
                path
                for step in self._steps.values()
                if self._is_lost(tree, step)
                for path in (step.path, *step.partners)
            }
            while pending:
                if (path := pending.pop()) in seen:
                    continue
                seen.add(path)
                step = self._steps[path]
                step.found = tree.look(path)
                if not self._is_needed(tree, step):
                    continue
                if path in left_alone:
                    lost += [path] if step.wanted else []
                    continue
                chosen[path] = step
                if not step.incidental:
                    pending += step.partners + self._in_the_way(tree, step, seen, left_alone)
        return Plan(sorted(chosen.values(), key=lambda step: step.path), sorted(lost))

    def _extend(self, step: Step, entry: Entry, kept: str | None) -> None:
        if entry.incidental and step.expected and entry.after:
            step.expected = step.expected._replace(mtime=entry.after.mtime)
            return
        if step.incidental and step.wanted:
            before = entry.before
            step.wanted = before._replace(mtime=step.wanted.mtime) if before and before.is_folder else before
            step.incidental = False
        elif not (
            self._matches(step.path, entry.before, step.expected)
            or (kept and _was_only_refreshed(step, lambda: open_kept(kept)))
        ):
            step.conflict = Conflict.CHANGED
        step.expected, step.staged = entry.after, entry.staged
        step.in_place = (step.in_place or step.at == step.path) and (entry.in_place or entry.at == entry.path)

    def _matches(self, path: str, found: State | None, expected: State | None) -> bool:
        """A file that an undo has put back is a new one, and counts as the one for which it stands."""
        for left, original in self._restorations.get(path, ()):
            if not same(found, expected) and same(found, left):
                found = original
        return same(found, expected)

    def _is_needed(self, tree: Tree, step: Step) -> bool:
        found, wanted, expected = step.found, step.wanted, step.expected
        if step.incidental or self._matches(step.path, found, wanted):
            step.incidental, step.conflict = True, None
            return bool(found and found.is_folder and expected and found.mtime == expected.mtime)
        if not (
            self._matches(step.path, found, expected)
            or _was_only_refreshed(step, lambda: open_file(tree.name(step.path)))
        ):
            step.conflict = (
                Conflict.CHANGED if found and expected else Conflict.ADDED if found else Conflict.REMOVED
            )
        return True

    def _is_lost(self, tree: Tree, step: Step) -> bool:
        if step.wanted is None or step.wanted.kind in ("folder", "symlink"):
            return False
        if step.kept:
            return not os.path.lexists(step.kept)
        if step.at:
            return not ((source := tree.look(step.at)) and source.is_file)
        return not stat.S_ISFIFO(step.wanted.mode)

    def _in_the_way(self, tree: Tree, step: Step, seen: set[str], left_alone: set[str]) -> list[str]:
        """What must change with it: all in a folder that goes, and the folder around what comes back."""
        paths = []
        if step.found and step.found.is_folder and not (step.wanted and step.wanted.is_folder):
            for name in tree.names_in(step.path):
                paths.append(path := f"{step.path}/{name}")
                known = self._steps.get(path)
                if known is None or known.wanted or path in left_alone:
                    self._steps[path] = Step(path, None, None)
                    seen.discard(path)
                    left_alone.discard(path)
        above = step.path.rpartition("/")[0]
        if step.wanted and above:
            known = self._steps.get(above)
            if known and not known.incidental:
                paths += [] if (found := tree.look(above)) and found.is_folder else [above]
            elif not ((found := tree.look(above)) and found.is_folder):
                folder = step.wanted._replace(mode=stat.S_IFDIR | 0o755, target="")
                wanted = known.wanted if known and known.wanted and known.wanted.is_folder else folder
                self._steps[above] = Step(above, wanted, found, conflict=Conflict.NOT_A_FOLDER)
                seen.discard(above)
                paths.append(above)
        return paths


def _was_only_refreshed(step: Step, open_index: Callable[[], int]) -> bool:
    with contextlib.suppress(OSError):
        return bool(step.staged) and staged_digest(open_index()) == step.staged
    return False
