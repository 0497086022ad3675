"""`sandgate undo`: show what would be restored, ask, and restore exactly that."""

import os

from sandbox_core.errors import RefusedError
from sandbox_core.locations import Locations
from sandbox_core.protocol.changes import Undo, UndoReport
from sandbox_core.wording import changes as wording

from ..confirmation import confirmed
from ..history import ask, history_above, is_id, locate, read_id, read_paths
from ..output import Output, complain
from ..syntax import parse

_SHOWN_STEPS = 40
_STYLES = {"restore": "green", "remove": "red", "move": "cyan"}


def main(args: list[str]) -> int:
    options = parse("undo", args)
    locations, words = locate(options.project), list(options.words)
    named = words.pop(0) if options.since is None and words and is_id(words[0]) else options.since
    number = None if named is None else read_id(named)
    request = Undo(change=number, since=options.since is not None, only=read_paths(locations, words))
    try:
        return _undo(locations, request, yes=options.yes, force=options.force)
    except RefusedError as error:
        complain(error.message + history_above(locations))
        return 1


def _undo(locations: Locations, request: Undo, *, yes: bool, force: bool) -> int:
    output, report = Output(), ask(locations, request)
    if report.conflicts and not force:
        return _refuse(report, locations.project)
    _show(output, report, locations.project)
    if not report.has_work:
        output.line("Nothing can be restored." if report.lost else wording.NOTHING_TO_UNDO)
        return 1
    if not (yes or confirmed(output, "Go ahead?")):
        output.line("Nothing was changed." + ("" if os.isatty(0) else " To undo it here, add --yes."))
        return 1
    report = ask(locations, request.confirmed(report, force=force))
    if report.conflicts and not force:
        return _refuse(report, locations.project)
    redo = f" `sandgate undo {report.done.id}` redoes it." if report.done else ""
    output.line(("✓ ", "green"), wording.outcome(report) + redo)
    return 0


def _show(output: Output, report: UndoReport, project: str) -> None:
    output.line((wording.question(report) + ":", "bold"))
    for change in report.changes if report.changes[1:] else ():
        output.line((f"  {change.id}  {wording.when(change)}  {change.command[:100]}", "dim"))
    for step in report.steps[:_SHOWN_STEPS]:
        output.line((f"  {step.action:<8}", _STYLES[step.action]), wording.step_text(step, project))
    for text in wording.more(report, "steps", _SHOWN_STEPS):
        output.line((f"  {text}", "dim"))
    for text in (*wording.cautions(report), *wording.lost(report, project)):
        output.field("! ", text, "yellow", "yellow")
    for text in wording.conflicts(report, project):
        output.field("! ", text, "yellow", "yellow")
    if report.conflicts:
        output.line(("What this replaces is kept, and undoing the undo brings it back.", "dim"))


def _refuse(report: UndoReport, project: str) -> int:
    advice = "Undo the later change first, name other paths, or add --force, which keeps what it replaces."
    complain(
        "\n".join(
            [wording.refusal(report), *(f"  {text}" for text in wording.conflicts(report, project)), advice]
        )
    )
    return 1
