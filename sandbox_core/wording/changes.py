"""Sentences about what commands changed, and about undoing that."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from ..changes.summary import Change, Counts
from ..policy.text import shortened, visible

if TYPE_CHECKING:  # Every session needs `shortfall`, and few need these models.
    from ..protocol.changes import ChangedPath, UndoReport, UndoStep

MARKS = {"created": "+", "changed": "~", "deleted": "-", "moved": "→"}
NOTHING_YET = "No command has changed a file in this project yet."
NOTHING_TO_UNDO = "There is nothing to restore: every path is as it was."

_MAX_TOLD_PATHS = 30
_MAX_NAMED = 100
_GAPS = {
    "file_size": "a file was larger than changes.maxFileSize",
    "store_size": "there was no room under changes.maxSize, or little on the disk",
    "unreadable": "a file or folder could not be read",
    "disk": "the history could not be written, as on a full disk",
    "paths": "it changed more paths than one record holds",
    "escalated": "it ran outside the sandbox",
    "unconfined": "the sandbox was off",
    "backend": "this backend does not see a command's writes",
}
_CONFLICTS = {
    "changed": "has changed since",
    "removed": "has been removed since",
    "added": "has been added since",
    "not_a_folder": "is no longer a folder",
}


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def tallies(counts: Counts) -> list[tuple[str, int]]:
    return [(verb, number) for verb in MARKS if (number := getattr(counts, verb))]


def counts(change: Change) -> str:
    return ", ".join(f"{number:,} {verb}" for verb, number in tallies(change.counts))


def when(change: Change) -> str:
    moment = time.localtime(change.time)
    return time.strftime("%H:%M:%S" if moment[:3] == time.localtime()[:3] else "%b %d %H:%M", moment)


def title(change: Change, length: int = 80) -> str:
    return f"{change.id} ({shortened(change.command, length)})"


def notes(change: Change, undone: Mapping[int, int]) -> list[str]:
    found = [
        change.state if change.state != "done" else "",
        "background job" if change.background else "",
        {"full": "", "partial": "partial", "none": "not recorded"}[change.recorded],
        f"undone by {undone[change.id]}" if change.id in undone else "",
    ]
    return list(filter(None, found))


def shortfall(change: Change) -> str | None:
    """Why it cannot be undone in full."""
    why = "; ".join(_GAPS.get(gap, gap) for gap in change.gaps) or "it was interrupted"
    if change.recorded == "none":
        return f"Its changes to files were not recorded, so they cannot be undone: {why}."
    if change.recorded == "partial":
        lost = f" {_counted(change.counts.lost, 'file')} cannot be restored." if change.counts.lost else ""
        return f"Change {change.id} is recorded only in part: {why}.{lost}"
    return None


def _short(path: str, project: str) -> str:
    return visible(path.removeprefix(project.rstrip("/") + "/"))


def conflicts(report: UndoReport, project: str) -> list[str]:
    named = [f"{_short(each.path, project)} {_CONFLICTS[each.why]}" for each in report.conflicts[:_MAX_NAMED]]
    return named + more(report, "conflicts", len(named))


def lost(report: UndoReport, project: str) -> list[str]:
    named = [f"{_short(path, project)} was not kept, and stays as it is" for path in report.lost[:_MAX_NAMED]]
    return named + more(report, "lost", len(named))


def path_text(line: ChangedPath | UndoStep, project: str) -> str:
    def short(path: str) -> str:
        return _short(path, project) + "/" * (line.kind == "folder")

    return f"{short(line.moved_from)} → {short(line.path)}" if line.moved_from else short(line.path)


def step_text(step: UndoStep, project: str) -> str:
    inside = f" and {_counted(step.inside, 'path')} in it" if step.inside else ""
    return path_text(step, project) + inside


def path_notes(line: ChangedPath) -> str:
    found = [
        line.kind if line.kind in ("symlink", "special") else "",
        f"mode {' → '.join(line.modes)}" if line.modes else "",
        "" if line.restorable else "not kept",
    ]
    return ", ".join(filter(None, found))


def diff_lines(line: ChangedPath) -> list[str]:
    """Without the two that name the file."""
    lines = line.diff.expandtabs(4).split("\n") if line.diff else []
    return lines[2:] if lines[2:] else lines


def subject(report: UndoReport) -> str:
    first, *rest = report.changes
    what = f"changes {first.id} to {rest[-1].id}" if rest else f"change {title(first)}"
    return f"part of {what}" if report.only else what


def question(report: UndoReport) -> str:
    return f"{'Finish undoing' if report.resumes else 'Undo'} {subject(report)}"


def cautions(report: UndoReport) -> Iterator[str]:
    for change in report.changes:
        if change.recorded == "none":
            yield f"Change {title(change, 40)} was not recorded, so what it did stays."
        elif change.recorded == "partial":
            yield shortfall(change) or ""


def more(report: UndoReport, name: str, shown: int) -> list[str]:
    left = report.totals[name] - shown
    return [f"and {left:,} more"] if left > 0 else []


def refusal(report: UndoReport) -> str:
    number = report.totals["conflicts"]
    return (
        f"{_counted(number, 'path')} {'has' if number == 1 else 'have'} changed since, so nothing was undone."
    )


def outcome(report: UndoReport) -> str:
    lost = report.totals["lost"]
    rest = f" {_counted(lost, 'path')} could not be restored." if lost else ""
    return f"Undid {subject(report)}: {_counted(report.totals['paths'], 'path')}.{rest}"


def cleared(number: int) -> str:
    return f"Removed {_counted(number, 'change')}, and the files that were kept."


def for_model(report: UndoReport, project: str) -> str:
    commands = [f"- {shortened(change.command, 200)}" for change in report.changes[-_MAX_TOLD_PATHS:]]
    done = {"restore": "restored", "remove": "removed", "move": "moved back"}
    steps = report.steps[:_MAX_TOLD_PATHS]
    paths = [f"- {done[step.action]} {step_text(step, project)}" for step in steps]
    return "\n".join(
        [
            f"The user undid {'some' if report.only else 'all'} of the file changes made by:",
            *commands,
            "These paths are now as they were before that:",
            *paths,
            *more(report, "steps", len(steps)),
            "Read them again before you rely on them, and do not redo this unless the user asks.",
        ]
    )
