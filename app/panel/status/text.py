"""What each card of Status says."""

from collections.abc import Callable, Iterator

from textual.content import Content

from sandbox_core.policy.types import Approval, Level, NetworkMode
from sandbox_core.protocol.replies import AgentInfo, BackendInfo, RuleInfo, Status

from ..kit.sheet import Row, bullet, error_row, fact
from ..kit.text import dim, safe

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
    yield fact("Project", safe(short(status.project), "bold"), COLUMN)
    session = f"session {status.pid}" if status.pid else ""
    yield fact("State", _noted(status.state, session, f"bold {_STATE_COLOURS[status.state]}"), COLUMN)
    if status.sandbox:
        yield fact("Sandbox", _noted(status.sandbox, f"one of {len(status.sandboxes)}"), COLUMN)
    ceiling = "" if status.ceiling is Level.YOLO else f"at most {status.ceiling}"
    yield fact("Level", _noted(status.level.long_name, ceiling), COLUMN)
    yield fact("Approval", _noted(status.approval, _APPROVAL_NOTES[status.approval]), COLUMN)
    if status.reviewer != "user":
        yield fact("Reviewer", status.reviewer, COLUMN)
    yield fact("Network", _noted(status.network, _network_note(status)), COLUMN)
    for index, agent in enumerate(status.agents):
        yield fact("" if index else "Agents", _agent(agent, status), COLUMN)
        for gap in agent.gaps:
            yield fact("", safe(f"Not covered: {gap}", "$warning"), COLUMN)
    if not status.agents:
        yield fact("Agents", dim("none: run ") + safe("sandgate pi", "$secondary"), COLUMN)


def _network_note(status: Status) -> str:
    if status.offline:
        return "the container has none"
    if status.network is NetworkMode.ASK and status.approval is Approval.NEVER:
        return "new hosts are refused"
    return _NETWORK_NOTES[status.network]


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


def grant_row(rule: RuleInfo) -> Row:
    kind = (
        "escalate" if rule.escalated else "use" if rule.action == "credential" else rule.action or rule.list
    )
    return Row(safe(rule.text), safe(f"{kind:<9} ", "$success"))


def rule_rows(
    rules: list[RuleInfo], source: Callable[[str], str], short: Callable[[str], str]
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
            yield Row(_noted(text, note), head, safe(source(rule.source), "$secondary"))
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


def runtime_rows(status: Status, short: Callable[[str], str]) -> Iterator[Row]:
    groups: dict[tuple[bool, str], list[str]] = {}
    for rule in status.runtime:
        groups.setdefault((rule.list == "write", rule.note), []).append(short(rule.text))
    if groups:
        yield Row(dim("What programs need in order to run. Presets in Settings turn parts of it off."))
    for (writable, note), paths in groups.items():
        yield Row(
            safe(note[:1].upper() + note[1:] or "Other"), tail=dim("writable" if writable else "read-only")
        )
        yield bullet(" ", dim(", ".join(paths)))
