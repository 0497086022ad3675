"""A rule of Status: when it was last used, what it means, and removing or saving it."""

import asyncio
import time
from collections.abc import Mapping
from functools import partial

from sandbox_core.policy.types import Action, Scope
from sandbox_core.protocol.requests import MergeGrants

from ...text import counted
from .. import grants
from ..grants import Offer
from ..kit.choices import Choice
from ..kit.dialog import ChoiceDialog
from ..kit.sheet import GAP, Row, bullet, fact, quoted
from ..kit.text import ago, dim, safe
from ..state.context import Context
from .items import Rule

Uses = Mapping[tuple[str, str, str], float]
COLUMN = 6
# The actions that an entry of each list can decide, where its own action is not all.
_DECIDES = {
    "allowWrite": (Action.WRITE, Action.READ),
    "denyRead": (Action.READ, Action.WRITE),
    "denyWrite": (Action.WRITE,),
    "deniedDomains": (Action.CONNECT,),
    "deniedPrefixes": (Action.COMMAND,),
    "askPrefixes": (Action.COMMAND,),
}
_MEANINGS = {
    "allowRead": "The agent may read this and all below it, except secrets and what a deny rule names.",
    "allowWrite": "The agent may read, change and delete this and all below it. Protected files still ask.",
    "denyRead": "Reading this is refused without a prompt.",
    "denyWrite": "Writing this is refused without a prompt, whatever is granted.",
    "allowedDomains": "The agent may connect to this, and send it whatever it can read.",
    "deniedDomains": "Connecting to this is refused without a prompt.",
    "allowUnixSockets": "The agent may use the service behind this socket.",
    "allowedTools": "This tool runs without a prompt, outside the sandbox.",
    "approvedPrefixes": "A command that starts so runs without a prompt.",
    "deniedPrefixes": "A command that starts so is refused without a prompt.",
    "askPrefixes": "A command that starts so asks you each time.",
    "allowedCredentials": "Commands may use this token or key there, without a prompt. They never see it.",
    "allowedPushes": "The agent may push this without a prompt.",
    "credentials.masks": "Commands get a stand-in for this variable, which works only at these hosts.",
    "passEnv": "Commands get this variable, even if it looks like a secret.",
    "credentials.envVars": "Commands never get this variable.",
    "tools": "This tool is judged by the capabilities that are declared for it.",
    "projects": "This folder is a project of the named sandbox.",
}


def last_used(rule: Rule, uses: Uses) -> str:
    """Empty if the log shows no use."""
    actions = _DECIDES.get(rule.list) or filter(None, [rule.action])
    times = [when for action in actions if (when := uses.get((action, rule.text, rule.source)))]
    return ago(time.time() - max(times)) if times else ""


def can_remove(rule: Rule) -> bool:
    return rule.scope is not None and (rule.action is not None or rule.list in _DECIDES)


async def explain(context: Context, rule: Rule, uses: Uses) -> None:
    # The kernel serves an allowed folder by itself, so most reads never reach the log.
    unlogged = " Most allowed reads are not logged." if rule.list in ("allowRead", "allowWrite") else ""
    name = safe(rule.text, "bold") + dim("  the project" * (rule.text == "."))
    rows = [quoted(name, "$success" if rule.action else "$error"), GAP]
    rows.append(Row(safe(_MEANINGS.get(rule.list, "") + " It runs outside the sandbox." * rule.escalated)))
    rows += [GAP, fact("From", context.short(rule.source), COLUMN)]
    if rule.action or rule.list in _DECIDES:
        rows.append(
            fact("Used", safe(f"{last_used(rule, uses) or 'not in the log'}.") + dim(unlogged), COLUMN)
        )
    choices = [Choice("", "Close", key="c")]
    if can_remove(rule):
        choices.append(
            Choice("remove", "Revoke" if rule.action else "Remove", f"from {rule.scope} scope", "r", "$error")
        )
    else:
        rows += [GAP, Row(dim("Change it in Settings, or where it comes from."))]
    if rule.scope is Scope.SESSION:
        choices += grants.scope_choices(context)[1:]
    picked = await context.ask(ChoiceDialog(context, rule.list, rows, choices))
    if picked == "remove":
        await remove(context, rule)
    elif picked and rule.action:
        offers = [Offer(rule.action, rule.text, rule.escalated)]
        await grants.save(context, offers, offers, Scope(picked))


async def remove(context: Context, rule: Rule) -> None:
    assert rule.scope
    if rule.action:
        await grants.revoke(context, Offer(rule.action, rule.text, rule.escalated), rule.scope)
        return
    # The panel opens without the config's schema.
    from sandbox_core.config.schema.grants import deny_list_for

    from ..state import snapshots

    editor = snapshots.editor_of(context.link)
    keys = deny_list_for(_DECIDES[rule.list][0]) or (rule.list,)
    act = partial(asyncio.to_thread, editor.remove, rule.scope, keys, rule.text)
    words = f"{rule.text} from {rule.list} ({rule.scope})"
    await context.change(
        f"Removed {words}.", f"removing {words}", partial(snapshots.recorded, editor, rule.scope, act)
    )


async def offer_to_save(context: Context) -> None:
    """Turn the session's grants into saved rules."""
    if not (merged := (await context.link.ask(MergeGrants())).rules):
        context.toast("This session has no grants to save.")
        return
    wide = [Offer(it.action, it.rule, it.escalated) for it in merged]
    exact = [Offer(it.action, rule, it.escalated) for it in merged for rule in it.replaces]
    merging = f"{counted(len(exact), 'grant')} as {counted(len(wide), 'rule')}:"
    rows = [Row(dim(merging))] if len(wide) < len(exact) else []
    for offer, rule in zip(wide, merged, strict=True):
        rows.append(bullet("+", safe(offer.words, "bold"), "$success"))
        if rule.replaces != [rule.rule]:
            rows.append(bullet(" ", dim("in place of " + ", ".join(rule.replaces))))
    choices = [Choice("", "Not now", key="n"), *grants.scope_choices(context)[1:]]
    if len(wide) < len(exact):
        choices.append(Choice("exact", "Unmerged", "for this project", "u", "$success"))
    dialog = ChoiceDialog(context, "Save the session's grants", rows, choices, must_read=True)
    if picked := await context.ask(dialog):
        saved, scope = (exact, Scope.PROJECT) if picked == "exact" else (wide, Scope(picked))
        await grants.save(context, saved, exact, scope)
