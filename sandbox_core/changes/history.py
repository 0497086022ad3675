"""One project's changes, and undoing them. It needs no session."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..errors import FileError, RefusedError, UsageError
from ..policy.settings import ChangeSettings
from .plan import Plan, Planner, Restorations
from .recorder import Destination, Recorder
from .recovery import recover, staging_name
from .restore import restore
from .scope import EVERYTHING
from .sealing import Sealer
from .state import Entry, State, same
from .store import Store
from .summary import Change, undone


@dataclass(frozen=True)
class Selection:
    # None is the latest.
    change: int | None = None
    # With all that came after it, as far as `until`.
    since: bool = False
    until: int | None = None
    # Absolute paths, each with all that is below it.
    only: Sequence[str] = ()


@dataclass(frozen=True)
class Undo:
    changes: list[Change]
    only: Sequence[str]
    plan: Plan
    # The interrupted undo that this one finishes.
    resumes: Change | None = None


class History:
    def __init__(self, folder: str) -> None:
        self.store = Store(folder)

    def changes(self) -> list[Change]:
        """Oldest first. Those that a kill left open are sealed on the way."""
        found = (self._recovered(each) if each.state == "running" else each for each in self.store.changes())
        return [change for change in found if change]

    def change(self, number: int | None) -> Change:
        return _find(self.changes(), number)

    def prepare(self, selection: Selection) -> Undo:
        everything = self.changes()
        first, resumes = _find(everything, selection.change), None
        last = selection.until or everything[-1].id if selection.since else first.id
        chosen, only = [each for each in everything if first.id <= each.id <= last], selection.only
        unfinished = next((each for each in reversed(everything) if each.undoes), None)
        if unfinished and unfinished.state == "interrupted":
            is_repeated = (unfinished.undoes, unfinished.only) == ([each.id for each in chosen], list(only))
            if is_repeated or (selection.change is None and first is unfinished and not only):
                chosen = [_find(everything, number) for number in unfinished.undoes]
                resumes, only = unfinished, unfinished.only
        _require_undoable(chosen, everything)
        planner = self._planner([*chosen, *filter(None, [resumes])], everything)
        for path in only:
            if not planner.has(path):
                raise UsageError(
                    f"Change {first.id} did not touch {path}. `sandgate changes {first.id}` lists its paths."
                )
        try:
            return Undo(chosen, only, planner.plan(only), resumes)
        except OSError as error:
            raise FileError(
                f"Cannot look at {error.filename}: {error.strerror}. Nothing was changed."
            ) from None

    def undo(
        self, selection: Selection, settings: ChangeSettings, client: str, force: bool
    ) -> tuple[Undo, Change | None]:
        """Also gives the undo's own change, or None if it did nothing, as with conflicts and no `force`."""
        self.change(selection.change)
        with self.store.locked("undo.lock"):
            undo = self.prepare(selection)
            if (undo.plan.conflicts and not force) or not (undo.plan.actions or undo.resumes):
                return undo, None
            try:
                return undo, self._carry_out(undo, settings, client)
            except OSError as error:
                raise FileError(
                    f"The undo stopped at {error.filename or self.store.folder}: {error.strerror}. "
                    "Nothing is lost. Fix that, and run the same undo again to finish it."
                ) from None

    def clear(self) -> int:
        finished = [change for change in self.changes() if change.state != "running"]
        for change in finished:
            self.store.discard(change.id)
        self.store.empty_trash()
        return len(finished)

    def _carry_out(self, undo: Undo, settings: ChangeSettings, client: str) -> Change | None:
        numbers = [change.id for change in undo.changes]
        command = f"undo {numbers[0]}" if len(numbers) == 1 else f"undo --since {numbers[0]}"
        change = undo.resumes or Change(0, time.time(), command, client, undoes=numbers, only=list(undo.only))
        draft = self.store.take_over(change) if undo.resumes else self.store.begin(change, settings)
        if draft is None:
            raise RefusedError(f"Undo {change.id} is being finished already.")
        recorder = Recorder(EVERYTHING, lambda: Destination(draft.journal, draft.kept), strict=True)
        tainted = {step.path for step in undo.plan.conflicts}
        restored = {step.path: step.wanted for step in undo.plan.steps if step.at not in tainted}
        try:
            change.state = "running"
            self.store.save(change)
            restore(undo.plan, recorder, self.store.path(change.id, "kept"), staging_name(change))
        except BaseException:
            # The next look at the history finds it, as after a kill.
            draft.close()
            raise
        return Sealer(self.store, draft).seal(restored=restored)

    def _recovered(self, change: Change) -> Change | None:
        try:
            if (draft := self.store.take_over(change)) is None:
                return change
            # Its writer may have finished since it was read.
            if (current := self.store.change(change.id)) is None or current.state != "running":
                draft.close()
                return current
            return recover(self.store, draft)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise FileError(
                f"Cannot write to {self.store.folder}: {error.strerror}. Make room there."
            ) from None

    def _planner(self, changes: list[Change], everything: list[Change]) -> Planner:
        planner = Planner(self._restorations(each for each in everything if each.id > changes[0].id))
        harmless = {*undone(everything), *(change.id for change in changes)}
        others = [each for each in everything if each.id not in harmless]
        for change in changes:
            if change.recorded != "none":
                entries = self.store.entries(change.id)
                rivals = [each for each in others if _overlap(each, change)]
                planner.add(entries, self.store.path(change.id, "kept"), self._contested(entries, rivals))
        return planner

    def _restorations(self, later: Iterable[Change]) -> Restorations:
        found: dict[str, list[tuple[State | None, State]]] = {}
        for change in reversed([each for each in later if each.has_stand_ins]):
            for entry in self.store.entries(change.id):
                if entry.restored:
                    found.setdefault(entry.path, []).append((entry.after, entry.restored))
        return found

    def _contested(self, entries: list[Entry], rivals: list[Change]) -> list[str]:
        """Paths that a command which ran at the same time changed, and not wholly before this one did."""
        ours = {entry.path: entry for entry in entries if not entry.incidental} if rivals else {}
        return [
            theirs.path
            for rival in rivals
            for theirs in self.store.entries(rival.id)
            if theirs.path in ours
            and not theirs.incidental
            and not same(theirs.after, ours[theirs.path].before)
        ]


def _find(changes: Sequence[Change], number: int | None) -> Change:
    if not changes:
        raise RefusedError("No change is recorded for this project.")
    for change in reversed(changes):
        if number in (None, change.id):
            return change
    raise UsageError(f"There is no change {number}, or it has expired. `sandgate changes` lists them.")


def _overlap(other: Change, change: Change) -> bool:
    if other.state == "running" or other.recorded == "none":
        return False
    return other.time < (change.ended or 0) and change.time < (other.ended or 0)


def _require_undoable(chosen: list[Change], everything: list[Change]) -> None:
    for change in chosen:
        if change.state == "running":
            raise RefusedError(
                f"The command of change {change.id} is still running. Wait for it, or stop it."
            )
    if all(change.recorded == "none" for change in chosen):
        recorded = [each.id for each in everything if each.recorded != "none"]
        latest = f" The latest that was is {recorded[-1]}." if recorded else ""
        raise RefusedError(f"Change {chosen[0].id} was not recorded, so it cannot be undone.{latest}")
