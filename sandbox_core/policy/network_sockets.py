"""Deciding on the host's unix sockets. They are closed unless a setting opens them, and never ask."""

import posixpath
from functools import lru_cache

from .model import Policy
from .patterns import PathRule, as_entry, within
from .rule_set import RuleSet
from .scratch import is_scratch
from .types import BUILT_IN, Decision, Ground, Outcome, Proposal, Quiet, Request

# The C library tries these on its way to the files in /etc, and carries on without them.
_PROBED = ("/run/nscd", "/var/run/nscd", "/run/systemd/userdb", "/run/systemd/resolve", "/var/lib/sss")
_LOGS = ("/dev/log", "/run/systemd/journal")
_RUN_PROGRAMS = ("docker", "podman", "containerd", "tmux", "bus", "systemd", "x11", "wayland")


def _parse(policy: Policy, text: str, source: str) -> PathRule:
    return PathRule.parse(text, source, base=policy.project, home=policy.home)


@lru_cache(maxsize=16)
def _allowed(policy: Policy) -> RuleSet:
    return RuleSet(_parse(policy, entry.text, entry.source) for entry in policy.network.unix_sockets)


def _spellings(request: Request) -> list[str]:
    return [posixpath.normpath(path) for path in (request.target, request.written) if path]


def decide_socket(policy: Policy, request: Request) -> Decision:
    path, *_ = spellings = _spellings(request)
    if any(policy.files.host.sealed.match(spelling) for spelling in spellings):
        reason = f"{path} belongs to Sandgate, and no command may connect to it."
        return Decision(Outcome.DENY, None, BUILT_IN, reason, Ground.OWN)
    if is_scratch(policy.private_temp, path):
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
    quiet = Quiet.REFUSED if any(within(path, folder) for folder in (*_PROBED, *_LOGS)) else None
    reason = f"The socket {path} is not in allowUnixSockets."
    if "ssh" in path.lower():
        reason += " If it is an SSH agent's, the setting for that is network.forwardSshAgent."
    return Decision(Outcome.DENY, None, source, reason, Ground.DEFAULT, quiet)


def propose_socket(policy: Policy, request: Request) -> Proposal:
    if not request.target.startswith("/") or decide_socket(policy, request).ground is Ground.OWN:
        return Proposal("", ())
    rule = as_entry(request.target, project=policy.project, home=policy.home)
    return Proposal(rule, (rule,))


def socket_covers(policy: Policy, rule: str, request: Request) -> bool:
    grantable = bool(propose_socket(policy, request).rule)
    return grantable and _parse(policy, rule, BUILT_IN).covers(request.target)


def socket_warning(rule: str) -> str | None:
    if any(name in rule.lower() for name in _RUN_PROGRAMS):
        return "The service behind this socket can run programs outside the sandbox."
    if rule.rstrip("/*") in ("", "~", "/run", "/var/run", "/tmp"):
        return "This opens many sockets, and some of them can run programs outside the sandbox."
    return None
