"""One line of the audit log, in format 1."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from ..policy.types import Ground, Outcome, Quiet, Scope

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
