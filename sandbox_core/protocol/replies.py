"""What the session tells its clients. Fields may be added; clients ignore those they do not know."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from ..changes.summary import Counts
from ..errors import ConfigError, SandgateError
from ..network.base import HostTotal, OpenConnection, Server
from ..policy.types import Action, Answer, Approval, Ground, Level, NetworkMode, Outcome, Scope


class LazyModel(BaseModel):
    """Its validator is built on first use. Each process uses few, and building all would slow its start."""

    model_config = ConfigDict(defer_build=True)


class Done(LazyModel):
    """The reply of an operation that has nothing to report."""


class Welcome(LazyModel):
    version: int
    release: str
    pid: int


class Report(LazyModel):
    """What was done, in a sentence for the user."""

    message: str


class ConfigChanges(LazyModel):
    # As sentences.
    changes: list[str]


class Problem(LazyModel):
    kind: str
    title: str
    message: str
    code: str | None = None
    # The config file that is broken.
    file: str | None = None

    @classmethod
    def of(cls, error: SandgateError) -> Self:
        file = error.file if isinstance(error, ConfigError) else None
        return cls(kind=error.kind, title=error.title, message=error.message, code=error.code, file=file)


class RuleInfo(LazyModel):
    # The list's key in sandbox.json, such as "allowRead" or "deniedDomains".
    list: str
    text: str
    source: str
    # Where `revoke` would remove it from. None for defaults, flags, presets and other tools' files.
    scope: Scope | None = None
    # The action that an allow entry grants. None for a deny entry.
    action: Action | None = None
    escalated: bool = False
    note: str = ""


class ConfigFileInfo(LazyModel):
    path: str
    scope: Scope
    exists: bool
    # "sandgate", or the tool whose format the file has.
    dialect: str


class BackendInfo(LazyModel):
    name: str
    # `auto` chose it.
    automatic: bool = False
    in_container: bool = False
    # False for a container that has a project folder of its own.
    shows_project: bool = True
    holds: list[Action] = []
    weaknesses: list[str] = []
    details: dict[str, str] = {}
    actions: dict[str, str] = {}
    # Why nothing can run.
    problem: str | None = None


class AgentInfo(LazyModel):
    name: str
    pid: int
    level: Level
    confined: bool
    sandbox: str | None = None
    # None if `auto` chooses.
    backend: str | None = None
    # Its connection closed, but its process lives on, so its tools may run unsandboxed.
    detached: bool = False
    # What it can do that Sandgate does not see, as sentences.
    gaps: list[str] = []


class Untrusted(LazyModel):
    """How the project's files would loosen the policy. `digest` names exactly this list."""

    changes: list[str]
    digest: str
    # Those of `changes` that are gone from the files, and still apply.
    removals: list[str] = []

    def diff(self) -> list[tuple[str, str]]:
        """Each change, after its mark."""
        removals = set(self.removals)
        return [("-" if change in removals else "+", change) for change in self.changes]


class CredentialInfo(LazyModel):
    """A credential that the session keeps out of the sandbox and uses on commands' behalf."""

    # The target of its requests, such as `git:example.com`.
    id: str
    name: str
    # Where it may go.
    places: list[str] = []
    uses: int = 0
    last_used: float | None = None
    # A sentence.
    last_use: str = ""
    # Its next use asks.
    revoked: bool = False


class Status(LazyModel):
    """The state as one client sees it, with that client's flags applied."""

    version: str
    pid: int | None
    project: str
    home: str
    state: Literal["on", "off", "locked", "broken"]
    enabled: bool = True
    level: Level = Level.WRITE
    ceiling: Level = Level.YOLO
    approval: Approval = Approval.ON_REQUEST
    reviewer: str = "user"
    network: NetworkMode = NetworkMode.ASK
    # Commands run in a container with no network, so not even an allowed host can be reached.
    offline: bool = False
    sandbox_user_shell: bool = True
    status_line: bool = True
    sandbox: str | None = None
    sandboxes: list[str] = []
    locked: str | None = None
    # A broken config. Unless `state` is "broken", the last good policy still applies.
    problem: Problem | None = None
    backend: BackendInfo | None = None
    agents: list[AgentInfo] = []
    config_files: list[ConfigFileInfo] = []
    rules: list[RuleInfo] = []
    runtime: list[RuleInfo] = []
    credentials: list[CredentialInfo] = []
    write_paths: int = 0
    warnings: list[str] = []
    # Those of `warnings` that say that a protection is not in force.
    lapses: list[str] = []
    # The one that says that the audit log has lost entries, if it has.
    audit_loss: str | None = None
    # The one of `warnings` that says that the home folder is open as the project, if it is.
    open_home: str | None = None
    untrusted: Untrusted | None = None
    private_temp: str = ""
    audit_log: str = ""
    prompts: int = 0
    panels: int = 0

    def own_choices(self, agent: AgentInfo) -> list[str]:
        """The agent's named sandbox and backend, where this status describes others."""
        names = [agent.sandbox] if agent.sandbox and agent.sandbox != self.sandbox else []
        if agent.backend and self.backend and agent.backend != self.backend.name:
            names.append(agent.backend)
        return names


class CommandInfo(LazyModel):
    id: str
    command: str
    client: str
    started: float
    state: Literal["running", "held", "background"]
    confined: bool
    # Access that it keeps although the policy no longer gives it.
    outlived: list[str] = []
    # As in the audit log.
    run: str = ""


class Live(LazyModel):
    """What changes from second to second."""

    commands: list[CommandInfo] = []
    connections: list[OpenConnection] = []
    hosts: list[HostTotal] = []
    servers: list[Server] = []
    credentials: list[CredentialInfo] = []


class ReviewInfo(LazyModel):
    """Why the automatic reviewer left a request to the user. A failed review has no risk."""

    reason: str
    risk: str | None = None
    complexity: str | None = None


class Opened(LazyModel):
    """One rule among those that a toolchain's prompt grants."""

    action: Action
    rule: str


class Prompt(LazyModel):
    """A request that waits for the user. Treat every text in it as the agent's."""

    id: str
    action: Action
    target: str
    # The proposed rule. Empty if no rule could cover the request, which leaves `abort` and `once`.
    rule: str
    # Rules from narrowest to widest.
    steps: list[str] = []
    # Those of `steps` that deserve no warning, and so may be offered for several requests at once.
    modest_steps: list[str] = []
    answers: list[Answer] = [Answer.ABORT, Answer.SESSION, Answer.PROJECT, Answer.GLOBAL]
    # What the answer `never` would save. Empty if that is not on offer.
    deny_rule: str = ""
    command: str = ""
    command_id: str = ""
    program: str | None = None
    client: str = ""
    reason: str = ""
    ground: Ground = Ground.DEFAULT
    # A unified diff for a write, the arguments of a tool, or the agent's reason for escalating.
    detail: str | None = None
    # The command would run outside the sandbox.
    escalated: bool = False
    # The command has already failed. A grant runs it again, and its side effects repeat.
    rerun: bool = False
    # The package manager that asks. An answer that leaves `rule` as it is then grants all of `opens`.
    toolchain: str | None = None
    opens: list[Opened] = []
    review: ReviewInfo | None = None
    # The files that `project` and `global` would change.
    project_file: str = ""
    global_file: str = ""
    # Seconds left when this was sent. None waits for ever.
    remaining: float | None = None
    paused: bool = False
    # A panel or `sandgate prompts` had it too when this was sent.
    watched: bool = False
    # What it asks, in one line that is safe to show.
    summary: str = ""

    @property
    def offered(self) -> list[Answer]:
        return [*self.answers, *([Answer.NEVER] if self.deny_rule else [])]

    def rule_to_deny(self, rule: str) -> str:
        """`never` takes the user's own rule, but not one that was only proposed as a grant."""
        return self.deny_rule if rule == self.rule else rule


class RulePreview(LazyModel):
    """Whether an edited rule may be accepted. `message` says why not, or warns that it is broad."""

    covers: bool
    message: str | None = None


class MergedGrant(LazyModel):
    """A rule that could be saved in place of the session grants in `replaces`."""

    action: Action
    rule: str
    escalated: bool = False
    replaces: list[str]


class MergedGrants(LazyModel):
    rules: list[MergedGrant]


class RunResult(LazyModel):
    # The exit status, or minus the signal that ended the command.
    status: int
    timed_out: bool = False
    aborted: bool = False
    # What was refused and why, for stderr. Empty if nothing was.
    footer: str = ""
    # Its id in `changes`, if it changed files. After thousands, the counts come later, with `recorded`.
    change: int | None = None
    counts: Counts | None = None


class Verdict(LazyModel):
    """How a request ended, after any prompt."""

    # Never `ask`.
    decision: Outcome
    rule: str | None
    source: str
    # For a refusal, all that the agent should be told.
    reason: str
    ground: Ground
    # What was judged: the resolved path, or `host:port`.
    target: str


class Explanation(LazyModel):
    decision: Outcome
    rule: str | None
    source: str
    reason: str
    # What was judged: the resolved path, or `host:port`.
    target: str
    # A rule that would grant it, if one can.
    proposal: str | None = None
