"""Answers for a project that has no session, from its files alone."""

import contextlib
from collections.abc import Sequence

from ..backends import select
from ..config.flags import parse_flags
from ..config.store import ConfigStore
from ..errors import ConfigError, SandgateError
from ..limits.limiter import Limiter
from ..locations import Locations
from ..policy.model import Policy
from ..protocol.replies import BackendInfo, Explanation, Status
from ..protocol.requests import Explain
from .approval.rules import explain
from .status import broken_status, declared_backend, describe_limits, policy_status


def load(locations: Locations, flags: Sequence[str] = ()) -> Policy:
    return ConfigStore(locations).policy(parse_flags(flags, locations.ceiling))


def check(locations: Locations, flags: Sequence[str], asked: Explain) -> Explanation:
    return explain(load(locations, flags), asked.action, asked.target, asked.escalated)


def status(locations: Locations, flags: Sequence[str] = ()) -> Status:
    options = parse_flags(flags, locations.ceiling)
    store = ConfigStore(locations)
    try:
        policy = store.policy(options)
    except ConfigError as error:
        return broken_status(locations, store, error)
    found = policy_status(locations, store, policy)
    found.backend = _probed_backend(locations, policy, found.warnings)
    with contextlib.closing(Limiter(locations.environ)) as limiter:
        describe_limits(found.backend, policy, limiter)
    return found


def _probed_backend(locations: Locations, policy: Policy, warnings: list[str]) -> BackendInfo:
    """The backend that a session would choose, and what it would lack."""
    info = declared_backend(policy)
    problems: list[str] = []
    try:
        for candidate in select.candidates(policy.backend):
            failed = [check for check in select.probe(locations, candidate) if not check.passed]
            fatal = [f"{check.detail} {check.fix}".strip() for check in failed if check.required]
            if not fatal and (objections := select.objections(candidate.kind, policy)):
                problems = ["\n".join((objections[0].detail, *problems))]
                break
            if not fatal:
                info.name = candidate.kind.name
                info.weaknesses = [f"{check.name}: {check.detail}" for check in failed]
                warnings += [
                    f"Using {candidate.kind.name}, which is weaker. {problem}" for problem in problems
                ]
                return info
            problems.append(fatal[0])
    except SandgateError as error:
        problems.append(error.message)
    info.problem = problems[0]
    return info
