"""What can be done about a past decision."""

from sandbox_core.audit.entry import AuditEntry
from sandbox_core.policy.types import Action, Outcome
from sandbox_core.protocol.requests import Explain

from ..grants import Offer
from ..state.context import Context


async def offer_for(context: Context, entry: AuditEntry) -> Offer | str:
    """What one key would do about an entry under today's policy, or why there is nothing to do."""
    if entry.action not in tuple(Action):
        return ""
    action = Action(entry.action)
    now = await context.link.ask(Explain(action=action, target=entry.target, escalated=entry.escalated))
    if now.decision is not Outcome.ALLOW:
        if entry.decision is Outcome.ALLOW:
            return "v lists the credentials." if action is Action.CREDENTIAL else "No rule allows it now."
        if now.proposal:
            return Offer(action, now.proposal, entry.escalated)
        return "No grant overrides this. See Settings."
    rules = context.link.status.rules if context.link.status else []
    deciding = [rule for rule in rules if (rule.text, rule.source) == (now.rule, now.source)]
    # A write entry allows reading too, so it counts only where no read entry has that text.
    for rule in sorted(deciding, key=lambda rule: rule.action is not action):
        if rule.action and rule.scope:
            return Offer(rule.action, rule.text, rule.escalated, rule.scope)
    return "" if entry.decision is Outcome.ALLOW else "It is allowed now."
