"""Sending an answer, so that undo knows of it."""

import asyncio
from functools import partial

from sandbox_core.policy.types import Answer, Scope
from sandbox_core.protocol.replies import Prompt
from sandbox_core.protocol.requests import GiveAnswer, GrantRule, RefuseCommand, RevokeRule

from .. import grants
from ..grants import Offer
from ..state.channel import project_name
from ..state.context import Context
from .queue import OpenPrompt


def offers_of(prompt: Prompt, rule: str) -> list[Offer]:
    if prompt.opens and rule == prompt.rule:
        return [Offer(opened.action, opened.rule) for opened in prompt.opens]
    return [Offer(prompt.action, rule, prompt.escalated)]


def _place(context: Context, waiting: OpenPrompt) -> str:
    project = waiting.channel.locations.project
    return "" if project == context.locations.project else f" in {project_name(project)}"


async def give(context: Context, waiting: OpenPrompt, request: GiveAnswer | RefuseCommand) -> None:
    channel, prompt = waiting.channel, waiting.prompt
    answer = partial(channel.ask, request)
    # It may offer to undo an earlier answer.
    context.dismiss_notice()
    if isinstance(request, RefuseCommand) or request.answer is Answer.ABORT:
        await context.history.make_final("a refusal", answer())
    elif request.answer is Answer.ONCE:
        await context.history.make_final("allowing once", answer())
    elif request.answer is Answer.NEVER:
        await _deny(context, waiting, request)
    else:
        scope, offers = Scope(request.answer), offers_of(prompt, request.rule or prompt.rule)
        revoke = partial(grants.send, channel, RevokeRule, offers, scope)
        words = f"{grants.listed(offers)} ({scope}){_place(context, waiting)}"
        await context.change(
            f"Granted {words}.",
            f"the grant of {words}",
            partial(grants.revertible, channel, scope, answer, revoke, prompt.global_file),
            grants.maker(channel, GrantRule, offers, scope, prompt.global_file),
        )


async def _deny(context: Context, waiting: OpenPrompt, request: GiveAnswer) -> None:
    from ..state.snapshots import editor_for

    channel, prompt, scope = waiting.channel, waiting.prompt, Scope(request.scope)
    rule, editor = request.rule or prompt.deny_rule, editor_for(channel.locations, prompt.global_file)
    make, again = (
        partial(grants.revertible, channel, scope, act, None, prompt.global_file)
        for act in (
            partial(channel.ask, request),
            partial(asyncio.to_thread, editor.deny, prompt.action, rule, scope),
        )
    )
    words = f"the rule never to {prompt.action} {rule} ({scope}){_place(context, waiting)}"
    await context.change(f"Saved {words}.", words, make, again)
