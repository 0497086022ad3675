"""`sandgate log`: the audit log, read from its file, so it needs no session."""

import contextlib
import time

from sandbox_core.audit.entry import AuditEntry
from sandbox_core.audit.log import AuditReader
from sandbox_core.errors import ConfigError, UsageError
from sandbox_core.locations import Locations
from sandbox_core.policy.text import shortened
from sandbox_core.protocol.requests import GetStatus

from ...text import from_home
from ..arguments import locations_of
from ..output import OUTCOME_STYLES, Output
from ..state import attached
from ..syntax import parse

_FOLLOW_SECONDS = 0.1


def main(args: list[str]) -> int:
    options = parse("log", args)
    if options.last is not None and not options.last.isdecimal():
        raise UsageError(f"--last takes a number of entries, such as 20, not {options.last!r}.")
    locations = locations_of(options)
    path = _configured_path(locations) or locations.audit_log
    output = Output()

    def show(entries: list[AuditEntry]) -> None:
        for entry in entries:
            if options.json:
                output.json(entry.model_dump(), flush=False)
            else:
                _show(output, entry, locations.home)
        output.stream.flush()

    with contextlib.closing(AuditReader(path)) as reader:
        entries = reader.latest(None if options.last is None else int(options.last))
        show(entries)
        if not (entries or options.json or options.last) and output.stream.isatty():
            output.line(("Nothing is logged for this project yet.", "dim"))
        while options.follow and not output.reader_left(_FOLLOW_SECONDS):
            show(reader.added())
    return 0


def _configured_path(locations: Locations) -> str | None:
    if client := attached(locations, []):
        with client:
            return client.ask(GetStatus()).audit_log
    from sandbox_core.config.flags import parse_flags
    from sandbox_core.config.store import ConfigStore

    try:
        return ConfigStore(locations).policy(parse_flags()).audit_log
    except ConfigError:
        return None


def _show(output: Output, entry: AuditEntry, home: str) -> None:
    if entry.by == "rule":
        decider = f"rule {entry.rule}" if entry.rule else "default"
    else:
        decider = f"{entry.by}, {entry.scope}" if entry.scope else entry.by
    notes = [decider, *(["outside the sandbox"] if entry.escalated else [])]
    notes += [entry.reason] if entry.by == "reviewer" or entry.action == "policy" else []
    asker = entry.program or (entry.command if entry.command != entry.target else "")
    output.line(
        (_when(entry.time), "dim"),
        (f"  {entry.decision:<5}", OUTCOME_STYLES[entry.decision]),
        f"  {entry.action:<7}  ",
        (from_home(entry.target, home), "bold"),
        ("  " + " · ".join(filter(None, [*notes, shortened(asker, 40)])), "dim"),
    )


def _when(seconds: float) -> str:
    try:
        return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))
    except (OverflowError, ValueError, OSError):
        return "????-??-?? ??:??:??"
