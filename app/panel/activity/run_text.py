"""How the timeline words a command: as a row, in brief, and in full."""

import time
from collections.abc import Collection, Iterator

from textual.content import Content

from sandbox_core.protocol.replies import CommandInfo

from ...text import counted
from ..kit.sheet import Row, fact, quoted
from ..kit.text import BLANK, clip, dim, duration, safe, safe_lines, spread
from ..state.context import Context
from .text import STATE_MARKS, feed_line
from .timeline import Run

COLUMN = 8
LONGEST_AGENT = 8


def _running(run: Run, context: Context) -> CommandInfo | None:
    return next((it for it in context.link.live.commands if run.id and it.run == run.id), None)


def _outcome(run: Run, context: Context) -> tuple[str, str, str]:
    """A mark, a word or two, and their colour."""
    end, running = run.end, _running(run, context)
    if end is None and running:
        mark, colour = STATE_MARKS[running.state]
        return mark, running.state, colour
    if end is None:
        return ("✗", "refused", "$error") if run.blocked else ("·", "", "dim")
    if end.timed_out or end.aborted:
        return "■", "timeout" if end.timed_out else "stopped", "$warning"
    if end.status:
        return "✗", f"exit {end.status}" if end.status > 0 else f"sig {-end.status}", "$error"
    return "✓", "exit 0", "$success"


def _took(run: Run, context: Context) -> str:
    if run.end is None:
        running = _running(run, context)
        return duration(time.time() - running.started) if running else ""
    seconds = run.end.seconds
    return (
        f"{seconds * 1000:.0f}ms" if seconds < 1 else f"{seconds:.1f}s" if seconds < 60 else duration(seconds)
    )


def _counts(run: Run, in_words: bool, outcome: str) -> Content:
    changed, hosts, refused = run.changed, len(run.hosts), len(run.refusals)
    refused = 0 if (outcome, refused) == ("refused", 1) else refused
    counts = (
        (changed, counted(changed, "file"), "±", "$primary"),
        (hosts, counted(hosts, "host"), "⇅", "$secondary"),
        (refused, f"{refused} refused", "⊘", "$error"),
    )
    shown = (
        safe(words if in_words else f"{mark}{count:,}", colour)
        for count, words, mark, colour in counts
        if count
    )
    return (dim(" · ") if in_words else Content(" ")).join(shown)


def _agent_name(client: str) -> str:
    return client.removeprefix("sandgate ")


def run_line(run: Run, width: int, context: Context, clients: Collection[str]) -> Content:
    """`clients` are all that the timeline has. A narrow pane names one only if there are several."""
    clock = dim(time.strftime("%H:%M ", time.localtime(run.started))) if width > 50 else BLANK
    if not run.command and run.lines:
        return clock + feed_line(run.lines[0], width - clock.cell_length, context, clock=False)
    mark, words, colour = _outcome(run, context)
    head, tail = clock + safe(f"{mark} ", colour), _counts(run, width > 64, words)
    if width > 46 or len(clients) > 1:
        room = min(LONGEST_AGENT, max((len(_agent_name(client)) for client in clients), default=0))
        agent = clip(safe(_agent_name(run.client), "$secondary"), room)
        head += agent.pad_right(room + 1 - agent.cell_length)
    status = safe(words, "dim" if mark == "✓" else colour)
    if width > 64:
        tail += status.pad_left(9 - len(words))
    elif words and mark != "✓":
        tail += status.pad_left(bool(tail))
    took = _took(run, context)
    tail += dim(took.rjust(6) if took or width > 64 else "")
    return head + spread(safe(context.short(run.command)), tail, width - head.cell_length)


def _facts(run: Run, context: Context) -> Iterator[Row]:
    _, words, colour = _outcome(run, context)
    took = _took(run, context)
    result = [safe(words, colour)] * bool(words) + [safe(took)] * bool(took)
    yield fact("By", dim(" · ").join([safe(run.client, "$secondary"), *result]), COLUMN)
    if run.changed:
        yield fact("Changed", counted(run.changed, "file"), COLUMN)


def run_summary(run: Run, width: int, context: Context) -> Iterator[Row]:
    """A few lines at most."""
    yield Row(clip(safe(context.short(run.command), "bold"), 2 * width - 12))
    yield from _facts(run, context)
    if run.hosts:
        yield fact("Hosts", clip(safe(", ".join(run.hosts[:20])), width - COLUMN), COLUMN)
    if refusals := run.refusals:
        entry, more = refusals[-1].entry, dim(f" +{len(refusals) - 1}" if refusals[1:] else "")
        action = safe(f"{entry.action} ", "$error")
        room = width - COLUMN - action.cell_length - more.cell_length
        yield fact(
            "Refused", action + clip(safe(context.short(entry.target)), room, keep_end=True) + more, COLUMN
        )


def run_details(run: Run, context: Context) -> Iterator[Row]:
    yield quoted(safe_lines(run.command, "bold"), _outcome(run, context)[2])
    yield from _facts(run, context)
    yield fact("Began", time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(run.started)), COLUMN)
    if run.hosts:
        yield fact("Hosts", ", ".join(run.hosts), COLUMN)
