"""Keys that no model has.

Unrelated extensions use the same file names, so a foreign key is only a warning. A near miss of a
real key is an error, because ignoring it would drop a protection.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from ..jsonc.parser import KeyPath
from .declaration import Kind
from .models import SETTINGS
from .trust_rules import Narrows

# Other tools' files have had keys like this one all along, and those files must load.
_SHARED = "credentials"
# Ignoring one of these, wherever it stands, would lose a rule that its author relies on.
_HOMES = {
    key[-1]: key
    for key, setting in SETTINGS.items()
    if setting.kind is Kind.LIST and isinstance(setting.declared.trust, Narrows) and key[0] != _SHARED
}
_SYNONYMS = {"allowed": "allow", "denied": "deny", "blocked": "deny", "block": "deny", "hosts": "domains"}
# Two slips turn a short key into another word, so only keys this long may have them.
_LONG_KEY = 9
_LONGEST_KEY = 64


@dataclass(frozen=True)
class UnknownKey:
    keys: KeyPath
    known: tuple[str, ...]
    value: Any = None

    @property
    def meant(self) -> str | None:
        """The real key that this one nearly is."""
        name = str(self.keys[-1])
        if near := closest(name, tuple(key for key in self.known if key != _SHARED)):
            return near
        misplaced = closest(name, tuple(_HOMES))
        return misplaced and ".".join(_HOMES[misplaced])


def unknown_keys(value: Any, annotation: Any, keys: KeyPath = ()) -> Iterator[UnknownKey]:
    origin = get_origin(annotation)
    if origin is dict and isinstance(value, dict):
        for name, item in value.items():
            yield from unknown_keys(item, get_args(annotation)[1], (*keys, name))
    elif origin is list and isinstance(value, list):
        for index, item in enumerate(value):
            if isinstance(item, dict):
                yield from unknown_keys(item, get_args(annotation)[0], (*keys, index))
    elif origin is None and isinstance(value, dict) and issubclass(annotation, BaseModel):
        fields = {field.alias or name: field for name, field in annotation.model_fields.items()}
        for name, item in value.items():
            if name in fields:
                yield from unknown_keys(item, fields[name].annotation, (*keys, name))
            elif name != "$schema":
                yield UnknownKey((*keys, name), tuple(fields), item)


def closest(name: str, candidates: tuple[str, ...]) -> str | None:
    """The candidate that `name` is a slip of the finger, or another spelling, away from."""
    if len(name) > _LONGEST_KEY:
        return None
    for slips in range(3):
        for candidate in candidates:
            if slips < 2 or len(candidate) >= _LONG_KEY:
                spellings = ((name.lower(), candidate.lower()), (stem(name), stem(candidate)))
                if any(_within(a, b, slips) for a, b in spellings):
                    return candidate
    return None


def stem(key: str) -> str:
    letters = re.sub(r"[\W_]", "", key.lower())
    return re.sub("|".join(_SYNONYMS), lambda word: _SYNONYMS[word[0]], letters)


def _within(a: str, b: str, slips: int) -> bool:
    """Whether at most `slips` insertions, deletions, changes or swaps turn one into the other."""
    if a == b:
        return True
    if not slips or abs(len(a) - len(b)) > slips:
        return False
    same = next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
    a, b = a[same:], b[same:]
    rests = [(a[1:], b), (a, b[1:]), (a[1:], b[1:])]
    if a[:2] == b[:2][::-1]:
        rests.append((a[2:], b[2:]))
    return any(_within(x, y, slips - 1) for x, y in rests)
