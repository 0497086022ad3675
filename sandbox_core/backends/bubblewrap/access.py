"""Comparing how much two policies let a command do. This is pure.

A field that is not named here must be equal in both, so a new setting keeps commands apart.
"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from weakref import WeakKeyDictionary, WeakValueDictionary

from ...policy.model import Policy
from ...policy.patterns import PathRule
from ...policy.rule_set import RuleSet
from ...policy.types import Entry, Level, NetworkMode

# fmt: off
# More of these gives more, and more of those gives less.
_OPENING = frozenset({
    "level", "pass_env", "network.mode", "network.allowed", "network.unix_sockets",
    "files.allow_read", "files.allow_write", "credentials.allowed", "credentials.pushes", "credentials.masks",
    "files.host.runtime_read", "files.host.runtime_write", "files.host.agent_read",
})
_CLOSING = frozenset({
    "locked", "network.denied", "files.deny_read", "files.deny_write", "files.ignores", "files.host.secrets",
    "deny_env",
})
# These say nothing of a running command, or follow the disk and are the same for every client.
_IRRELEVANT = frozenset({
    "tools", "prefixes", "sandbox_user_shell", "prompt_timeout", "status_line", "audit_log", "sandbox_names",
    "limits", "denied_prefixes", "ask_prefixes", "files.host.scratch",
    "backend", "sources", "warnings", "files.host.own", "files.host.protected", "files.host.probes",
})
# fmt: on
_RANKED: dict[str, list[Hashable]] = {"level": list(Level), "network.mode": list(NetworkMode)}

# A field's dotted name, and its value or one of its entries.
_Fact = tuple[str, Hashable]


@dataclass(frozen=True, eq=False)
class Access:
    """Policies that give the same have the same object."""

    level: Level
    facts: frozenset[_Fact]

    def includes(self, other: "Access") -> bool:
        """Whether this is certain to give all that `other` does."""
        return self is other or (
            all(name in _OPENING for name, _ in self.facts - other.facts)
            and all(name in _CLOSING for name, _ in other.facts - self.facts)
        )


class Accesses:
    """Remembers each policy's access for as long as the policy lives. It is not for several threads."""

    def __init__(self) -> None:
        self._by_policy: WeakKeyDictionary[Policy, Access] = WeakKeyDictionary()
        self._by_facts: WeakValueDictionary[frozenset[_Fact], Access] = WeakValueDictionary()

    def of(self, policy: Policy) -> Access:
        if (access := self._by_policy.get(policy)) is None:
            facts = frozenset(_facts(policy, ""))
            access = self._by_policy[policy] = self._by_facts.setdefault(facts, Access(policy.level, facts))
        return access


def _facts(value: object, name: str) -> Iterator[_Fact]:
    if name in _IRRELEVANT or value is None:
        return
    if ranks := _RANKED.get(name):
        yield from ((name, rank) for rank in ranks[: ranks.index(value) + 1])
    elif name == "files.ignores" and isinstance(value, tuple):  # Each reload makes new objects.
        yield from ((name, (file.root, getattr(file, "versions", file))) for file in value)
    elif isinstance(value, RuleSet | tuple):
        yield from ((name, _meaning(entry)) for entry in value)
    elif is_dataclass(value):
        for field in fields(value):
            yield from _facts(getattr(value, field.name), f"{name}.{field.name}".lstrip("."))
    else:
        yield name, _meaning(value)


def _meaning(value: object) -> Hashable:
    """Without how it was spelled, or which file it came from."""
    if isinstance(value, PathRule):
        return value.anchor, value.head, value.pieces, value.wild
    if isinstance(value, Entry):
        return value.text
    if isinstance(value, RuleSet | set | frozenset):
        return frozenset(map(_meaning, value))
    if isinstance(value, Mapping):
        return frozenset(map(_meaning, value.items()))
    if isinstance(value, tuple | list):
        return tuple(map(_meaning, value))
    if is_dataclass(value):
        return tuple(_meaning(getattr(value, field.name)) for field in fields(value))
    return value
