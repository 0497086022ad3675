"""A session's grants as fewer rules, for saving."""

from collections.abc import Sequence

from ...errors import UsageError
from ...policy.decide import decide
from ...policy.model import Policy
from ...policy.types import Action, Grant, Ground
from ...protocol.replies import MergedGrant
from . import rules


def merged(policy: Policy, grants: Sequence[Grant]) -> list[MergedGrant]:
    """Siblings give way to their parent folder or domain. `policy` is the one without the grants."""
    steps = {grant: _steps(policy, grant) for grant in grants}
    children: dict[Grant, list[Grant]] = {}
    for grant, ladder in steps.items():
        if len(ladder) > 1 and rules.is_modest(policy, grant.action, ladder[1]):
            children.setdefault(Grant(grant.action, ladder[1]), []).append(grant)
    kept = {parent for parent, siblings in children.items() if len(siblings) > 1}
    kept |= {Grant(grant.action, ladder[0]) for grant, ladder in steps.items() if ladder}
    groups: dict[Grant, list[str]] = {}
    for grant, ladder in steps.items():
        widest_first = (Grant(grant.action, step) for step in reversed(ladder))
        groups.setdefault(next((it for it in widest_first if it in kept), grant), []).append(grant.rule)
    return [
        MergedGrant(action=rule.action, rule=rule.rule, escalated=rule.escalated, replaces=replaced)
        for rule, replaced in groups.items()
    ]


def _steps(policy: Policy, grant: Grant) -> Sequence[str]:
    """The grant's own rule, and then wider ones. Nothing for a rule that must stay as it is."""
    if "*" in grant.rule or grant.action in (Action.TOOL, Action.COMMAND):
        return ()
    is_host = grant.action is Action.CONNECT
    try:
        request = rules.typed_request(policy, grant.action, grant.rule)
    except UsageError:
        return ()
    # A secret or a protected file is opened only by a rule that names it.
    if not rules.is_file_or_host(request) or decide(policy, request).ground is not Ground.DEFAULT:
        return ()
    steps = rules.propose(policy, request).steps
    if is_host:
        # A rule for one port is not widened to all of them.
        return steps[1:] if steps[1:2] == (grant.rule,) else ()
    return steps
