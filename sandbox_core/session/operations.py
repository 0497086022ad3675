"""The handler of each operation in docs/protocol.md. An agent's bridge adds a table of its own."""

import json
from functools import partial

from ..errors import RefusedError, UsageError
from ..policy.tools import tool_connections
from ..policy.types import Action, Request
from . import params, rules
from .call import Call, Operation, Result
from .footer import describe
from .keeper import Held, Refusal
from .runner import run_command
from .status import session_status


def _status(call: Call, _: params.Nothing) -> Result:
    # A status is costly, so a client gets one at a time, and only as fast as it reads them.
    with call.peer.status_turn:
        call.peer.connection.wait_for_room(call.cancelled)
        return None if call.cancelled.is_set() else session_status(call.session, call.peer)


def _live(call: Call, _: params.Nothing) -> Result:
    return call.session.live()


def _check(call: Call, asked: params.Check) -> Result:
    return rules.explain(call.policy, asked.action, asked.target, asked.escalated)


def _signal(call: Call, asked: params.Signal) -> None:
    if target := call.siblings.get(asked.request):
        target.signal(asked.number)


def _cancel(call: Call, asked: params.OnRequest) -> None:
    if (target := call.siblings.get(asked.request)) and target is not call:
        target.cancel()


def _stop_command(call: Call, asked: params.OnCommand) -> None:
    for job in call.session.jobs:
        if job.keeper.command_id == asked.command:
            job.abort()


def _tool(call: Call, asked: params.Tool) -> None:
    capabilities = None if asked.capabilities is None else frozenset(asked.capabilities)
    request = Request(Action.TOOL, asked.name, by_shell=False, capabilities=capabilities)
    arguments = json.dumps(asked.arguments, indent=2, ensure_ascii=False)
    with call.keeper(asked.name) as keeper:
        for step in (request, *tool_connections(keeper.policy, request, asked.arguments)):
            decision = keeper.ask(step, detail=arguments).result()
            if not decision.allowed:
                refusal = next(iter(keeper.refusals), Refusal(step, decision, "rule"))
                raise RefusedError(describe(keeper.policy, refusal))


def _answer(call: Call, asked: params.GiveAnswer) -> None:
    grant = partial(call.session.grant, call.peer)
    call.session.approvals.answer(call.peer, asked.prompt, asked.answer, asked.rule, grant)


def _preview(call: Call, asked: params.Preview) -> Result:
    return call.session.approvals.preview(call.peer, asked.prompt, asked.rule)


def _pause(call: Call, asked: params.Pause) -> None:
    call.session.queue.pause(asked.prompt, call.peer, asked.paused)


def _refuse_command(call: Call, asked: params.OnCommand) -> None:
    waiting = [held for _, held in call.session.queue.waiters() if isinstance(held, Held)]
    for keeper in {*(held.keeper for held in waiting), *(job.keeper for job in call.session.jobs)}:
        if keeper.command_id == asked.command:
            keeper.refusing = "user"
            for held in keeper.waiting:
                held.refuse("user")


def _grant(call: Call, asked: params.ChangeRule) -> Result:
    call.session.grant(call.peer, asked.grant, asked.scope)
    return {"message": f"Allowed {asked.action} {asked.rule} {_extent(asked)}."}


def _revoke(call: Call, asked: params.ChangeRule) -> Result:
    call.session.revoke(call.peer, asked.grant, asked.scope)
    return {"message": f"Revoked {asked.action} {asked.rule} {_extent(asked)}."}


def _extent(asked: params.ChangeRule) -> str:
    return {"session": "for this session", "project": "for this project", "global": "for all projects"}[
        asked.scope
    ]


def _switch(call: Call, asked: params.Switch) -> Result:
    changes = asked.model_dump(exclude_none=True)
    if not changes:
        raise UsageError("switch: give `enabled`, `level` or `sandbox`.")
    call.session.switch(call.peer, changes)
    return session_status(call.session, call.peer)


def _reload(call: Call, _: params.Nothing) -> Result:
    changes = call.session.refresh(force=True)
    if problem := call.session.policies.store.problem:
        raise problem
    return {"changes": changes}


def _trust(call: Call, asked: params.Trust) -> None:
    call.session.trust(call.peer, asked.digest)


def _backend(call: Call, asked: params.BackendAction) -> Result:
    backend = call.session.backends.get(call.policy.backend).backend
    return {"message": backend.perform(asked.action, call.progress)}


def _reviewed(call: Call, asked: params.Reviewed) -> None:
    call.session.approvals.agent_replied(call.peer, asked.review, asked.text, asked.error)


def _can_prompt(call: Call, asked: params.Flag) -> None:
    call.peer.can_prompt = asked.value
    call.session.queue.reroute()


def _goodbye(call: Call, _: params.Nothing) -> None:
    call.peer.said_goodbye = True


def _stop(call: Call, _: params.Nothing) -> None:
    call.session.stopping.set()


OPERATIONS = {
    "status": Operation(params.Nothing, _status),
    "live": Operation(params.Nothing, _live),
    "check": Operation(params.Check, _check),
    "run": Operation(params.Run, run_command),
    "signal": Operation(params.Signal, _signal, in_order=True),
    "cancel": Operation(params.OnRequest, _cancel, in_order=True),
    "stop_command": Operation(params.OnCommand, _stop_command),
    "tool": Operation(params.Tool, _tool),
    "answer": Operation(params.GiveAnswer, _answer, in_order=True),
    "preview": Operation(params.Preview, _preview),
    "pause": Operation(params.Pause, _pause, in_order=True),
    "refuse_command": Operation(params.OnCommand, _refuse_command, in_order=True),
    "grant": Operation(params.ChangeRule, _grant, in_order=True),
    "revoke": Operation(params.ChangeRule, _revoke, in_order=True),
    "switch": Operation(params.Switch, _switch),
    "reload": Operation(params.Nothing, _reload),
    "trust": Operation(params.Trust, _trust),
    "backend": Operation(params.BackendAction, _backend),
    "reviewed": Operation(params.Reviewed, _reviewed, in_order=True),
    "can_prompt": Operation(params.Flag, _can_prompt, in_order=True),
    "goodbye": Operation(params.Nothing, _goodbye, in_order=True),
    "stop": Operation(params.Nothing, _stop, in_order=True),
}
