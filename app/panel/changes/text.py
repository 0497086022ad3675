"""How changes, their paths and an undo's plan look."""

from collections.abc import Iterator, Mapping

from textual.content import Content

from sandbox_core.changes.summary import Change, Counts
from sandbox_core.protocol.changes import ChangedPath, UndoReport
from sandbox_core.wording import changes as wording

from ..kit.sheet import GAP, Row, fact, warning_row
from ..kit.text import BLANK, dim, safe, spread

_COLOURS = {"created": "$success", "changed": "$warning", "deleted": "$error", "moved": "$secondary"}
_DIFF_COLOURS = {"+": "$success", "-": "$error", "@": "$secondary"}
_MAX_DIFF_LINES = 2000


def tallies(counts: Counts) -> Content:
    """Such as `+2 ~1 -30`."""
    parts = (
        safe(f"{wording.MARKS[verb]}{number:,}", _COLOURS[verb]) for verb, number in wording.tallies(counts)
    )
    return Content(" ").join(parts)


def change_line(change: Change, undone: Mapping[int, int], width: int) -> Content:
    notes = wording.notes(change, undone)
    note = safe(f"{notes[-1]} ", "dim" if change.recorded == "full" else "$warning") if notes else BLANK
    return spread(dim(f"{change.id} ") + safe(change.command), note + tallies(change.counts), width)


def path_line(line: ChangedPath, project: str, width: int) -> Content:
    mark = safe(f"{wording.MARKS[line.change]} ", _COLOURS[line.change])
    named = safe(wording.path_text(line, project))
    return mark + spread(named, dim(wording.path_notes(line)), width - 2, keep_end=True)


def diff_rows(line: ChangedPath) -> Iterator[Row]:
    texts = wording.diff_lines(line)
    for text in texts[:_MAX_DIFF_LINES]:
        colour = _DIFF_COLOURS.get(text[:1], "dim")
        yield Row(safe(text, colour), safe("▎", colour), fenced=True)
    if len(texts) > _MAX_DIFF_LINES:
        yield Row(dim("`sandgate changes ID --diff` shows the rest."))


def plan_rows(report: UndoReport, project: str) -> Iterator[Row]:
    yield from (Row(safe(change.command, "bold")) for change in report.changes[:1])
    warnings = [
        *wording.conflicts(report, project),
        *wording.cautions(report),
        *wording.lost(report, project),
    ]
    yield from map(warning_row, warnings)
    yield GAP
    yield from (fact(step.action, wording.step_text(step, project)) for step in report.steps)
    yield from (Row(dim(text)) for text in wording.more(report, "steps", len(report.steps)))
