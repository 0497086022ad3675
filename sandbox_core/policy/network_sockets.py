"""Deciding on the host's unix sockets. One that no setting opens asks, like a host."""

import posixpath
import re
from dataclasses import replace
from functools import lru_cache

from .model import Policy
from .network_services import SSH_AGENT, Service, Use, service_at, service_called_by
from .paths import decide_read
from .patterns import PathRule, as_entry
from .rule_set import RuleSet
from .scratch import is_scratch
from .types import BUILT_IN, Action, Decision, Ground, NetworkMode, Outcome, Proposal, Quiet, Request

# A session under another runtime folder, and another session's temp folder, with its SSH agent.
_OTHER_SESSIONS = re.compile(r"/sandgate(-[0-9]+)?/[0-9a-f]{16}/socket$|/sandgate-tmp-[0-9]+/[0-9a-f]{16}/")
_MANY_SOCKETS = re.compile(r"|~|\$\{?HOME\}?|(/var)?/(run|tmp)|(/var)?/run/user(/[0-9]+)?")


def _parse(policy: Policy, text: str, source: str) -> PathRule:
    return PathRule.parse(text, source, base=policy.project, home=policy.home)


@lru_cache(maxsize=16)
def _allowed(policy: Policy) -> RuleSet:
    return RuleSet(_parse(policy, entry.text, entry.source) for entry in policy.network.unix_sockets)


def _spellings(request: Request) -> list[str]:
    return [posixpath.normpath(path) for path in (request.target, request.written) if path]


def decide_socket(policy: Policy, request: Request) -> Decision:
    path, *_ = spellings = _spellings(request)
    own_temp = is_scratch(policy.private_temp, path)
    if any(map(policy.files.host.sealed.match, spellings)) or (_OTHER_SESSIONS.search(path) and not own_temp):
        reason = f"{path} belongs to Sandgate, and no command may connect to it."
        return Decision(Outcome.DENY, None, BUILT_IN, reason, Ground.OWN)
    if own_temp:
        return Decision(
            Outcome.ALLOW, None, BUILT_IN, f"{path} is in the private temp folder.", Ground.RUNTIME
        )
    if path.startswith("/") and (rule := _allowed(policy).match(path)):
        reason = f"The socket {path} is allowed by {rule.text} in allowUnixSockets."
        return Decision(Outcome.ALLOW, rule.text, rule.source, reason, Ground.ALLOWED)
    source = policy.source_of("network.allowAllUnixSockets")
    if policy.network.all_unix_sockets:
        reason = f"The socket {path} is allowed, because allowAllUnixSockets is set."
        return Decision(Outcome.ALLOW, None, source, reason, Ground.ALLOWED)
    return _hidden(policy, request) or _unlisted(policy, request, path)


def _hidden(policy: Policy, request: Request) -> Decision | None:
    """What may not even be seen is not asked about."""
    path = request.target
    reading = decide_read(policy, Request(Action.READ, path, request.written, by_shell=False))
    if reading.ground is not Ground.DENIED:
        return None
    return replace(reading, reason=f"The socket {path} is hidden. {reading.reason}")


def _unlisted(policy: Policy, request: Request, path: str) -> Decision:
    service = service_at(request.target, request.written)
    outcome, source = Outcome.DENY, policy.source_of("network.allowAllUnixSockets")
    reason = f"The socket {path} is not in allowUnixSockets"
    if not path.startswith("/"):
        reason += ", which cannot name an abstract one."
    elif policy.backend.kind.in_container:
        reason = f"The socket {path} is the host's, and a container cannot reach it."
        return Decision(Outcome.DENY, None, BUILT_IN, reason, Ground.DENIED)
    elif policy.network.mode is NetworkMode.OFF:
        reason, source = f"{reason}, and network.mode is off.", policy.source_of("network.mode")
    else:
        outcome, reason = Outcome.ASK, f"{reason}."
    quiet = None
    if service is SSH_AGENT:
        reason += " To use the SSH agent wherever it listens, set network.forwardSshAgent."
    elif service and service.use is not Use.DELIBERATE and request.by_shell:
        quiet = Quiet.REFUSED
        reason += " Programs try it in passing, so commands are refused without a prompt."
    return Decision(outcome, None, source, reason, Ground.DEFAULT, quiet)


def socket_request(path: str, written: str | None, program: str | None) -> Request:
    """A program that exists to talk to a desktop service is asked about, as a file tool would be."""
    service = service_at(path, written)
    return Request(Action.CONNECT, path, written, by_shell=service is None or program not in service.clients)


def socket_danger(target: str, program: str | None) -> str | None:
    """What must be in view when the user is asked about a connection."""
    if not target.startswith("/"):
        return None
    return _danger(service_at(target)) or _danger(service_called_by(program))


def _danger(service: Service | None) -> str | None:
    if service is None or service.danger is None:
        return None
    return f"This looks like the socket of {service.name}. If a command may use it, {service.danger}"


def propose_socket(policy: Policy, request: Request) -> Proposal:
    if not request.target.startswith("/") or decide_socket(policy, request).ground is Ground.OWN:
        return Proposal("", ())
    rule = as_entry(request.target, project=policy.project, home=policy.home)
    return Proposal(rule, (rule,))


def socket_covers(policy: Policy, rule: str, request: Request) -> bool:
    grantable = bool(propose_socket(policy, request).rule)
    return grantable and _parse(policy, rule, BUILT_IN).covers(request.target)


def socket_warning(rule: str) -> str | None:
    folder = rule.rstrip("/*")
    if _MANY_SOCKETS.fullmatch(folder):
        return "This opens many sockets, and some of them can run programs outside the sandbox."
    service = service_at(folder, f"{folder}/socket")
    if service is None or service.danger is None:
        return None
    return f"With this, a command reaches {service.name}: {service.danger}"
