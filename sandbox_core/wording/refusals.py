"""What the agent is told of a refusal: what it was, by which rule, and what the user can do."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..audit.entry import Decider
from ..policy.model import Policy
from ..policy.patterns import as_entry
from ..policy.text import shortened, visible
from ..policy.types import BUILT_IN, DEFAULT, Action, Decision, Ground, Request
from .decisions import allow_command, placed

# Of each kind: refusals, and remarks.
MAX_FOOTER_LINES = 6
_SHOWN_LENGTH = 400
_VERBS = {
    Action.READ: "reading",
    Action.WRITE: "writing",
    Action.CONNECT: "connecting to",
    Action.TOOL: "the tool",
    Action.COMMAND: "running",
    Action.CREDENTIAL: "the credential",
    Action.PUSH: "pushing to",
}


@dataclass(frozen=True)
class Refusal:
    request: Request
    decision: Decision
    by: Decider
    # The user's own words, which end the decision's reason.
    message: str = ""


def footer(lines: Iterable[str]) -> str:
    return "".join(f"[sandgate] {line}\n" for line in lines)


def more_refused(count: int) -> str:
    return f"{count} more were refused. `sandgate log` lists them."


def describe(policy: Policy, refusal: Refusal, grantable: str | None) -> str:
    """One line that is safe to show. `grantable` is a rule that would allow the request, if one can."""
    request, decision = refusal.request, refusal.decision
    what = placed(f"{_VERBS[request.action]} {shortened(request.target, _SHOWN_LENGTH)}", request.escalated)
    return visible(f"Refused {what}. {decision.reason} {_remedy(policy, refusal, grantable)}".rstrip())


def _remedy(policy: Policy, refusal: Refusal, grantable: str | None) -> str:
    request, decision = refusal.request, refusal.decision
    if refusal.by == "user":
        return "" if refusal.message else "Do not try to get around that."
    if decision.ground is Ground.DENIED and decision.source not in (BUILT_IN, DEFAULT):
        place = decision.source
        if place.startswith("/"):
            place = as_entry(place, project=policy.project, home=policy.home)
        return f"Only the user can change that rule, in {place}."
    if decision.ground is Ground.LEVEL:
        return "Only the user can change the level."
    if request.action in (Action.TOOL, Action.COMMAND):
        could_ask = refusal.by == "nobody" and decision.ground is Ground.DEFAULT
        return "The user can open `sandgate` to be asked." if could_ask else ""
    return f"The user can allow it with: {allow_command(request.action, grantable)}" if grantable else ""
