"""The log, gathered into one row for each command or tool call."""

from dataclasses import dataclass, field

from sandbox_core.audit.entry import AuditEntry, CommandChange, CommandEnd
from sandbox_core.policy.types import Action, Outcome

from .line import FeedLine

MAX_RUNS = 100_000


@dataclass(slots=True, eq=False)
class Run:
    id: str
    # Empty for an entry that belongs to no command, such as a grant.
    command: str
    client: str
    started: float
    own_lines: list[FeedLine] = field(default_factory=list)
    own_refusals: tuple[FeedLine, ...] = ()
    own_hosts: tuple[str, ...] = ()
    own_changes: tuple[CommandChange, ...] = ()
    end: CommandEnd | None = None
    # A command goes on after a refusal, and a tool call does not.
    is_command: bool = False
    blocked: bool = False
    # The part of it that came before the panel opened, from the log.
    earlier: "Run | None" = None

    @property
    def lines(self) -> list[FeedLine]:
        return self.earlier.own_lines + self.own_lines if self.earlier else self.own_lines

    @property
    def refusals(self) -> tuple[FeedLine, ...]:
        return self.earlier.own_refusals + self.own_refusals if self.earlier else self.own_refusals

    @property
    def changes(self) -> tuple[CommandChange, ...]:
        return self.earlier.own_changes + self.own_changes if self.earlier else self.own_changes

    @property
    def changed(self) -> int:
        return sum(change.paths for change in self.changes)

    @property
    def hosts(self) -> tuple[str, ...]:
        return (
            tuple(dict.fromkeys((*self.earlier.own_hosts, *self.own_hosts)))
            if self.earlier
            else self.own_hosts
        )

    def matches(self, term: str) -> bool:
        failed = "failed" if self.end and self.end.status else ""
        own = f"{self.command}\n{self.client}\n{failed}\n{'changed' if self.changes else ''}".lower()
        return term in own or any(term in line.words.lower() for line in self.lines)


class Timeline:
    def __init__(self) -> None:
        self.runs: list[Run] = []
        self._by_id: dict[str, Run] = {}
        self._past: set[Run] = set()
        self.clients: set[str] = set()

    def add(self, entry: AuditEntry, line: FeedLine) -> None:
        run = self._run_of(entry)
        if line.count > 1 and line in run.own_lines[-16:]:
            return
        run.own_lines.append(line)
        run.is_command |= entry.action == Action.COMMAND
        if entry.decision is Outcome.DENY and not entry.quiet and entry.action != "policy":
            run.own_refusals += (line,)
            run.blocked |= entry.action == Action.COMMAND or not run.is_command
        elif entry.decision is Outcome.ALLOW and entry.action == Action.CONNECT:
            run.own_hosts += () if entry.target in run.own_hosts else (entry.target,)

    def note(self, record: AuditEntry) -> None:
        """A line of the log of commands."""
        if isinstance(record, CommandEnd):
            known, started = self._by_id.get(record.run), record.time - record.seconds
            (known or self._start(record.run, record.target, record.client, started)).end = record
        elif isinstance(record, CommandChange) and record.paths:
            self._run_of(record).own_changes += (record,)

    def set_past(self, past: "Timeline") -> None:
        live = [run for run in self.runs if run not in self._past]
        for run in live:
            run.earlier = past._by_id.get(run.id)
        continued = {run.earlier: run for run in live if run.earlier}
        for earlier, run in continued.items():
            run.started, run.end = earlier.started, run.end or earlier.end
        self._past = set(past.runs)
        self.clients |= past.clients
        older = [continued.get(run, run) for run in past.runs]
        self.runs = older + [run for run in live if not run.earlier]

    def _run_of(self, entry: AuditEntry) -> Run:
        if entry.run:
            known = self._by_id.get(entry.run)
            return known or self._start(entry.run, entry.command, entry.client, entry.time)
        # A log from before entries named their run: the command's text is all that there is to go by.
        if entry.command and entry.action != Action.COMMAND:
            for run in reversed(self.runs[-8:]):
                if (run.id, run.command, run.client) == ("", entry.command, entry.client):
                    return run
        return self._start("", entry.command, entry.client, entry.time)

    def _start(self, id: str, command: str, client: str, started: float) -> Run:
        # Trimming in large steps keeps its cost out of a burst.
        if len(self.runs) > MAX_RUNS * 1.2:
            self.runs = self.runs[-MAX_RUNS:]
            self._by_id = {run.id: run for run in self.runs if run.id and run not in self._past}
        run = Run(id, command, client, started)
        self.runs.append(run)
        if command:
            self.clients.add(client)
        if id:
            self._by_id[id] = run
        return run
