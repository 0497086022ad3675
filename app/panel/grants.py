"""Granting and revoking, with a way back. Several tabs offer it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from sandbox_core.audit.entry import AuditEntry
from sandbox_core.errors import SaveError
from sandbox_core.policy.types import Action, Answer, Scope
from sandbox_core.protocol.requests import GrantRule, RevokeRule, RuleChange
from sandbox_core.wording.decisions import placed
from sandbox_core.wording.prompts import meaning

from .kit.choices import Choice
from .state.channel import Channel
from .state.context import Context
from .state.history import Change, Make, Revert, make_both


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


async def send(channel: Channel, change: type[RuleChange], offers: Sequence[Offer], scope: Scope) -> None:
    for offer in offers:
        await channel.ask(
            change(action=offer.action, rule=offer.rule, scope=scope, escalated=offer.escalated)
        )


async def revertible(
    channel: Channel, scope: Scope, act: Revert, opposite: Revert | None, global_config: str = ""
) -> Revert:
    """Do `act`. Undo restores a file's very text or, if that has changed since, does the `opposite`."""
    if scope is Scope.SESSION:
        await act()
        assert opposite
        return opposite
    from .state import snapshots

    editor = snapshots.editor_for(channel.locations, global_config or channel.locations.global_config)
    restore = await snapshots.recorded(editor, scope, act)

    async def revert() -> None:
        try:
            await restore()
        except SaveError:
            if opposite is None:
                raise
            await opposite()

    return revert


def maker(
    channel: Channel, change: type[RuleChange], offers: Sequence[Offer], scope: Scope, global_config: str = ""
) -> Make:
    opposite = partial(send, channel, RevokeRule if change is GrantRule else GrantRule, offers, scope)
    act = partial(send, channel, change, offers, scope)
    return partial(revertible, channel, scope, act, opposite, global_config)


def listed(offers: Sequence[Offer]) -> str:
    return offers[0].words + (f" and {len(offers) - 1} more" if offers[1:] else "")


async def grant(context: Context, offer: Offer, scope: Scope) -> None:
    make = maker(context.link, GrantRule, [offer], scope, context.link.global_config)
    await context.change(f"Granted {offer.words} ({scope}).", f"the grant of {offer.words} ({scope})", make)


async def revoke(context: Context, offer: Offer, scope: Scope) -> None:
    make = maker(context.link, RevokeRule, [offer], scope, context.link.global_config)
    await context.change(f"Revoked {offer.words} ({scope}).", f"revoking {offer.words} ({scope})", make)


async def save(context: Context, saved: Sequence[Offer], replaced: Sequence[Offer], scope: Scope) -> None:
    """Put rules in a file, in place of session grants."""
    add = maker(context.link, GrantRule, saved, scope, context.link.global_config)
    make = partial(make_both, add, maker(context.link, RevokeRule, replaced, Scope.SESSION))
    words = f"{listed(saved)} in the {scope} file"
    await context.change(f"Saved {words}.", f"saving {words}", make)


def note_outside_change(context: Context, entry: AuditEntry) -> None:
    """An answer in the agent's pane, or `sandgate allow`, is the user's latest change too."""
    verb, _, rest = entry.target.partition(" ")
    action = rest.partition(" ")[0]
    # The log masks a command's prefix, and does not say whether it leaves the sandbox.
    if (
        verb == "allow"
        and action in tuple(Action)
        and action != Action.COMMAND
        and entry.rule
        and entry.scope
    ):
        offers = [Offer(Action(action), entry.rule)]
        revert = partial(send, context.link, RevokeRule, offers, entry.scope)
        again = maker(context.link, GrantRule, offers, entry.scope, context.link.global_config)
        context.history.add(Change(f"the grant of {rest} ({entry.scope}) in {entry.client}", revert, again))
    else:
        context.history.add(Change(f"“{entry.target}” in {entry.client}", None))
