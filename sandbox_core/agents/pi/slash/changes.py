"""`/sandbox changes` and `/sandbox undo`."""

import json

from ....errors import UsageError
from ....policy.text import shortened
from ....protocol.changes import ListChanges, ShowChange, Undo, UndoReport
from ....wording import changes as wording
from ..context import PiContext
from ..screens import MenuChoice, Screen, Text, Tone, Words, say

_LISTED_CHANGES = 10
_LISTED_PATHS = 200
_DIFF_LINES = 3000
_DIFF_TONES: dict[str, Tone] = {"+": "toolDiffAdded", "-": "toolDiffRemoved", "@": "accent"}
# Starts the words of the choice that confirms. Nobody can type it.
_CONFIRMED = "\0"


def show(context: PiContext, words: Words) -> Screen:
    if words:
        return _detail(
            context, _id(words[0]), [context.absolute(word) for word in words[1:] if word != "--diff"]
        )
    found = context.ask(ListChanges())
    if not found.changes:
        return say(wording.NOTHING_YET)
    choices = []
    for change in found.changes[:_LISTED_CHANGES]:
        facts = filter(None, [wording.counts(change), *wording.notes(change, found.undone)])
        label = f"{change.id}  {shortened(change.command, 40)}  {' · '.join(facts)}"
        choices.append(MenuChoice(label, ("changes", str(change.id))))
    older = len(found.changes) - len(choices)
    lines = [Text(f"`sandgate changes` lists {older:,} older ones.", "muted")] if older else []
    return Screen("Changes", lines, choices=choices)


def undo(context: PiContext, words: Words) -> Screen:
    project = context.locations.project
    if words and words[0] == _CONFIRMED:
        report = context.ask(request := Undo.from_wire(json.loads(words[1])))
        if report.done:
            return say(f"{wording.outcome(report)} /sandbox undo {report.done.id} redoes it.")
    else:
        report = context.ask(request := _request(context, words))
    if report.conflicts and not request.force:
        named = wording.conflicts(report, project)
        advice = "Add --force to replace them. What it replaces is kept."
        return say("\n".join([wording.refusal(report), *named, advice]), "error")
    if not report.has_work:
        return say("\n".join(wording.lost(report, project) or [wording.NOTHING_TO_UNDO]), "warning")
    confirmed = request.confirmed(report, force=request.force)
    choices = [
        MenuChoice("Leave it", ("changes",)),
        MenuChoice("Undo", ("undo", _CONFIRMED, json.dumps(confirmed.to_wire()))),
    ]
    return Screen(wording.question(report) + "?", _plan(report, project), choices=choices)


def _request(context: PiContext, words: Words) -> Undo:
    flags = {word for word in words if word.startswith("--")}
    rest = [word for word in words if word not in flags]
    if not flags <= {"--since", "--force"} or ("--since" in flags and not rest):
        raise UsageError("Type /sandbox undo [ID] [PATH…] [--force], or /sandbox undo --since ID.")
    number = _id(rest.pop(0)) if rest and ("--since" in flags or rest[0].isdecimal()) else None
    only = [context.absolute(word) for word in rest]
    return Undo(
        change=number, since="--since" in flags, only=only, force="--force" in flags, limit=_LISTED_PATHS
    )


def _id(word: str) -> int:
    if not word.isdecimal() or len(word) > 18:
        raise UsageError(f"{word!r} is not a change's id, such as 12. /sandbox changes lists them.")
    return int(word)


def _detail(context: PiContext, number: int, only: list[str]) -> Screen:
    detail = context.ask(ShowChange(change=number, diff=True, only=only, limit=_LISTED_PATHS))
    lines = [Text(text, "warning")] if (text := wording.shortfall(detail.change)) else []
    for path in detail.paths:
        named = wording.path_text(path, context.locations.project)
        lines.append(Text(f"{path.change:<8} {named}  {wording.path_notes(path)}".rstrip()))
        for text in wording.diff_lines(path)[: max(0, _DIFF_LINES - len(lines))]:
            lines.append(Text(f"│ {text}", _DIFF_TONES.get(text[:1], "muted")))
    if detail.more or len(lines) >= _DIFF_LINES:
        lines.append(Text(f"`sandgate changes {number} --diff` shows the rest.", "muted"))
    choices = [MenuChoice("Back", ("changes",)), MenuChoice("Undo…", ("undo", str(number), *only))]
    return Screen(f"Change {wording.title(detail.change)}", lines, choices=choices, back=("changes",))


def _plan(report: UndoReport, project: str) -> list[Text]:
    warnings = (
        *wording.cautions(report),
        *wording.lost(report, project),
        *wording.conflicts(report, project),
    )
    return [
        *(Text(text, "warning") for text in warnings),
        *(Text(f"{step.action:<8} {wording.step_text(step, project)}") for step in report.steps),
        *(Text(text, "muted") for text in wording.more(report, "steps", len(report.steps))),
    ]
