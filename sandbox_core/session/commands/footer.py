"""What the agent is told after a command: what was refused, by which rule, and what the user can do."""

import shlex
from collections.abc import Iterable, Sequence

from ...policy.model import Policy
from ...policy.patterns import as_entry
from ...policy.text import shortened, visible
from ...policy.types import BUILT_IN, DEFAULT, Action, Ground
from ..approval import rules
from ..approval.gatekeeper import Refusal

MAX_LINES = 6
_SHOWN_LENGTH = 400
_VERBS = {
    Action.READ: "reading",
    Action.WRITE: "writing",
    Action.CONNECT: "connecting to",
    Action.TOOL: "the tool",
    Action.COMMAND: "running",
}


def footer(policy: Policy, refusals: Sequence[Refusal], remarks: Iterable[str]) -> str:
    lines = [describe(policy, refusal) for refusal in refusals[:MAX_LINES]]
    if len(refusals) > MAX_LINES:
        lines.append(f"{len(refusals) - MAX_LINES} more were refused. `sandgate log` lists them.")
    lines += [visible(remark) for remark in list(remarks)[:MAX_LINES]]
    return "".join(f"[sandgate] {line}\n" for line in lines)


def describe(policy: Policy, refusal: Refusal) -> str:
    request, decision = refusal.request, refusal.decision
    what = f"{_VERBS[request.action]} {shortened(request.target, _SHOWN_LENGTH)}"
    if request.escalated:
        what += " outside the sandbox"
    return visible(f"Refused {what}. {decision.reason} {_remedy(policy, refusal)}".rstrip())


def _remedy(policy: Policy, refusal: Refusal) -> str:
    request, decision = refusal.request, refusal.decision
    if refusal.by == "user":
        return "Do not try to get around that."
    if decision.ground is Ground.DENIED and decision.source not in (BUILT_IN, DEFAULT):
        is_file = decision.source.startswith("/")
        place = (
            as_entry(decision.source, project=policy.project, home=policy.home)
            if is_file
            else decision.source
        )
        return f"Only the user can change that rule, in {place}."
    if decision.ground is Ground.LEVEL:
        return "Only the user can change the level."
    if decision.ground not in (Ground.DEFAULT, Ground.SECRET, Ground.PROTECTED):
        return ""
    if request.action in (Action.TOOL, Action.COMMAND):
        return "The user can open `sandgate` to be asked." if refusal.by == "nobody" else ""
    rule = rules.propose(policy, request).rule
    if not rule or not rules.preview(policy, rule, request).covers:
        return ""
    return f"The user can allow it with: sandgate allow {request.action} {shlex.quote(rule)} --scope project"
