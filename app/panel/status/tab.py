"""The Status tab: what the agent may do, and where each rule comes from."""

from collections.abc import Callable, Iterator
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content

from sandbox_core.policy.types import Approval, Level, NetworkMode, Scope
from sandbox_core.protocol.replies import AgentInfo, BackendInfo, RuleInfo, Status

from ..activity.text import feed_line
from ..kit.bar import Hint
from ..kit.sheet import Card, Row, bullet, fact
from ..kit.tab import PanelTab
from ..kit.text import dim, safe
from ..state.context import Context

COLUMN = 10
LEVEL_NOTES = {
    Level.READ: "no writes",
    Level.WRITE: "by the rules",
    Level.YOLO: "no sandbox",
}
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
    "allowedDomains": "May reach",
    "deniedDomains": "Never reaches",
    "allowUnixSockets": "May use sockets",
    "allowedTools": "May use tools",
    "approvedPrefixes": "May run",
    "passEnv": "Gets variables",
    "tools": "Declared tools",
    "projects": "Projects",
}


class LatestCard(Card):
    """What the agent just tried."""

    def __init__(self, context: Context) -> None:
        super().__init__("Latest")
        self.context = context

    def on_mount(self) -> None:
        self.context.log.changed.subscribe(self, self.update)

    def on_resize(self) -> None:
        self.update(None)

    async def on_click(self) -> None:
        await self.run_action("screen.tab(1)")

    def update(self, _: None) -> None:
        if not self.query_ancestor(PanelTab).display:
            return
        lines = self.context.log.feed.lines[-max(2, self.app.size.height // 10) :]
        rows = [Row(feed_line(line, self.size.width or 36, self.context)) for line in lines]
        self.show(rows, "more in Activity")


class StatusTab(PanelTab):
    KEYS: ClassVar[list[Hint]] = [("↑↓", "Scroll, as do PgUp, PgDn, Home and End")]
    BINDINGS: ClassVar[list[BindingType]] = [Binding("a", "app.backend", show=False)]

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.scroller = VerticalScroll()
        self._shown: Status | None = None
        self._overview, self._warnings = Card("Sandbox"), Card("Warnings", classes="-warning")
        self._grants, self._rules = Card("Session grants"), Card("Rules")
        self._backend, self._files = Card("Backend"), Card("Config files")
        self._runtime, self._latest = Card("Runtime access"), LatestCard(context)

    def compose(self) -> ComposeResult:
        with self.scroller, Vertical(classes="columns"):
            yield Vertical(
                self._overview, self._warnings, self._latest, self._grants, self._rules, classes="column"
            )
            yield Vertical(self._backend, self._files, self._runtime, classes="column")

    def on_mount(self) -> None:
        self.link.changed.subscribe(self, self._update)
        self._update(None)

    def enter(self) -> None:
        self.screen.set_focus(self.scroller)
        self._latest.update(None)

    def hints(self) -> list[Hint]:
        if (status := self.link.status) is None:
            return [("q", "quit")]
        hints = [("l", "level"), ("o", "turn off" if status.enabled else "turn on")]
        if status.sandboxes:
            hints.append(("b", "sandbox"))
        if status.backend and status.backend.actions:
            hints.append(("a", "backend"))
        return [*hints, ("ctrl+p", "commands"), ("q", "quit")]

    def _update(self, _: None) -> None:
        if (status := self.link.status) is None:
            self._shown = None
            for card in self.query(Card).exclude("LatestCard"):
                card.show([])
            project = fact("Project", self.context.short(self.context.locations.project), COLUMN)
            self._overview.show([project, fact("Session", dim("not connected yet"), COLUMN)])
            return
        # The count of prompts changes often, and only the state line shows it.
        status = status.model_copy(update={"prompts": 0})
        if status == self._shown:
            return
        self._shown, short = status, self.context.short
        grants = [rule for rule in status.rules if rule.scope is Scope.SESSION]
        rules = [rule for rule in status.rules if rule.scope is not Scope.SESSION]
        self._overview.show(_overview(status, short))
        self._warnings.show(bullet("!", short(text), "$warning") for text in _warnings(status))
        self._grants.show(map(_grant, grants), "kept until the agent exits")
        self._rules.show(_rules(rules, self.context.source, short), f"{len(rules):,}")
        self._backend.show(backend_rows(status.backend, short) if status.backend else [])
        self._files.show(_files(status, short))
        self._runtime.show(_runtime(status, short), "built in")


def _noted(value: str, note: str, style: str = "") -> Content:
    return safe(value, style) + dim(f"  {note}" if note else "")


def _overview(status: Status, short: Callable[[str], str]) -> Iterator[Row]:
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


def _warnings(status: Status) -> list[str]:
    found = [status.problem and status.problem.message, status.locked, *status.warnings]
    return [text for text in found if text]


def _grant(rule: RuleInfo) -> Row:
    kind = "escalate" if rule.escalated else rule.action or rule.list
    return Row(safe(rule.text), safe(f"{kind:<9} ", "$success"))


def _rules(rules: list[RuleInfo], source: Callable[[str], str], short: Callable[[str], str]) -> Iterator[Row]:
    lists: dict[str, list[RuleInfo]] = {}
    for rule in rules:
        lists.setdefault(rule.list, []).append(rule)
    for name, entries in lists.items():
        title = _LIST_TITLES.get(name)
        yield Row(safe(title or name, "bold"), tail=dim(name if title else ""))
        denies = name.lower().startswith("den")
        head = safe(" ✗ ", "$error") if denies else safe(" ✓ ", "$success")
        for rule in entries:
            note = "outside the sandbox" if rule.escalated else rule.note
            if rule.list == "allowRead" or rule.list == "allowWrite":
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
        yield bullet("✗", safe(short(backend.problem), "$error"), "$error")
    elif "Reads" not in backend.details:
        yield fact("Holds", ", ".join(backend.holds) or "nothing: it asks, then reruns", column)
    for name, value in backend.details.items():
        yield fact(name[:1].upper() + name[1:], short(value), column)
    for weakness in backend.weaknesses:
        yield bullet("!", short(weakness), "$warning")


def _files(status: Status, short: Callable[[str], str]) -> Iterator[Row]:
    for file in status.config_files:
        if file.exists or file.dialect == "sandgate":
            note = "not made yet" if not file.exists else "" if file.dialect == "sandgate" else file.dialect
            yield fact(file.scope.title(), short(file.path), COLUMN, dim(note))
    yield fact("Log", short(status.audit_log), COLUMN)


def _runtime(status: Status, short: Callable[[str], str]) -> Iterator[Row]:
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
