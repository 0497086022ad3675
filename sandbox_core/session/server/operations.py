"""The handler of each operation in docs/protocol.md. An agent's bridge adds a table of its own."""

import json
from functools import partial

from ...errors import RefusedError, UsageError
from ...policy.tools import tool_connections
from ...policy.types import Action, Request
from ...protocol import requests
from ..approval import rules
from ..approval.gatekeeper import HeldRequest, Refusal
from ..commands.footer import describe
from ..commands.runner import run_command
from ..status import session_status
from .call import Call, Operation, Result


def _status(call: Call, _: requests.Nothing) -> Result:
    # A status is costly, so a client gets one at a time, and only as fast as it reads them.
    with call.peer.status_turn:
        call.peer.connection.wait_for_room(call.cancelled)
        return None if call.cancelled.is_set() else session_status(call.session, call.peer)


def _live(call: Call, _: requests.Nothing) -> Result:
    return call.session.live()


def _check(call: Call, asked: requests.Check) -> Result:
    return rules.explain(call.policy, asked.action, asked.target, asked.escalated)


def _signal(call: Call, asked: requests.Signal) -> None:
    if target := call.open_calls.get(asked.request):
        target.signal(asked.number)


def _cancel(call: Call, asked: requests.OnRequest) -> None:
    if (target := call.open_calls.get(asked.request)) and target is not call:
        target.cancel()


def _stop_command(call: Call, asked: requests.OnCommand) -> None:
    for job in call.session.jobs:
        if job.gatekeeper.command_id == asked.command:
            job.abort()


def _tool(call: Call, asked: requests.Tool) -> None:
    capabilities = None if asked.capabilities is None else frozenset(asked.capabilities)
    request = Request(Action.TOOL, asked.name, by_shell=False, capabilities=capabilities)
    arguments = json.dumps(asked.arguments, indent=2, ensure_ascii=False)
    with call.gatekeeper(asked.name) as gatekeeper:
        for step in (request, *tool_connections(gatekeeper.policy, request, asked.arguments)):
            decision = gatekeeper.ask(step, detail=arguments).result()
            if not decision.allowed:
                refusal = next(iter(gatekeeper.refusals), Refusal(step, decision, "rule"))
                raise RefusedError(describe(gatekeeper.policy, refusal))


def _answer(call: Call, asked: requests.GiveAnswer) -> None:
    grant = partial(call.session.grant, call.peer)
    call.session.approvals.answer(call.peer, asked.prompt, asked.answer, asked.rule, grant)


def _preview(call: Call, asked: requests.Preview) -> Result:
    return call.session.approvals.preview(call.peer, asked.prompt, asked.rule)


def _pause(call: Call, asked: requests.Pause) -> None:
    call.session.queue.pause(asked.prompt, call.peer, asked.paused)


def _refuse_command(call: Call, asked: requests.OnCommand) -> None:
    waiting = [held for _, held in call.session.queue.waiters() if isinstance(held, HeldRequest)]
    for gatekeeper in {
        *(held.gatekeeper for held in waiting),
        *(job.gatekeeper for job in call.session.jobs),
    }:
        if gatekeeper.command_id == asked.command:
            gatekeeper.refusing = "user"
            for held in gatekeeper.waiting:
                held.refuse("user")


def _grant(call: Call, asked: requests.ChangeRule) -> Result:
    call.session.grant(call.peer, asked.grant, asked.scope)
    return {"message": f"Allowed {asked.action} {asked.rule} {_extent(asked)}."}


def _revoke(call: Call, asked: requests.ChangeRule) -> Result:
    call.session.revoke(call.peer, asked.grant, asked.scope)
    return {"message": f"Revoked {asked.action} {asked.rule} {_extent(asked)}."}


def _extent(asked: requests.ChangeRule) -> str:
    return {"session": "for this session", "project": "for this project", "global": "for all projects"}[
        asked.scope
    ]


def _switch(call: Call, asked: requests.Switch) -> Result:
    changes = asked.model_dump(exclude_none=True)
    if not changes:
        raise UsageError("switch: give `enabled`, `level` or `sandbox`.")
    call.session.switch(call.peer, changes)
    return session_status(call.session, call.peer)


def _reload(call: Call, _: requests.Nothing) -> Result:
    changes = call.session.refresh(force=True)
    if problem := call.session.policies.store.problem:
        raise problem
    return {"changes": changes}


def _trust(call: Call, asked: requests.Trust) -> None:
    call.session.trust(call.peer, asked.digest)


def _backend(call: Call, asked: requests.BackendAction) -> Result:
    backend = call.session.backends.get(call.policy.backend).backend
    return {"message": backend.perform(asked.action, call.progress)}


def _reviewed(call: Call, asked: requests.Reviewed) -> None:
    call.session.approvals.agent_replied(call.peer, asked.review, asked.text, asked.error)


def _can_prompt(call: Call, asked: requests.Flag) -> None:
    call.peer.can_prompt = asked.value
    call.session.queue.reroute()


def _goodbye(call: Call, _: requests.Nothing) -> None:
    call.peer.said_goodbye = True


def _stop(call: Call, _: requests.Nothing) -> None:
    call.session.stopping.set()


OPERATIONS = {
    "status": Operation(requests.Nothing, _status),
    "live": Operation(requests.Nothing, _live),
    "check": Operation(requests.Check, _check),
    "run": Operation(requests.Run, run_command),
    "signal": Operation(requests.Signal, _signal, in_order=True),
    "cancel": Operation(requests.OnRequest, _cancel, in_order=True),
    "stop_command": Operation(requests.OnCommand, _stop_command),
    "tool": Operation(requests.Tool, _tool),
    "answer": Operation(requests.GiveAnswer, _answer, in_order=True),
    "preview": Operation(requests.Preview, _preview),
    "pause": Operation(requests.Pause, _pause, in_order=True),
    "refuse_command": Operation(requests.OnCommand, _refuse_command, in_order=True),
    "grant": Operation(requests.ChangeRule, _grant, in_order=True),
    "revoke": Operation(requests.ChangeRule, _revoke, in_order=True),
    "switch": Operation(requests.Switch, _switch),
    "reload": Operation(requests.Nothing, _reload),
    "trust": Operation(requests.Trust, _trust),
    "backend": Operation(requests.BackendAction, _backend),
    "reviewed": Operation(requests.Reviewed, _reviewed, in_order=True),
    "can_prompt": Operation(requests.Flag, _can_prompt, in_order=True),
    "goodbye": Operation(requests.Nothing, _goodbye, in_order=True),
    "stop": Operation(requests.Nothing, _stop, in_order=True),
}
