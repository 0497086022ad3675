"""Answers the requests about changes, for a session or for a command line that has none."""

import contextlib
import os
import stat
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal

from ..changes.history import History, Selection
from ..changes.kept import kept_name, open_kept
from ..changes.plan import Plan
from ..changes.state import DISTURBED, Entry, State
from ..changes.summary import Change, Line, lines_of, undone
from ..changes.tree import Tree, open_file
from ..errors import RefusedError, SandgateError, UsageError
from ..files.diffs import describe_write
from ..policy.patterns import within
from ..policy.settings import ChangeSettings
from ..policy.text import visible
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

MAX_COMPARED_BYTES = 4 << 20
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
    number = history.clear()
    return Report(message=f"Removed {number:,} change{'s' * (number != 1)}, and the files that were kept.")


def detail(history: History, asked: ShowChange) -> ChangeDetail:
    change = history.change(asked.change)
    if change.state == "running":
        raise RefusedError(f"The command of change {change.id} is still running. Wait for it, or stop it.")
    lines = lines_of(history.store.entries(change.id)) if change.recorded != "none" else []
    if only := _absolute(asked.only):
        ends = ((line, line.entry.path, line.entry.moved_to or "") for line in lines)
        lines = [line for line, *paths in ends if any(within(end, each) for end in paths for each in only)]
    paths, room = [], MAX_DIFF_CHARACTERS
    contents = _Contents(history, change)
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
    plan, steps = prepared.plan, list(_steps(prepared.plan))
    return UndoReport(
        changes=prepared.changes,
        only=list(prepared.only),
        steps=[UndoStep(action=a, path=p, kind=k, moved_from=m) for a, p, k, m in steps[: asked.limit]],
        conflicts=[UndoConflict(path=s.path, why=s.conflict or "") for s in plan.conflicts[: asked.limit]],
        lost=plan.lost[: asked.limit],
        totals={"steps": len(steps), "conflicts": len(plan.conflicts), "lost": len(plan.lost)},
        resumes=prepared.resumes and prepared.resumes.id,
        done=done,
    )


def _absolute(paths: Sequence[str]) -> list[str]:
    for path in paths:
        if not os.path.isabs(path) or "\0" in path:
            raise UsageError(f"{path!r} is not an absolute path.")
    return [os.path.normpath(path) for path in paths]


def _steps(plan: Plan) -> Iterator[tuple[Literal["restore", "remove", "move"], str, str, str | None]]:
    sources = {step.at for step in plan.actions if step.at != step.path}
    for step in plan.actions:
        if step.wanted:
            source = step.at if step.at != step.path else None
            yield "move" if source else "restore", step.path, step.wanted.kind, source
        elif step.found and step.path not in sources:
            yield "remove", step.path, step.found.kind, None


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


class _Contents:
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
            return _read(open_kept(self._history.store.path(number, "kept", kept_name(entry.kept))))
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
