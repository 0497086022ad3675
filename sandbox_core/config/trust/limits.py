"""A project's settings, cut into the parts whose loss could loosen the policy.

A limit is a deny entry, a single value, a whole `allowRead` or `allowWrite` list (it replaces the
default), or the paths to which a named sandbox is narrowed.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...policy.types import Scope
from ..jsonc.parser import dotted
from ..jsonc.text import shown
from ..schema.declaration import Key
from ..schema.layers import ALLOW_READ, ALLOW_WRITE, Layer, whole
from ..schema.models import setting_at
from ..schema.trust_rules import Narrows, NoAccess

_FENCE = ("allowRead", "allowWrite")


class Limit(NamedTuple):
    key: Key
    # As JSON, in the form that the key takes in a file.
    text: str

    @classmethod
    def of(cls, key: Key, value: Any) -> "Limit":
        return cls(key, json.dumps(value, sort_keys=True))

    @property
    def value(self) -> Any:
        return json.loads(self.text)

    @property
    def is_denial(self) -> bool:
        """Whether it only takes access away, whatever else is set."""
        return isinstance(setting_at(self.key).declared.trust, Narrows)

    @property
    def is_fence(self) -> bool:
        return self.key[0] == "bySandbox" and not self.value.keys().isdisjoint(_FENCE)

    def question(self) -> str:
        """What the user is asked to accept when it is gone from the files."""
        key, value = self.key, self.value
        if self.is_fence:
            return f"Lift the limit {shown(value)} ({dotted(key)})"
        if key[0] == "bySandbox":
            ((name, value),) = value.items()
            key = (*key, name)
        if self.is_denial:
            return f"Drop {shown(value[0])} from {dotted(key)}"
        if key in (ALLOW_READ, ALLOW_WRITE):
            return f"Lift the limit {shown(value)}, which opens all of the project ({dotted(key)})"
        return f"No longer set {dotted(key)} to {shown(whole(value))}"


def limits_of(layers: Iterable[Layer]) -> frozenset[Limit]:
    found: set[Limit] = set()
    settled: dict[Key, Any] = {}
    for layer in layers:
        for key, value in layer.values.items():
            rule = setting_at(key).declared.trust
            if key[0] == "bySandbox":
                found.update(Limit.of(key, part) for part in _parts(value))
            elif isinstance(rule, Narrows):
                found.update(Limit.of(key, [entry]) for entry in value)
            elif key in (ALLOW_READ, ALLOW_WRITE):
                settled[key] = sorted({*settled.get(key, ()), *value})
            elif not isinstance(value, list) and not isinstance(rule, NoAccess):
                settled[key] = value
    return frozenset(found).union(Limit.of(key, value) for key, value in settled.items())


def _parts(narrowing: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    if fence := {name: sorted(narrowing[name]) for name in _FENCE if narrowing.get(name) is not None}:
        yield fence
    for name in narrowing.keys() - _FENCE:
        yield from ({name: [entry]} for entry in narrowing[name])


def as_layers(limits: Iterable[Limit], source: str) -> tuple[Layer, ...]:
    """Each fence needs a layer of its own, since several of one sandbox all apply."""
    joined: dict[Key, Any] = {}
    fences = []
    for limit in sorted(limits):
        key, value = limit.key, limit.value
        if limit.is_fence:
            fences.append({key: value})
        elif key[0] == "bySandbox":
            ((name, entries),) = value.items()
            joined.setdefault(key, {}).setdefault(name, []).extend(entries)
        elif isinstance(value, list):
            joined.setdefault(key, []).extend(value)
        else:
            joined[key] = value
    return tuple(Layer(source, values, Scope.PROJECT) for values in (*fences, joined) if values)


def lost_denials(before: frozenset[Limit], layers: Sequence[Layer]) -> set[Limit]:
    """Those that the layers lack. A fence that became narrower is not lost."""
    now = limits_of(layers) if before else frozenset()
    lost = {limit for limit in before - now if limit.is_denial}
    return {
        limit
        for limit in lost
        if not limit.is_fence
        or not any(new.key == limit.key and _is_inside(new.value, limit.value) for new in now)
    }


def _is_inside(new: dict[str, list[str]], old: dict[str, list[str]]) -> bool:
    # `allowRead` limits writing too, unless there is an `allowWrite`.
    old = {"allowWrite": old.get("allowRead", []), **old}
    new = {"allowWrite": new["allowRead"], **new} if "allowRead" in new else new
    return all(name in new and set(new[name]) <= set(entries) for name, entries in old.items())
