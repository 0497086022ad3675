"""Granting and revoking, with a way back. Several tabs offer it."""

from dataclasses import dataclass

from sandbox_core.policy.types import Action, Answer, Scope
from sandbox_core.protocol.requests import GrantRule, RevokeRule, RuleChange
from sandbox_core.wording.decisions import placed
from sandbox_core.wording.prompts import meaning

from .kit.choices import Choice
from .state.context import Context, Revert


@dataclass(frozen=True)
class Offer:
    """A rule that could be granted or, if it has a `scope`, revoked from there."""

    action: Action
    rule: str
    escalated: bool = False
    scope: Scope | None = None

    @property
    def words(self) -> str:
        return placed(f"{self.action} {self.rule}", self.escalated)


def scope_choices(context: Context) -> list[Choice]:
    from sandbox_core.config.load.worktrees import sharing  # The panel opens without it.

    locations = context.locations
    return [
        Choice(Scope.SESSION, "Session", meaning(Answer.SESSION), "s", "$success"),
        Choice(Scope.PROJECT, "Project", context.short(sharing(locations).project_config), "p", "$success"),
        Choice(Scope.GLOBAL, "Global", context.short(locations.global_config), "g", "$success"),
    ]


async def send(context: Context, change: type[RuleChange], offer: Offer, scope: Scope) -> None:
    await context.link.ask(
        change(action=offer.action, rule=offer.rule, scope=scope, escalated=offer.escalated)
    )


async def _send_undoably(context: Context, change: type[RuleChange], offer: Offer, scope: Scope) -> Revert:
    await send(context, change, offer, scope)
    return lambda: send(context, RevokeRule if change is GrantRule else GrantRule, offer, scope)


async def grant(context: Context, offer: Offer, scope: Scope) -> None:
    await context.change(
        f"Granted {offer.words} ({scope}).", lambda: _send_undoably(context, GrantRule, offer, scope)
    )


async def revoke(context: Context, offer: Offer, scope: Scope) -> None:
    await context.change(
        f"Revoked {offer.words} ({scope}).", lambda: _send_undoably(context, RevokeRule, offer, scope)
    )
