"""Rules as people type them, for every action: proposing one, and judging one that was edited."""

import os
from collections.abc import Sequence

from ...errors import UsageError
from ...host.links import followed
from ...host.requests import is_repository, path_request
from ...policy import commands, credentials, network, network_hosts, pushes, tools
from ...policy.decide import decide
from ...policy.model import Policy
from ...policy.path_proposals import holds_programs, path_covers, path_warning, propose_path
from ...policy.patterns import PathRule, within
from ...policy.types import SESSION, Action, Decision, Ground, Proposal, Request
from ...protocol.replies import Explanation, RulePreview

PATH_ACTIONS = (Action.READ, Action.WRITE)
_GRANTABLE = (Ground.DEFAULT, Ground.SECRET, Ground.PROTECTED)


def propose(policy: Policy, request: Request, suggested: Sequence[str] | None = None) -> Proposal:
    match request.action:
        case Action.CONNECT:
            return network.propose_connect(policy, request)
        case Action.TOOL:
            return tools.propose_tool(policy, request)
        case Action.COMMAND:
            return commands.propose_command(policy, request, suggested)
        case Action.CREDENTIAL:
            return credentials.propose_credential(request)
        case Action.PUSH:
            return pushes.propose_push(request)
        case _:
            return propose_path(policy, request, is_repository)


def preview(policy: Policy, rule: str, request: Request) -> RulePreview:
    try:
        covers, warning = _judge(policy, rule, request)
    except UsageError as error:
        return RulePreview(covers=False, message=error.message)
    if covers:
        return RulePreview(covers=True, message=warning)
    guarded = decide(policy, request).ground in (Ground.SECRET, Ground.PROTECTED)
    exact = guarded and request.action in PATH_ACTIONS
    return RulePreview(
        covers=False, message="The rule must name it." if exact else "This does not cover the request."
    )


def _judge(policy: Policy, rule: str, request: Request) -> tuple[bool, str | None]:
    match request.action:
        case Action.CONNECT:
            if not network_hosts.is_socket_path(request.target):
                network_hosts.parse_host_entry(rule)
            return network.connect_covers(policy, rule, request), network.connect_warning(rule)
        case Action.TOOL:
            return tools.tool_covers(policy, rule, request), tools.tool_warning(rule)
        case Action.COMMAND:
            return commands.command_covers(policy, rule, request), commands.command_warning(rule)
        case Action.CREDENTIAL:
            return credentials.credential_covers(rule, request.target), credentials.credential_warning(rule)
        case Action.PUSH:
            return pushes.push_covers(policy, rule, request), pushes.push_warning(rule)
        case _:
            writable = [entry.anchor for entry in policy.files.allow_write]
            spellings, warnings = followed([_path_rule(policy, rule)], writable)
            covers = any(path_covers(policy, spelled, request) for spelled in spellings)
            if warnings and not covers:
                raise UsageError(warnings[0])
            return covers, path_warning(policy, spellings[-1])


def is_file_or_host(request: Request) -> bool:
    is_host = request.action is Action.CONNECT and not network_hosts.is_socket_path(request.target)
    return is_host or request.action in PATH_ACTIONS


def is_modest(policy: Policy, action: Action, rule: str) -> bool:
    """Whether a rule may be offered in place of several narrower ones."""
    if action is Action.CONNECT:
        return not network_hosts.is_socket_path(rule) and not network.connect_warning(rule)
    if action not in PATH_ACTIONS:
        return False
    try:
        parsed = _path_rule(policy, rule)
    except UsageError:
        return False
    # A folder that holds the project holds its neighbours too.
    holds_project = within(policy.project, parsed.anchor)
    return not (
        holds_project or path_warning(policy, parsed) or holds_programs(policy, parsed.anchor, action)
    )


def typed_request(policy: Policy, action: Action, target: str, escalated: bool = False) -> Request:
    """A request for a target as a person types it. A relative path starts at the project."""
    if not target.strip():
        raise UsageError(f"Name what to {action.value}." if action in PATH_ACTIONS else "Name what to check.")
    if action is Action.CONNECT:
        return network_hosts.connect_request(target)
    if action is Action.CREDENTIAL:
        return Request(action, credentials.normal_credential_rule(target))
    if action is Action.PUSH:
        return Request(action, pushes.push_target(*pushes.parse_push(target)))
    if action not in PATH_ACTIONS:
        return Request(action, target, escalated=escalated)
    if target == "~" or target.startswith("~/"):
        target = policy.home + target[1:]
    return path_request(action, os.path.join(policy.project, target))


def grantable(policy: Policy, request: Request, decision: Decision) -> str | None:
    """The proposed rule, if the request needs one and that one would allow it."""
    if decision.allowed or decision.ground not in _GRANTABLE:
        return None
    rule = propose(policy, request).rule
    return rule if rule and preview(policy, rule, request).covers else None


def explain(policy: Policy, action: Action, target: str, escalated: bool = False) -> Explanation:
    request = typed_request(policy, action, target, escalated)
    decision = decide(policy, request)
    return Explanation(
        decision=decision.outcome,
        rule=decision.rule,
        source=decision.source,
        reason=decision.reason,
        target=request.target,
        proposal=grantable(policy, request, decision),
    )


def _path_rule(policy: Policy, text: str) -> PathRule:
    return PathRule.parse(text, SESSION, base=policy.project, home=policy.home)
