"""The one function that answers every request."""

from dataclasses import replace

from .commands import decide_command, decide_risky
from .credentials import decide_credential
from .model import Policy
from .network import decide_connect
from .paths import decide_read, decide_write
from .pushes import decide_push
from .tools import decide_tool
from .types import BUILT_IN, Action, Approval, Decision, Ground, Level, Outcome, Request

_DECIDERS = {
    Action.READ: decide_read,
    Action.WRITE: decide_write,
    Action.CONNECT: decide_connect,
    Action.TOOL: decide_tool,
    Action.COMMAND: decide_command,
    Action.CREDENTIAL: decide_credential,
    Action.PUSH: decide_push,
}


def decide(policy: Policy, request: Request) -> Decision:
    """Allow, ask or deny, with the rule, its source and a reason. This is pure."""
    if not policy.enabled:
        return Decision(
            Outcome.ALLOW, "enabled", policy.source_of("enabled"), "The sandbox is off.", Ground.OFF
        )
    if policy.locked:
        return Decision(Outcome.DENY, None, BUILT_IN, policy.locked, Ground.LOCKED)
    # Approval is apart from confinement: under `untrusted`, commands ask at any level.
    vets_commands = request.action is Action.COMMAND and policy.approval is Approval.UNTRUSTED
    if policy.level is Level.YOLO and not vets_commands:
        reason = "The level is yolo, so nothing is restricted."
        decision = Decision(Outcome.ALLOW, "level yolo", policy.source_of("level"), reason, Ground.OFF)
    else:
        decision = _DECIDERS[request.action](policy, request)
    if request.action is Action.COMMAND and decision.outcome is not Outcome.DENY:
        decision = decide_risky(policy, request) or decision
    if decision.outcome is Outcome.ASK and policy.approval is Approval.NEVER:
        reason = f"{decision.reason} The approval policy is never, so nothing asks."
        return replace(decision, outcome=Outcome.DENY, reason=reason)
    return decision
