"""`sandgate changes`: the commands that changed files, or one command's paths."""

from dataclasses import asdict

from sandbox_core.changes.summary import Change
from sandbox_core.errors import RefusedError, UsageError
from sandbox_core.locations import Locations
from sandbox_core.policy.text import shortened
from sandbox_core.protocol.changes import ChangeDetail, ChangeList, ClearChanges, ListChanges, ShowChange
from sandbox_core.wording import changes as wording

from ..history import ask, history_above, locate, read_id, read_paths
from ..output import Output, complain
from ..syntax import parse

_STYLES = {"created": "green", "changed": "yellow", "deleted": "red", "moved": "cyan"}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_COMMAND_LENGTH = 100


def main(args: list[str]) -> int:
    options = parse("changes", args)
    locations, output = locate(options.project), Output()
    if options.clear:
        if options.words or options.diff or options.json:
            raise UsageError("--clear removes the whole history, and takes nothing else.")
        output.line(ask(locations, ClearChanges()).message)
    elif options.words or options.diff:
        number = read_id(options.words[0]) if options.words else None
        request = ShowChange(change=number, diff=options.diff, only=read_paths(locations, options.words[1:]))
        try:
            detail = ask(locations, request)
        except RefusedError as error:
            complain(error.message + history_above(locations))
            return 1
        _show(output, detail, locations.project, as_json=options.json)
    else:
        _list(output, ask(locations, ListChanges()), locations, as_json=options.json)
    return 0


def _list(output: Output, found: ChangeList, locations: Locations, *, as_json: bool) -> None:
    for change in found.changes:
        if as_json:
            fields = {name: value for name, value in asdict(change).items() if name != "has_stand_ins"}
            output.json(fields | {"undone_by": found.undone.get(change.id)}, flush=False)
        else:
            _summarise(output, change, wording.notes(change, found.undone), len(str(found.changes[0].id)))
    if not (found.changes or as_json):
        output.line((wording.NOTHING_YET + history_above(locations), "dim"))


def _summarise(output: Output, change: Change, notes: list[str], width: int = 0) -> None:
    status = [] if change.status is None else [f"exit {change.status}"]
    output.line(
        (f"{change.id:>{width}}", "bold"),
        (f"  {wording.when(change)}  ", "dim"),
        shortened(change.command, _COMMAND_LENGTH),
        *((f"  {text}", "red" if change.status else "dim") for text in status),
        *((f"  {number:,} {verb}", _STYLES[verb]) for verb, number in wording.tallies(change.counts)),
        ("  " + " · ".join(notes) if notes else "", "dim" if change.recorded == "full" else "yellow"),
    )


def _show(output: Output, detail: ChangeDetail, project: str, *, as_json: bool) -> None:
    if as_json:
        for line in detail.paths:
            output.json(line.model_dump(exclude_none=True), flush=False)
    else:
        _summarise(output, detail.change, wording.notes(detail.change, {}))
        if shortfall := wording.shortfall(detail.change):
            output.field("", shortfall, "yellow")
        for line in detail.paths:
            verb = (f"  {line.change:<8} ", _STYLES[line.change])
            output.line(verb, wording.path_text(line, project), ("  " + wording.path_notes(line), "dim"))
            for index, text in enumerate(line.diff.split("\n") if line.diff else ()):
                output.line((text.expandtabs(4), "dim" if index < 2 else _DIFF_STYLES.get(text[:1], "")))
    if detail.more:
        complain(f"{detail.more:,} more paths are not listed. Name a folder to see those in it.")
