"""The handler of each operation in docs/protocol.md. An agent's bridge adds a table of its own."""

import json
from dataclasses import replace

from ...errors import RefusedError, UsageError
from ...policy.tools import tool_connections
from ...policy.types import Action, Outcome, Request
from ...protocol import requests
from ...protocol.replies import (
    ConfigChanges,
    Explanation,
    Live,
    MergedGrants,
    Report,
    RulePreview,
    RunResult,
    Status,
    Verdict,
)
from ...wording import servers
from ...wording.decisions import EXTENTS
from ..approval import rules
from ..approval.gatekeeper import HeldRequest
from ..approval.merging import merged
from ..commands.news import untold_loss
from ..status import session_status
from .call import Call, Operations

OPERATIONS = Operations()


@OPERATIONS.handler()
def _status(call: Call, _: requests.GetStatus) -> Status:
    # A status is costly, so a client gets one at a time, and only as fast as it reads them.
    with call.peer.status_turn:
        call.peer.connection.wait_for_room(call.cancelled)
        if call.cancelled.is_set():
            raise RefusedError("The request was cancelled.")
        return session_status(call.session, call.peer)


@OPERATIONS.handler()
def _live(call: Call, _: requests.GetLive) -> Live:
    return call.session.live()


@OPERATIONS.handler()
def _check(call: Call, asked: requests.Explain) -> Explanation:
    return rules.explain(call.policy, asked.action, asked.target, asked.escalated)


@OPERATIONS.handler()
def _ask(call: Call, asked: requests.Ask) -> Verdict:
    with call.gatekeeper(asked.label or f"{asked.action} {asked.target}") as gatekeeper:
        # The client acts by itself, so what only spares a shell command a prompt does not apply.
        request = replace(rules.typed_request(gatekeeper.policy, asked.action, asked.target), by_shell=False)
        decision = gatekeeper.ask(request, detail=asked.detail).result()
        return Verdict(
            decision=Outcome.ALLOW if decision.allowed else Outcome.DENY,
            rule=decision.rule,
            source=decision.source,
            reason=decision.reason if decision.allowed else gatekeeper.refused(request, decision).message,
            ground=decision.ground,
            target=request.target,
        )


@OPERATIONS.handler()
def _run(call: Call, asked: requests.Run) -> RunResult:
    return call.session.commands.run(call, asked)


@OPERATIONS.handler(in_order=True)
def _signal(call: Call, asked: requests.SendSignal) -> None:
    if target := call.open_calls.get(asked.request):
        target.signal(asked.number)


@OPERATIONS.handler(in_order=True)
def _cancel(call: Call, asked: requests.Cancel) -> None:
    if (target := call.open_calls.get(asked.request)) and target is not call:
        target.cancel()


@OPERATIONS.handler()
def _stop_command(call: Call, asked: requests.StopCommand) -> None:
    for job in call.session.jobs:
        if job.gatekeeper.command_id == asked.command:
            job.abort()


@OPERATIONS.handler()
def _tool(call: Call, asked: requests.ApproveTool) -> None:
    capabilities = None if asked.capabilities is None else frozenset(asked.capabilities)
    request = Request(Action.TOOL, asked.name, by_shell=False, capabilities=capabilities)
    arguments = json.dumps(asked.arguments, indent=2, ensure_ascii=False)
    with call.gatekeeper(asked.name) as gatekeeper:
        for step in (request, *tool_connections(gatekeeper.policy, request, asked.arguments)):
            decision = gatekeeper.ask(step, detail=arguments).result()
            if not decision.allowed:
                raise gatekeeper.refused(step, decision)


@OPERATIONS.handler(in_order=True)
def _answer(call: Call, asked: requests.GiveAnswer) -> None:
    call.session.approvals.answer(call.peer, asked, call.session)


@OPERATIONS.handler()
def _preview(call: Call, asked: requests.PreviewRule) -> RulePreview:
    return call.session.approvals.preview(call.peer, asked.prompt, asked.rule)


@OPERATIONS.handler(in_order=True)
def _pause(call: Call, asked: requests.PausePrompt) -> None:
    call.session.queue.pause(asked.prompt, call.peer, asked.paused)


@OPERATIONS.handler(in_order=True)
def _refuse_command(call: Call, asked: requests.RefuseCommand) -> None:
    waiting = [held for _, held in call.session.queue.waiters() if isinstance(held, HeldRequest)]
    for gatekeeper in {
        *(held.gatekeeper for held in waiting),
        *(job.gatekeeper for job in call.session.jobs),
    }:
        if gatekeeper.command_id == asked.command:
            gatekeeper.refusing = "user"
            for held in gatekeeper.waiting:
                held.refuse("user")


def _logged(call: Call, message: str) -> Report:
    return Report(message=" ".join([message, *untold_loss(call.peer, call.session.journal)]))


@OPERATIONS.handler(in_order=True)
def _grant(call: Call, asked: requests.GrantRule) -> Report:
    call.session.grant(call.peer, [asked.grant], asked.scope)
    return _logged(call, f"Allowed {asked.action} {asked.rule} {EXTENTS[asked.scope]}.")


@OPERATIONS.handler(in_order=True)
def _revoke(call: Call, asked: requests.RevokeRule) -> Report:
    call.session.revoke(call.peer, asked.grant, asked.scope)
    return _logged(call, f"Revoked {asked.action} {asked.rule} {EXTENTS[asked.scope]}.")


@OPERATIONS.handler(in_order=True)
def _revoke_credential(call: Call, asked: requests.RevokeCredential) -> Report:
    return _logged(call, call.session.revoke_credential(call.peer, asked.credential))


@OPERATIONS.handler()
def _merge_grants(call: Call, _: requests.MergeGrants) -> MergedGrants:
    policies = call.session.policies
    without_grants = policies.store.policy(policies.options_of(policies.subject_of(call.peer)))
    return MergedGrants(rules=merged(without_grants, policies.session_grants))


@OPERATIONS.handler()
def _publish(call: Call, asked: requests.Publish) -> Report:
    call.session.publish(call.peer, asked.port, asked.published)
    return Report(message=(servers.published if asked.published else servers.withdrawn)(asked.port))


@OPERATIONS.handler()
def _switch(call: Call, asked: requests.Switch) -> Status:
    changes = asked.model_dump(exclude_none=True)
    if not changes:
        raise UsageError("switch: give `enabled`, `level` or `sandbox`.")
    call.session.switch(call.peer, changes)
    return session_status(call.session, call.peer)


@OPERATIONS.handler()
def _reload(call: Call, _: requests.Reload) -> ConfigChanges:
    changes = call.session.refresh(force=True)
    if problem := call.session.policies.store.problem:
        raise problem
    return ConfigChanges(changes=changes)


@OPERATIONS.handler()
def _trust(call: Call, asked: requests.Trust) -> None:
    call.session.trust(call.peer, asked.digest)


@OPERATIONS.handler()
def _backend(call: Call, asked: requests.BackendAction) -> Report:
    backend = call.session.backends.get(call.policy.backend).backend
    return Report(message=backend.perform(asked.action, call.progress))


@OPERATIONS.handler(in_order=True)
def _reviewed(call: Call, asked: requests.GiveReview) -> None:
    call.session.approvals.agent_replied(call.peer, asked.review, asked.text, asked.error)


@OPERATIONS.handler(in_order=True)
def _can_prompt(call: Call, asked: requests.SetCanPrompt) -> None:
    call.peer.can_prompt = asked.value
    call.session.queue.reroute()


@OPERATIONS.handler(in_order=True)
def _goodbye(call: Call, _: requests.Goodbye) -> None:
    call.peer.said_goodbye = True


@OPERATIONS.handler(in_order=True)
def _stop(call: Call, _: requests.StopSession) -> None:
    call.session.stopping.set()
