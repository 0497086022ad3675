"""Answers the requests about changes, for a session or for a command line that has none."""

import contextlib
import os
import stat
from collections.abc import Sequence
from dataclasses import asdict

from ..changes.history import History, Selection
from ..changes.outline import is_gits, steps_of
from ..changes.summary import Line, lines_of, undone
from ..errors import RefusedError, UsageError
from ..policy.patterns import within
from ..policy.settings import ChangeSettings
from ..protocol.changes import (
    ChangeDetail,
    ChangedPath,
    ChangeList,
    ShowChange,
    Undo,
    UndoConflict,
    UndoReport,
    UndoStep,
)
from ..protocol.replies import Report
from ..wording.changes import cleared
from .change_diffs import Contents

# For all diffs of one reply.
MAX_DIFF_CHARACTERS = 8 << 20


def listing(history: History) -> ChangeList:
    history.changes()
    # A full or read-only disk must not hide what is there.
    with contextlib.suppress(OSError):
        history.store.prune()
    changes = history.changes()
    return ChangeList(changes=changes[::-1], undone=undone(changes))


def clear(history: History) -> Report:
    return Report(message=cleared(history.clear()))


def detail(history: History, asked: ShowChange) -> ChangeDetail:
    change = history.change(asked.change)
    if change.state == "running":
        raise RefusedError(f"The command of change {change.id} is still running. Wait for it, or stop it.")
    lines = lines_of(history.store.entries(change.id)) if change.recorded != "none" else []
    if only := _absolute(asked.only):
        ends = ((line, line.entry.path, line.entry.moved_to or "") for line in lines)
        lines = [line for line, *paths in ends if any(within(end, each) for end in paths for each in only)]
    lines.sort(key=lambda line: is_gits(line.entry.path))
    paths, room = [], MAX_DIFF_CHARACTERS
    contents = Contents(history, change)
    for line in lines[: asked.limit]:
        paths.append(shown := _changed_path(line))
        if asked.diff:
            shown.diff = contents.diff(line) if room > 0 else "Not shown: the diffs above are too long."
            room -= len(shown.diff or "")
    return ChangeDetail(change=change, paths=paths, more=len(lines) - len(paths))


def undo(history: History, asked: Undo, settings: ChangeSettings, client: str) -> UndoReport:
    selection = Selection(asked.change, asked.since, asked.until, _absolute(asked.only))
    prepared, done = (
        history.undo(selection, settings, client, asked.force)
        if asked.apply
        else (history.prepare(selection), None)
    )
    plan, steps = prepared.plan, steps_of(prepared.plan)
    totals = {"steps": len(steps), "conflicts": len(plan.conflicts), "lost": len(plan.lost)}
    return UndoReport(
        changes=prepared.changes,
        only=list(prepared.only),
        steps=[UndoStep(**asdict(step)) for step in steps[: asked.limit]],
        conflicts=[UndoConflict(path=s.path, why=s.conflict or "") for s in plan.conflicts[: asked.limit]],
        lost=plan.lost[: asked.limit],
        totals=totals | {"paths": sum(1 + step.inside for step in steps)},
        resumes=prepared.resumes and prepared.resumes.id,
        done=done,
    )


def _absolute(paths: Sequence[str]) -> list[str]:
    for path in paths:
        if not os.path.isabs(path) or "\0" in path:
            raise UsageError(f"{path!r} is not an absolute path.")
    return [os.path.normpath(path) for path in paths]


def _changed_path(line: Line) -> ChangedPath:
    entry, last = line.entry, line.destination or line.entry
    before, after = entry.before, last.after
    state = after or before
    assert state
    modes = [f"{stat.S_IMODE(each.mode):o}" for each in (before, after) if each and each.kind == state.kind]
    return ChangedPath(
        change=line.verb,
        path=last.path,
        kind=state.kind,
        moved_from=entry.path if line.destination else None,
        modes=modes if len(set(modes)) == 2 else None,
        restorable=not entry.is_lost,
    )
