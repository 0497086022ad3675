"""What each card of Status says."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from textual.content import Content

from sandbox_core.policy.types import Approval, Level, NetworkMode
from sandbox_core.protocol.replies import AgentInfo, BackendInfo, RuleInfo, Status
from sandbox_core.wording.settings import network_in_force

from ...text import counted, from_home
from ..kit.sheet import GAP, Row, bullet, error_row, fact
from ..kit.text import dim, safe
from ..state.channel import project_name
from .items import Project, Rule, Topic

COLUMN = 10
_APPROVAL_NOTES = {
    Approval.ON_REQUEST: "access asks",
    Approval.UNTRUSTED: "commands ask too",
    Approval.ON_FAILURE: "offers a rerun",
    Approval.NEVER: "nothing asks",
}
_NETWORK_NOTES = {
    NetworkMode.OFF: "only allowed hosts",
    NetworkMode.ASK: "each new host asks",
    NetworkMode.OPEN: "all but denied hosts",
}
_STATE_COLOURS = {"on": "$success", "off": "$error", "locked": "$error", "broken": "$error"}
_LIST_TITLES = {
    "allowRead": "May read",
    "allowWrite": "May read and write",
    "denyRead": "Never reads",
    "denyWrite": "Never writes",
    "credentials.envVars": "Never passes",
    "credentials.masks": "Masks",
    "allowedDomains": "May reach",
    "deniedDomains": "Never reaches",
    "allowUnixSockets": "May use sockets",
    "allowedTools": "May use tools",
    "allowedCredentials": "May use credentials",
    "allowedPushes": "May push to",
    "approvedPrefixes": "May run",
    "deniedPrefixes": "Never runs",
    "askPrefixes": "Asks before",
    "passEnv": "Gets variables",
    "tools": "Declared tools",
    "projects": "Projects",
}


def not_connected(project: str) -> list[Row]:
    return [fact("Project", project, COLUMN), fact("Session", dim("not connected yet"), COLUMN)]


def _noted(value: str, note: str, style: str = "") -> Content:
    return safe(value, style) + dim(f"  {note}" if note else "")


def overview(status: Status, short: Callable[[str], str]) -> Iterator[Row]:
    def topic(about: Topic, value: Content) -> Row:
        return replace(fact(about.name.title(), value, COLUMN), item=about)

    yield fact("Project", safe(short(status.project), "bold"), COLUMN)
    session = f"session {status.pid}" if status.pid else ""
    yield topic(Topic.STATE, _noted(status.state, session, f"bold {_STATE_COLOURS[status.state]}"))
    if status.sandbox:
        yield topic(Topic.SANDBOX, _noted(status.sandbox, f"one of {len(status.sandboxes)}"))
    ceiling = "" if status.ceiling is Level.YOLO else f"at most {status.ceiling.long_name}"
    yield topic(Topic.LEVEL, _noted(status.level.long_name, ceiling))
    yield topic(Topic.APPROVAL, _noted(status.approval, _APPROVAL_NOTES[status.approval]))
    if status.reviewer != "user":
        yield fact("Reviewer", status.reviewer, COLUMN)
    network = network_in_force(status)
    yield topic(
        Topic.NETWORK,
        _noted(network, "the container has none" if status.offline else _NETWORK_NOTES[network]),
    )
    for index, agent in enumerate(status.agents):
        yield fact("" if index else "Agents", _agent(agent, status), COLUMN)
        for gap in agent.gaps:
            yield fact("", safe(f"Not covered: {gap}", "$warning"), COLUMN)
    if not status.agents:
        yield fact("Agents", dim("none: run ") + safe("sandgate pi", "$secondary"), COLUMN)


def explanation(about: Topic, status: Status) -> list[Row]:
    """Each value that the setting can have, with the present one marked."""
    notes: Mapping[Any, str] = _APPROVAL_NOTES if about is Topic.APPROVAL else _NETWORK_NOTES
    now = status.approval if about is Topic.APPROVAL else network_in_force(status)
    rows = [
        Row(
            dim(note),
            safe(f"{'●' if value is now else '○'} {value:<12}", "bold $primary" if value is now else ""),
        )
        for value, note in notes.items()
    ]
    if about is Topic.NETWORK and now is not status.network:
        rows += [GAP, Row(safe("The setting is ask, but the approval policy is never, so no host can ask."))]
    return [*rows, GAP, Row(dim("Settings (3) changes it."))]


def project_rows(waiting: Mapping[str, int], here: str, home: str) -> Iterator[Row]:
    for folder, count in waiting.items():
        name = _noted(
            project_name(folder), from_home(folder.rpartition("/")[0], home), "bold" * (folder == here)
        )
        mark = safe("● ", "$primary") if folder == here else dim("○ ")
        yield Row(name, mark, safe(f"{count} waiting" if count else "", "$warning"), item=Project(folder))


def _agent(agent: AgentInfo, status: Status) -> Content:
    notes = [f"pid {agent.pid}"]
    if agent.level is not status.level:
        notes.append(agent.level.long_name)
    notes += status.own_choices(agent)
    alert = " detached" if agent.detached else "" if agent.confined else " unconfined"
    return _noted(agent.name, ", ".join(notes), "$secondary") + safe(alert, "bold $error")


def warning_rows(status: Status, short: Callable[[str], str]) -> list[Row]:
    found = [status.problem and status.problem.message, status.locked, *status.warnings]
    return [bullet("!", short(text), "$warning") for text in found if text]


def grant_rows(grants: list[RuleInfo]) -> Iterator[Row]:
    for rule in grants:
        action = "use" if rule.action == "credential" else rule.action
        kind = "escalate" if rule.escalated else action or rule.list
        yield Row(safe(rule.text), safe(f"{kind:<9} ", "$success"), item=Rule.of(rule))
    if grants:
        words = "save as a rule…" if len(grants) == 1 else "save them as rules…"
        yield Row(dim(words), safe("s".ljust(COLUMN), "bold $primary"), item=Topic.SAVE_GRANTS)


def rule_rows(
    rules: list[RuleInfo], source: Callable[[str], str], short: Callable[[str], str], used: Mapping[Rule, str]
) -> Iterator[Row]:
    lists: dict[str, list[RuleInfo]] = {}
    for rule in rules:
        lists.setdefault(rule.list, []).append(rule)
    for name, entries in lists.items():
        title = _LIST_TITLES.get(name)
        yield Row(safe(title or name, "bold"), tail=dim(name if title else ""))
        denies = name.lower().startswith("den")
        head = safe(" ✗ ", "$error") if denies else safe(" ✓ ", "$success")
        head = safe(" ? ", "$warning") if name == "askPrefixes" else head
        for rule in entries:
            note = "outside the sandbox" if rule.escalated else rule.note
            if name in ("allowRead", "allowWrite"):
                note = note or ("the project" if rule.text == "." else "")
            # Other entries stand as their file spells them.
            text = short(rule.text) if name == "projects" else rule.text
            when = used.get(item := Rule.of(rule))
            tail = dim(f"{when} · " if when else "") + safe(source(rule.source), "$secondary")
            yield Row(_noted(text, note), head, tail, item=item)
    if not rules:
        yield Row(dim("None, so everything asks. Add some in Settings."))


def backend_rows(backend: BackendInfo, short: Callable[[str], str]) -> Iterator[Row]:
    column = max([COLUMN, *(len(name) + 2 for name in backend.details)])
    yield fact("Name", _noted(backend.name, "chosen by auto" if backend.automatic else "", "bold"), column)
    if backend.problem:
        yield error_row(short(backend.problem))
    elif "Reads" not in backend.details:
        yield fact("Holds", ", ".join(backend.holds) or "nothing: it asks, then reruns", column)
    for name, value in backend.details.items():
        yield fact(name[:1].upper() + name[1:], short(value), column)
    for weakness in backend.weaknesses:
        yield bullet("!", short(weakness), "$warning")


def file_rows(status: Status, short: Callable[[str], str]) -> Iterator[Row]:
    for file in status.config_files:
        if file.exists or file.dialect == "sandgate":
            note = "not made yet" if not file.exists else "" if file.dialect == "sandgate" else file.dialect
            yield fact(file.scope.title(), short(file.path), COLUMN, dim(note))
    yield fact("Log", short(status.audit_log), COLUMN)


def runtime_rows(status: Status, short: Callable[[str], str], unfolded: bool) -> Iterator[Row]:
    groups: dict[tuple[bool, str], list[str]] = {}
    for rule in status.runtime:
        groups.setdefault((rule.list == "write", rule.note), []).append(short(rule.text))
    if groups:
        words = f"{counted(len(status.runtime), 'path')} that programs need"
        yield Row(safe(words), safe("▾ " if unfolded else "▸ ", "$primary"), item=Topic.RUNTIME)
    if not (groups and unfolded):
        return
    yield Row(dim("Presets in Settings turn parts of it off."))
    for (writable, note), paths in groups.items():
        yield Row(
            safe(note[:1].upper() + note[1:] or "Other"), tail=dim("writable" if writable else "read-only")
        )
        yield bullet(" ", dim(", ".join(paths)))
