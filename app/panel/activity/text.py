"""How Activity words its lines and details."""

import time
from collections.abc import Iterator

from textual.content import Content

from sandbox_core.audit.entry import AuditEntry
from sandbox_core.policy.network_hosts import endpoint
from sandbox_core.policy.types import Outcome
from sandbox_core.protocol.replies import CommandInfo, Live
from sandbox_core.wording.decisions import placed

from ...text import counted
from ..kit.sheet import GAP, Row, bullet, fact, quoted
from ..kit.text import BLANK, OUTCOME_MARKS, clip, dim, duration, safe, safe_lines, size, spread
from ..state.context import Context
from .line import FeedLine

COLUMN = 6
_ACTION_WORDS = {"connect": "net", "command": "run", "policy": "rule", "credential": "use"}
_SHORT_DECIDERS = {"user": "you", "reviewer": "reviewer", "timeout": "timeout"}
STATE_MARKS = {"running": ("▶", "$success"), "held": ("‖", "$warning"), "background": ("&", "$secondary")}


def _mark(entry: AuditEntry) -> tuple[str, str]:
    if entry.action == "policy":
        return "◆", "$secondary"
    if (entry.action, entry.decision, entry.by, entry.escalated) == ("command", Outcome.ALLOW, "rule", False):
        # Starting a command is routine, and a tick would read as if all that it tries were allowed.
        return "$", "dim"
    return ("○", "dim") if entry.quiet else OUTCOME_MARKS[entry.decision]


def feed_line(line: FeedLine, width: int, context: Context, clock: bool = True) -> Content:
    entry = line.entry
    mark, colour = _mark(entry)
    when = time.strftime("%H:%M:%S " if width > 64 else "%H:%M ", time.localtime(entry.time))
    is_undo = entry.action == "policy" and entry.target.startswith("undo ")
    action = "files" if is_undo else _ACTION_WORDS.get(entry.action, entry.action)
    head = dim(when if clock and width > 46 else "") + safe(f"{mark} {action:<5} ", colour)
    notes = [entry.program or "", _SHORT_DECIDERS.get(entry.by, "")] if width > 64 else []
    if not notes and entry.by in ("reviewer", "timeout"):
        notes = [entry.by]
    tail = clip(dim(" · ".join(filter(None, notes))), 22)
    if line.count > 1:
        tail += safe(f"{' ' if tail else ''}×{line.count:,}", "$primary")
    target = safe(context.short(entry.target), "dim" if entry.quiet else "")
    # The end of a key's target says what it was used for.
    keep_end = entry.action in ("read", "write") or entry.target.startswith("ssh:SHA256:")
    return head + spread(target, tail, width - head.cell_length, keep_end=keep_end)


def _deciding_rule(entry: AuditEntry, context: Context) -> Row:
    source = context.source(entry.source) or entry.scope or ""
    rule = safe(context.short(entry.rule), "bold") if entry.rule else dim("none matched")
    return fact("Rule", rule, COLUMN, safe(source, "$secondary"))


def entry_summary(entry: AuditEntry, width: int, context: Context) -> list[Row]:
    """A few lines at most. `entry_details` has the whole text."""
    rows = [Row(clip(safe(context.short(entry.target), "bold"), 2 * width - 12, keep_end=True))]
    if entry.reason:
        rows.append(fact("Why", clip(safe(context.short(entry.reason)), 3 * (width - 12)), COLUMN))
    if entry.rule and len(entry.rule) < 2 * width:
        rows.append(_deciding_rule(entry, context))
    return rows


def entry_details(line: FeedLine, context: Context) -> Iterator[Row]:
    entry = line.entry
    yield quoted((safe_lines if entry.action == "command" else safe)(entry.target, "bold"), _mark(entry)[1])
    yield GAP
    yield fact("What", placed(entry.action, entry.escalated), COLUMN)
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(entry.time))
    yield fact(
        "When", when + (f", and {counted(line.count - 1, 'time')} since" if line.count > 1 else ""), COLUMN
    )
    if askers := " for ".join(name for name in (entry.program, entry.client) if name):
        yield fact("By", askers, COLUMN)
    if entry.command and entry.command != entry.target:
        yield fact("In", entry.command, COLUMN)
    if entry.reason:
        yield fact("Why", context.short(entry.reason), COLUMN)
    yield _deciding_rule(entry, context)


def command_line(command: CommandInfo, width: int) -> Content:
    mark, colour = STATE_MARKS[command.state]
    warning = "keeps access " if command.outlived else "" if command.confined else "unsandboxed "
    state = "" if command.state == "running" or warning else f"{command.state} "
    tail = safe(warning, "bold $error") + safe(state, colour) + dim(duration(time.time() - command.started))
    return safe(f"{mark} ", colour) + spread(safe(command.command), tail, width - 2)


def command_details(command: CommandInfo, context: Context) -> Iterator[Row]:
    yield quoted(safe_lines(command.command, "bold"))
    where = "in the sandbox" if command.confined else "outside the sandbox"
    yield fact("By", f"{command.client}, {command.state} {where}", COLUMN)
    for sentence in command.outlived:
        yield bullet("!", context.short(sentence), "$warning")


def _bytes(sent: int, received: int) -> Content:
    return dim("↑") + safe(f"{size(sent):<7}") + dim("↓") + safe(f"{size(received):<6}")


def host_rows(live: Live, most: int | None = None) -> Iterator[Row]:
    """Hosts with an open connection first, and then the busiest."""
    open_hosts = {connection.host for connection in live.connections}
    hosts = sorted(live.hosts, key=lambda host: (host.host not in open_hosts, -host.sent - host.received))
    for host in hosts[:most]:
        mark = safe("● ", "$success") if host.host in open_hosts else dim("○ ")
        yield Row(safe(host.host), mark, _bytes(host.sent, host.received))


def connection_rows(live: Live) -> Iterator[Row]:
    for connection in live.connections:
        name = safe(endpoint(connection.host, connection.port) if connection.port else connection.host) + (
            dim(" inbound") if connection.inbound else BLANK
        )
        yield Row(name, safe("● ", "$success"), _bytes(connection.sent, connection.received))
