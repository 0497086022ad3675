"""What was decided, by whom, and for how long."""

from collections.abc import Sequence

from ..audit.entry import AuditEntry, Decider
from ..policy.quoting import allow_line
from ..policy.types import Action, Outcome, Quiet, Scope

_OUTCOMES = {Outcome.ALLOW: "Allowed", Outcome.ASK: "Asked", Outcome.DENY: "Refused"}
_QUIET_OUTCOMES = {Quiet.ABSENT: "Hidden", Quiet.FILTERED: "Filtered", Quiet.REFUSED: "Quietly refused"}
_DECIDERS: dict[Decider, str] = {
    "rule": "by rule",
    "user": "by you",
    "reviewer": "by the reviewer",
    "timeout": "by the timeout",
    "nobody": "with nobody to ask",
}
EXTENTS = {
    Scope.SESSION: "for this session",
    Scope.PROJECT: "for this project",
    Scope.GLOBAL: "for all projects",
}

# How a held request ended. Each follows the decision's own reason.
REFUSED_BY: dict[Decider, str] = {
    "user": "The user refused it.",
    "timeout": "The prompt was not answered in time.",
    "nobody": "Nobody was there to ask.",
}
ALLOWED_ONCE = "The user allowed it once."
COMMAND_ENDED = "The command had ended."
WITHDRAWN = "It was withdrawn before anyone answered."
RERUN_ONCE = "A command is run again only once."


def refused_by_user(message: str, denied: str) -> str:
    refused = f"The user refused it for good, with the rule {denied}." if denied else REFUSED_BY["user"]
    return f"{refused} The user says: {message}" if message else refused


def not_approved(reviewers_reason: str) -> str:
    return f"The reviewer did not approve it: {reviewers_reason}"


def headline(entry: AuditEntry) -> str:
    if entry.action == "policy":
        return "Policy changed"
    outcome = _QUIET_OUTCOMES[entry.quiet] if entry.quiet else _OUTCOMES[entry.decision]
    return f"{outcome} {_DECIDERS[entry.by]}"


def placed(what: str, escalated: bool) -> str:
    return f"{what} outside the sandbox" if escalated else what


def allow_command(action: Action, rule: str, options: Sequence[str] = ()) -> str:
    """The line that saves a rule for the project, to paste into a shell."""
    return allow_line(action, rule, Scope.PROJECT, options)
