"""One prompt for a toolchain: its caches and its registry, whichever it touches first."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ...errors import UsageError
from ...host.requests import path_request
from ...host.tool_runs import ToolRun, named_tools, running_tools
from ...host.toolchain_setup import Setup
from ...policy.decide import decide
from ...policy.model import Policy
from ...policy.network import connect_covers, connect_warning
from ...policy.network_hosts import connect_request, is_socket_path
from ...policy.path_proposals import holds_programs, path_warning
from ...policy.patterns import PathRule, as_entry, parents, within
from ...policy.types import SESSION, Action, Decision, Grant, Ground, NetworkMode, Outcome, Request
from . import rules
from .gatekeeper import HeldRequest


@dataclass(frozen=True)
class Offer:
    toolchain: str
    # The one that covers the request.
    own: Grant
    # All that the answer opens, `own` included.
    grants: tuple[Grant, ...]
    # Set if nothing names the registry: gives the offer with the host that the tool goes to. It waits.
    completed: Callable[[], "Offer"] | None = None


def offer_for(held: HeldRequest) -> Offer | None:
    gatekeeper, request = held.gatekeeper, held.request
    if not request.by_shell or gatekeeper.env is None or not _is_plain_question(held.decision):
        return None
    if request.action is Action.CONNECT and (request.address or is_socket_path(request.target)):
        return None
    runs = None if held.rerun else running_tools(gatekeeper.command_id, held.program)
    if runs is None:
        runs = named_tools(gatekeeper.command, gatekeeper.env, gatekeeper.cwd)
    for run in runs:
        setup = Setup(run.toolchain, gatekeeper.policy.home, gatekeeper.env)
        if run.toolchain.name not in gatekeeper.taken_apart and (offer := _offer(held, run, setup)):
            return offer
    return None


def _offer(held: HeldRequest, run: ToolRun, setup: Setup) -> Offer | None:
    policy, request = held.gatekeeper.policy, held.request
    caches = dict(_closed_caches(policy, setup))
    registry = _registry(policy, run, setup)
    if request.action is Action.CONNECT:
        own = Grant(Action.CONNECT, rules.propose(policy, request).rule)
        is_registry = connect_covers(policy, own.rule, registry) if registry else caches and run.installs
        # Any other is a further host.
        if not is_registry or connect_warning(own.rule):
            return None
        host: Grant | None = own
    else:
        covering = (grant for grant, rule in caches.items() if _leads_to(request, grant, rule))
        if (found := next(covering, None)) is None or (request.action is Action.READ and not run.installs):
            return None
        own, host = found, _host_grant(policy, registry)
    grants = (*caches, *([host] if host else []))
    name, rehearse = run.toolchain.name, held.gatekeeper.rehearse
    unknown = not registry and not host and run.installs and policy.network.mode is NetworkMode.ASK
    if not (unknown and rehearse and run.toolchain.look_up):
        return Offer(name, own, grants)

    def completed() -> Offer:
        found = _host_grant(policy, rehearse(policy, run))
        return Offer(name, own, (*grants, found) if found else grants)

    return Offer(name, own, grants, completed)


def _closed_caches(policy: Policy, setup: Setup) -> Iterator[tuple[Grant, PathRule]]:
    wanted = [(Action.WRITE, cache) for cache in setup.caches()]
    for action, cache in wanted + [(Action.READ, cache) for cache in setup.borrowed()]:
        path, star = os.path.realpath(cache.removesuffix("*")), "*" * cache.endswith("*")
        entry = as_entry(path, project=policy.project, home=policy.home) + star
        # A variable, or a link that was left in a cache, can lead anywhere.
        reaches = policy.files.host.programs.below(path) if star else holds_programs(policy, path)
        if reaches or path_warning(policy, PathRule.literal(path, SESSION)) or within(policy.project, path):
            continue
        if _is_plain_question(decide(policy, Request(action, path, folder=not star)), quiet_too=True):
            yield Grant(action, entry), PathRule.parse(entry, SESSION, base="/", home=policy.home)


def _leads_to(request: Request, grant: Grant, cache: PathRule) -> bool:
    if grant.action not in (Action.WRITE, request.action):
        return False
    on_the_way = request.new_folder and within(cache.anchor, request.target)
    return on_the_way or cache.matched_length(request.target) is not None


def _registry(policy: Policy, run: ToolRun, setup: Setup) -> Request | None:
    def may_read(path: str) -> bool:
        return decide(policy, path_request(Action.READ, path)).allowed

    folders = [folder for folder in (run.cwd, *parents(run.cwd)) if not within(policy.home, folder)]
    url = setup.registry(run.words, run.env, folders, may_read)
    try:
        return connect_request(url) if url else None
    except UsageError:
        return None


def _host_grant(policy: Policy, registry: Request | None) -> Grant | None:
    if registry is None or not _is_plain_question(decide(policy, registry)):
        return None
    rule = rules.propose(policy, registry).rule
    # A host that deserves a warning gets a prompt of its own.
    return Grant(Action.CONNECT, rule) if rule and not connect_warning(rule) else None


def _is_plain_question(decision: Decision, quiet_too: bool = False) -> bool:
    asks = decision.outcome is Outcome.ASK and decision.ground is Ground.DEFAULT
    return asks and (quiet_too or decision.quiet is None)
