"""Which list a grant belongs in, and when two entries of a list are the same rule."""

import shlex
from collections.abc import Hashable

from ...errors import UsageError
from ...locations import Locations
from ...policy.credentials import normal_credential_rule
from ...policy.network_hosts import is_socket_path, parse_host_entry
from ...policy.patterns import PathRule
from ...policy.pushes import parse_push
from ...policy.types import Action, Grant
from ..jsonc.parser import KeyPath
from .declaration import Key
from .fields import bare_host
from .layers import (
    ALLOW_READ,
    ALLOW_WRITE,
    ALLOWED_DOMAINS,
    DENIED_DOMAINS,
    DENY_READ,
    DENY_WRITE,
    UNIX_SOCKETS,
)
from .models import LIST_FORMATS


def list_for(grant: Grant) -> Key:
    match grant.action:
        case Action.READ:
            return ALLOW_READ
        case Action.WRITE:
            return ALLOW_WRITE
        case Action.CONNECT:
            return UNIX_SOCKETS if is_socket_path(grant.rule) else ALLOWED_DOMAINS
        case Action.TOOL:
            return ("allowedTools",)
        case Action.CREDENTIAL:
            return ("allowedCredentials",)
        case Action.PUSH:
            return ("allowedPushes",)
        case Action.COMMAND:
            return ("escalatedPrefixes",) if grant.escalated else ("approvedPrefixes",)


def deny_list_for(action: Action) -> Key | None:
    return {Action.READ: DENY_READ, Action.WRITE: DENY_WRITE, Action.CONNECT: DENIED_DOMAINS}.get(action)


def check_grant(grant: Grant, locations: Locations) -> None:
    """Raise UsageError unless the rule makes sense for its action."""
    if not grant.rule.strip():
        raise UsageError("A rule cannot be empty.")
    if list_for(grant) == ALLOWED_DOMAINS:
        parse_host_entry(grant.rule)
    meaning(list_for(grant), grant.rule, locations)


def meaning(keys: KeyPath, entry: object, locations: Locations) -> Hashable:
    """Equal for two spellings of one rule, such as `~/a/` and `$HOME/a`."""
    holds = LIST_FORMATS.get(str(keys[-1]))
    if isinstance(entry, list) and all(isinstance(word, str) for word in entry):
        return tuple(entry)
    if not isinstance(entry, str):
        return repr(entry)
    if holds in ("path", "deny-path"):
        deny = holds == "deny-path"
        rule = PathRule.parse(entry, "", base=locations.project, home=locations.home, deny=deny)
        rule = rule.respelled(fold_case=False)
        return rule.anchor, rule.head, rule.pieces, rule.wild
    if holds == "host":
        return str(parse_host_entry(bare_host(entry)))
    if holds == "credential":
        return normal_credential_rule(entry)
    if holds == "push":
        repository, changes = parse_push(entry)
        return repository, frozenset(changes)
    if holds == "command":
        try:
            return tuple(shlex.split(entry))
        except ValueError:
            raise UsageError(f"The prefix {entry!r} has a quote that is never closed.") from None
    return entry
