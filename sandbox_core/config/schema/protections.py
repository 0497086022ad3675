"""The warnings for keys that Sandgate ignores, and which of those were meant to protect something."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from ...policy.lapse import Lapse
from ..jsonc.parser import KeyPath, dotted
from .unknown_keys import closest, stem

_LISTED_KEYS = 20
_LISTED_PROTECTIONS = 5

_FORBIDDING_KEY = re.compile(
    r"deny|forbid|disallow|blacklist|readonly|offline|ignorefile|^(no|never|disable)(read|write|access|net)"
    r"|^(ignored?|excluded?|hide|hidden|protect(ed)?|restrict(ed)?|secret|private|sensitive|credential|mask)"
    r"(file|path|pattern|dir|folder|domain|env|envvar)?s?$"
)
_FORBIDDING_VALUES = ("deny", "forbid", "forbidden", "noaccess", "readonly", "mask")
# These forbid something when they are switched off.
_OPENING_KEY = re.compile(r"network|internet|^(mode|access|(allow)?(read|write)|writable)$")
_OFF = (False, "off", "none", "disabled")
_HOMES = {
    "denyRead": "filesystem.denyRead",
    "deny": "filesystem.denyRead",
    "denyWrite": "filesystem.denyWrite",
    "ignoreFiles": "filesystem.ignoreFiles",
    "deniedDomains": "network.deniedDomains",
}


def ignored(path: str, unknown: Sequence[tuple[KeyPath, Any]]) -> list[str]:
    """`unknown` has the keys that no setting has, with their values."""
    if not unknown:
        return []
    names = ", ".join(dotted(keys) for keys, _ in unknown[:_LISTED_KEYS])
    more = f" and {len(unknown) - _LISTED_KEYS} more" if len(unknown) > _LISTED_KEYS else ""
    meant = (found for keys, value in unknown for found in _protections(keys, value))
    return [
        f"{path}: ignored {names}{more}, which Sandgate does not know.",
        *(_lapse(path, keys) for keys in islice(meant, _LISTED_PROTECTIONS)),
    ]


def _protections(keys: KeyPath, value: Any) -> Iterator[KeyPath]:
    name = stem(_last_name(keys))
    word = stem(value) if isinstance(value, str) and isinstance(keys[-1], str) else value
    if (
        (value and (_FORBIDDING_KEY.search(name) or _home(keys)))
        or word in _FORBIDDING_VALUES
        or (word in _OFF and _OPENING_KEY.search(name))
        or (name in ("level", "sandbox") and word == "r")
    ):
        yield keys
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _protections((*keys, key), item)


def _last_name(keys: KeyPath) -> str:
    return keys[-1].rpartition(".")[2] if isinstance(keys[-1], str) else ""


def _home(keys: KeyPath) -> str | None:
    name = _last_name(keys)
    # A short word is one slip away from many others.
    return _HOMES.get(name) or _HOMES.get(closest(name, tuple(_HOMES.keys() - {"deny"})) or "")


def _lapse(path: str, keys: KeyPath) -> Lapse:
    home = _home(keys)
    fix = f"Its place is {home} in sandbox.json." if home else "`sandgate config schema` lists its settings."
    return Lapse(f"{path}: {dotted(keys)} is not in force, since Sandgate does not read that key. {fix}")
