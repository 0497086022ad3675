"""Prompts that timed out. Each stays on offer until the user grants or dismisses it."""

from sandbox_core.policy.types import Scope
from sandbox_core.protocol.replies import Prompt
from sandbox_core.protocol.requests import GrantRule
from sandbox_core.wording import prompts

from .. import grants
from ..kit.dialog import confirm
from ..kit.sheet import GAP, Row, quoted
from ..kit.text import LONG_RULE, safe
from ..state.channel import Channel
from ..state.context import Context, Missed
from . import text
from .answers import offers_of

MAX_MISSED = 100


def add(context: Context, channel: Channel, prompt: Prompt) -> None:
    """The oldest is the one on offer, so that a new one never takes its place under the user's finger."""
    known = {(it.channel, *offers_of(it.prompt, it.prompt.rule)) for it in context.missed}
    if (channel, *offers_of(prompt, prompt.rule)) not in known and len(context.missed) < MAX_MISSED:
        context.missed.append(Missed(channel, prompt))


def dismiss(context: Context, missed: Missed) -> None:
    context.missed[:] = [other for other in context.missed if other is not missed]
    context.prompts_changed.publish(None)


def needs_reading(prompt: Prompt) -> bool:
    """Too much to grant on one key, or too long for a banner."""
    return bool(prompts.is_grave(prompt) or prompt.opens or safe(prompt.rule).cell_length > LONG_RULE)


async def grant(context: Context, banner_in_view: bool) -> None:
    if not context.missed or not (missed := context.missed[0]).prompt.rule:
        return
    prompt = missed.prompt
    offers = offers_of(prompt, prompt.rule)
    if needs_reading(prompt) or not banner_in_view:
        rows = [*(quoted(safe(offer.words, "bold")) for offer in offers), GAP, Row(safe(prompt.reason))]
        rows += text.cautions(prompt)
        title = prompts.title(prompt)
        if not await confirm(context, title, rows, "Not now", "Grant it for the session", must_read=True):
            return
    dismiss(context, missed)
    words = f"{grants.listed(offers)} (session)"
    make = grants.maker(missed.channel, GrantRule, offers, Scope.SESSION)
    await context.change(f"Granted {words}. The agent can try again.", f"the grant of {words}", make)
