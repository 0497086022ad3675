"""A change as people see it: its counts, and one line for each path."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from .state import Entry

Verb = Literal["created", "changed", "deleted", "moved"]
Recorded = Literal["full", "partial", "none"]


@dataclass(frozen=True)
class Counts:
    created: int = 0
    changed: int = 0
    deleted: int = 0
    moved: int = 0
    # Files that were there before, and that it deleted or overwrote.
    destroyed: int = 0
    # Those of them whose content was not kept.
    lost: int = 0

    @property
    def paths(self) -> int:
        return self.created + self.changed + self.deleted + self.moved


@dataclass
class Change:
    id: int
    time: float
    command: str
    client: str = ""
    # `interrupted` if the session or the undo was killed.
    state: Literal["running", "done", "interrupted"] = "running"
    ended: float | None = None
    # None for a file tool, an undo and a background job.
    status: int | None = None
    background: bool = False
    counts: Counts = Counts()
    recorded: Recorded = "full"
    # Values of `Gap`.
    gaps: list[str] = field(default_factory=list)
    # Bytes in the store.
    size: int = 0
    # For an undo: the changes that it took back, and the paths to which it was limited.
    undoes: list[int] = field(default_factory=list)
    only: list[str] = field(default_factory=list)
    # Some entry has a `restored`, which the undo of an earlier change must know.
    has_stand_ins: bool = False


@dataclass(frozen=True)
class Line:
    verb: Verb
    entry: Entry
    # For a move: the entry of the path that it went to.
    destination: Entry | None = None


def lines_of(entries: Iterable[Entry]) -> list[Line]:
    """What only went along with its folder has no line."""
    by_path = {entry.path: entry for entry in entries if not entry.incidental}
    arrivals = {entry.moved_to for entry in by_path.values()}
    lines = []
    for path, entry in by_path.items():
        if entry.moved_to:
            above, _, name = path.rpartition("/")
            folder = by_path.get(above)
            if entry.kept or not (folder and f"{folder.moved_to}/{name}" == entry.moved_to):
                lines.append(Line("moved", entry, by_path.get(entry.moved_to)))
            if entry.after and path not in arrivals:
                lines.append(Line("created", Entry(path, None, entry.after)))
        elif entry.before:
            lines.append(Line("changed" if entry.after else "deleted", entry))
        elif path not in arrivals:
            lines.append(Line("created", entry))
    return lines


def counts_of(entries: list[Entry]) -> Counts:
    verbs = Counter(line.verb for line in lines_of(entries))
    lost = sum(entry.is_lost for entry in entries)
    destroyed = lost + sum(bool(entry.kept) for entry in entries)
    return Counts(verbs["created"], verbs["changed"], verbs["deleted"], verbs["moved"], destroyed, lost)


def undone(changes: Sequence[Change]) -> dict[int, int]:
    """Each change that stands undone as a whole, with the undo that did it."""
    found: dict[int, int] = {}
    for change in reversed(changes):
        if change.state == "done" and not change.only and change.id not in found:
            for number in change.undoes:
                found.setdefault(number, change.id)
    return found
