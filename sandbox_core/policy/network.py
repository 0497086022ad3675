"""Deciding on connections: `deniedDomains`, then `allowedDomains`, then the mode.

A request with an `address` is the second question about one connection: whether the address that
its name resolved to may be dialled.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from ..errors import UsageError
from .model import NetworkRules, Policy
from .network_hosts import (
    LOCALHOST,
    endpoint,
    is_address,
    is_loopback,
    is_private,
    is_socket_path,
    normal_host,
    parse_host_entry,
    patterns_covering,
    split_endpoint,
)
from .network_sockets import decide_socket, propose_socket, socket_covers, socket_warning
from .types import BUILT_IN, Decision, Entry, Ground, NetworkMode, Outcome, Proposal, Request

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList


class _EntryIndex:
    """A look-up costs one probe for each label of the host, however long the list is."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self.by_pattern: dict[str, dict[int | None, Entry]] = {}
        for entry in entries:
            parsed = parse_host_entry(entry.text)
            self.by_pattern.setdefault(parsed.pattern, {}).setdefault(parsed.port, entry)

    def match(self, patterns: list[str], port: int) -> Entry | None:
        for pattern in patterns:
            if (by_port := self.by_pattern.get(pattern)) and (
                entry := by_port.get(port) or by_port.get(None)
            ):
                return entry
        return None


@dataclass(frozen=True)
class _Index:
    allowed: _EntryIndex
    denied: _EntryIndex
    # The ports of the allow entries that cover a loopback address. None stands for every port.
    loopback_ports: frozenset[int | None]


@lru_cache(maxsize=16)
def _index(rules: NetworkRules) -> _Index:
    allowed = _EntryIndex(rules.allowed)
    loopback_ports = frozenset(
        port
        for pattern, by_port in allowed.by_pattern.items()
        if pattern in ("*", LOCALHOST) or (is_loopback(pattern) and is_address(pattern))
        for port in by_port
    )
    return _Index(allowed, _EntryIndex(rules.denied), loopback_ports)


def container_is_offline(policy: Policy) -> bool:
    return policy.backend.kind.in_container and not policy.backend.container.network


def shares_host_network(policy: Policy) -> bool:
    """Whether there is nothing to judge, so that commands can use the host's network with no proxy."""
    rules = policy.network
    needs_proxy = rules.denied or policy.credentials.masks or policy.backend.kind.in_container
    return rules.mode is NetworkMode.OPEN and not needs_proxy


def reaches_loopback(policy: Policy) -> bool:
    """Whether any port of the host's loopback may be allowed without asking."""
    return policy.network.mode is NetworkMode.OPEN or bool(_index(policy.network).loopback_ports)


def allowed_loopback_ports(policy: Policy) -> frozenset[int]:
    """The ports of the host's loopback that an entry names, and that nothing denies."""
    index = _index(policy.network)
    denied_by = patterns_covering(LOCALHOST)
    ports = () if container_is_offline(policy) else index.loopback_ports
    return frozenset(port for port in ports if port and not index.denied.match(denied_by, port))


def decide_connect(policy: Policy, request: Request) -> Decision:
    return _decide_connect(policy, request)


# A download of many files makes the same connection again and again.
@lru_cache(maxsize=64)
def _decide_connect(policy: Policy, request: Request) -> Decision:
    if is_socket_path(request.target):
        return decide_socket(policy, request)
    try:
        host, port = split_endpoint(request.target)
        address = None if request.address is None else normal_host(request.address)
    except UsageError as error:
        return Decision(Outcome.DENY, None, BUILT_IN, error.message, Ground.DENIED)
    if container_is_offline(policy):
        reason = "The container's network is switched off. Turn it on with --sandbox-network."
        return Decision(Outcome.DENY, None, policy.source_of("container.network"), reason, Ground.DENIED)

    by_name = _decide_host(policy, host, port, endpoint(host, port))
    if address is None or address == host or by_name.outcome is Outcome.DENY:
        return by_name
    private = is_private(address)
    kind = "loopback " if is_loopback(address) else "private " if private else ""
    subject = f"{endpoint(host, port)} leads to the {kind}address {address}, which"
    by_address = _decide_host(policy, address, port, subject)
    if by_address.ground is Ground.DENIED or (private and not by_address.allowed):
        return by_address
    return by_name


def _decide_host(policy: Policy, host: str, port: int, subject: str) -> Decision:
    index, patterns = _index(policy.network), patterns_covering(host)
    if entry := index.denied.match(patterns, port):
        reason = f"{subject} is denied by {entry.text} in deniedDomains."
        return Decision(Outcome.DENY, entry.text, entry.source, reason, Ground.DENIED)
    if entry := index.allowed.match(patterns, port):
        reason = f"{subject} is allowed by {entry.text} in allowedDomains."
        return Decision(Outcome.ALLOW, entry.text, entry.source, reason, Ground.ALLOWED)
    match policy.network.mode:
        case NetworkMode.OPEN:
            outcome, reason = Outcome.ALLOW, f"{subject} is allowed, because network.mode is open."
        case NetworkMode.OFF:
            outcome, reason = Outcome.DENY, f"{subject} is not in allowedDomains, and network.mode is off."
        case NetworkMode.ASK:
            outcome, reason = Outcome.ASK, f"{subject} is not in allowedDomains."
    return Decision(outcome, None, policy.source_of("network.mode"), reason, Ground.DEFAULT)


def _what_needs_a_rule(request: Request) -> tuple[str, int]:
    host, port = split_endpoint(request.target)
    if request.address is not None and is_private(address := normal_host(request.address)):
        return address, port
    return host, port


def propose_connect(policy: Policy, request: Request) -> Proposal:
    if is_socket_path(request.target):
        return propose_socket(policy, request)
    try:
        host, port = _what_needs_a_rule(request)
    except UsageError:
        return Proposal("", ())
    exact = endpoint(host, port)
    if is_loopback(host):
        steps = tuple(dict.fromkeys((exact, endpoint(LOCALHOST, port), LOCALHOST)))
        return Proposal(exact if is_address(host) else endpoint(LOCALHOST, port), steps)
    if is_address(host):
        return Proposal(exact if is_private(host) else host, (exact, host))
    domains = []
    for pattern in patterns_covering(host)[1:-1]:
        if _is_public_suffix(pattern[2:]):
            break
        domains.append(pattern)
    return Proposal(host, (exact, host, *domains))


def connect_covers(policy: Policy, rule: str, request: Request) -> bool:
    """Whether granting `rule` would answer `request`. A rule that is not valid covers nothing."""
    try:
        if is_socket_path(request.target):
            return is_socket_path(rule) and socket_covers(policy, rule, request)
        return parse_host_entry(rule).covers(*_what_needs_a_rule(request))
    except UsageError:
        return False


def connect_warning(rule: str) -> str | None:
    """Why a rule is broader than it may look."""
    if is_socket_path(rule):
        return socket_warning(rule)
    try:
        entry = parse_host_entry(rule)
    except UsageError:
        return None
    if entry.pattern == "*":
        return "This allows every host, including this machine and its local network."
    if is_loopback(entry.pattern):
        every_service = entry.port is None and not entry.pattern.endswith(".localhost")
        return "With no port, this allows every service on this machine." if every_service else None
    if entry.pattern.startswith("*.") and _is_public_suffix(entry.pattern[2:]):
        return f"Anyone can get a name under {entry.pattern[2:]}, so this allows hosts of any owner."
    if entry.pattern.startswith("169.254.") and is_address(entry.pattern):
        return "Cloud machines hand out their credentials at link-local addresses such as this."
    return None


def _is_public_suffix(name: str) -> bool:
    # With one more label, so that a rule such as `*.compute.amazonaws.com` counts too.
    return _public_suffixes().is_public(name) or _public_suffixes().is_public("any." + name)


@cache
def _public_suffixes() -> "PublicSuffixList":
    # The list takes tens of milliseconds to load, and only prompts need it.
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()
