"""The rule that the answer `never` saves."""

from ...errors import UsageError
from ...policy.model import Policy
from ...policy.network import connect_covers
from ...policy.network_hosts import parse_host_entry
from ...policy.patterns import PathRule, within
from ...policy.types import SESSION, Action, Proposal, Request
from .rules import is_file_or_host


def propose(policy: Policy, request: Request, proposal: Proposal) -> str:
    """The rule that a grant would get, unless that takes away more than was asked for. Empty if none."""
    if not (is_file_or_host(request) and proposal.rule):
        return ""
    for rule in (proposal.rule, *proposal.steps[:1]):
        try:
            check(policy, request, rule)
        except UsageError:
            continue
        if request.action is Action.CONNECT or not _hides_an_allowance(policy, rule):
            return rule
    return ""


def check(policy: Policy, request: Request, rule: str) -> None:
    """Raise UsageError unless the rule may be saved against the request."""
    if request.action is Action.CONNECT:
        parse_host_entry(rule)
        covers = connect_covers(policy, rule, request)
    else:
        parsed = _parsed(policy, rule)
        if parsed.matched_length(policy.project) is not None:
            raise UsageError(f"Denying {rule} would shut the agent out of the project. Name less.")
        covers = parsed.matched_length(request.target) is not None
    if not covers:
        raise UsageError(f"The rule {rule!r} does not cover the request.")


def _parsed(policy: Policy, rule: str) -> PathRule:
    return PathRule.parse(rule, SESSION, base=policy.project, home=policy.home, deny=True)


def _hides_an_allowance(policy: Policy, rule: str) -> bool:
    files, anchor = policy.files, _parsed(policy, rule).anchor
    allowed = (*files.allow_read, *files.allow_write, *files.host.runtime_read)
    return any(within(entry.anchor, anchor) for entry in allowed)
