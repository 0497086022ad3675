"""One line of the audit log or of the log of commands, each in format 1."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from ..changes.summary import Change
from ..policy.types import Action, Ground, Outcome, Quiet, Scope

Decider = Literal["rule", "user", "reviewer", "timeout", "nobody"]


class AuditEntry(BaseModel):
    model_config = ConfigDict(defer_build=True)

    v: int = 1
    time: float
    # An `Action`, or "policy" for a grant, a revocation, a switch or an undo.
    action: str
    target: str
    decision: Outcome
    by: Decider
    rule: str | None = None
    source: str = ""
    reason: str = ""
    ground: Ground | None = None
    quiet: Quiet | None = None
    # Where the user's answer was stored.
    scope: Scope | None = None
    escalated: bool = False
    command: str = ""
    program: str | None = None
    client: str = ""
    # The same for all entries of one command or tool call, and for no others. Older entries have none.
    run: str = ""


class CommandEnd(AuditEntry):
    """A line of the log of commands. `target` is the command, and `time` is when it ended."""

    # The exit status, or minus the signal that ended it.
    status: int
    seconds: float
    timed_out: bool = False
    aborted: bool = False


class CommandChange(AuditEntry):
    """The other kind of line there. It can follow the end, and a background job can add more."""

    # Its number in `sandgate changes`.
    change: int
    # How many it created, changed, deleted or moved.
    paths: int

    @classmethod
    def of(cls, change: Change, run: str) -> Self:
        return cls(
            time=change.ended or change.time,
            action=Action.WRITE.value,
            target="",
            decision=Outcome.ALLOW,
            by="rule",
            command=change.command,
            client=change.client,
            run=run,
            change=change.id,
            paths=change.counts.paths,
        )
