"""A layer is one source of settings, in the shape of sandbox.json. Merging joins layers.

Scalars come from the last layer that sets them. Lists are joined.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ...policy.types import DEFAULT, Entry, Scope
from ..jsonc.parser import Document
from .declaration import Key, Kind
from .models import SETTINGS, SandboxFile

ALLOW_READ = ("filesystem", "allowRead")
ALLOW_WRITE = ("filesystem", "allowWrite")
DENY_READ = ("filesystem", "denyRead")
DENY_WRITE = ("filesystem", "denyWrite")
IGNORE_FILES = ("filesystem", "ignoreFiles")
ALLOWED_DOMAINS = ("network", "allowedDomains")
DENIED_DOMAINS = ("network", "deniedDomains")
DENIED_VARIABLES = ("credentials", "envVars")
MASKS = ("credentials", "masks")
UNIX_SOCKETS = ("network", "allowUnixSockets")

# The source of what a project's files have lost, and still applies.
KEPT = "the last accepted config"

# The objects whose members are each one setting, however much they hold.
_MAPS = {key for key, setting in SETTINGS.items() if setting.kind is Kind.MAP}


@dataclass(frozen=True, eq=False)
class Layer:
    source: str
    values: Mapping[Key, Any]
    scope: Scope | None = None
    warnings: tuple[str, ...] = ()
    # The file, for errors that only show once several files are compared.
    document: Document | None = field(default=None, repr=False)
    # The warnings about what the file says and `values` does not.
    ignored: tuple[str, ...] = ()

    def members(self, name: str) -> dict[str, Any]:
        """The members of a top-level object, such as `sandboxes`."""
        return {key[1]: value for key, value in self.values.items() if key[0] == name}


def flatten(data: Mapping[str, Any]) -> dict[Key, Any]:
    return dict(_leaves(data, ()))


def _leaves(data: Mapping[str, Any], above: Key) -> Iterator[tuple[Key, Any]]:
    for name, value in data.items():
        if isinstance(value, dict) and above not in _MAPS:
            yield from _leaves(value, (*above, name))
        else:
            yield (*above, name), value


def nest(values: Mapping[Key, Any]) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for key, value in values.items():
        section = data
        for name in key[:-1]:
            section = section.setdefault(name, {})
        section[key[-1]] = value
    return data


def whole(value: Any) -> Any:
    """600 for 600.0, as a person would write it."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def default_values() -> dict[Key, Any]:
    return {key: setting.default for key, setting in SETTINGS.items() if key not in _MAPS}


class Merged:
    """Layers, from the weakest to the strongest, as one."""

    def __init__(self, layers: Iterable[Layer]) -> None:
        self.layers = tuple(layers)
        self.scalars: dict[Key, Any] = {}
        self.sources: dict[Key, str] = {}
        self._lists: dict[Key, dict[str, Entry]] = {}
        for layer in self.layers:
            for key, value in layer.values.items():
                if isinstance(value, list):
                    entries = self._lists.setdefault(key, {})
                    for text in value:
                        entries.setdefault(text, Entry(text, layer.source))
                else:
                    self.scalars[key] = value
                    self.sources[key] = layer.source

    @cached_property
    def settings(self) -> SandboxFile:
        """The scalars, typed and with their defaults. Read lists with `entries()`."""
        kept = {key: value for key, value in self.scalars.items() if key[0] not in ("sandboxes", "bySandbox")}
        return SandboxFile.model_validate(nest(kept))

    def entries(self, key: Key) -> tuple[Entry, ...]:
        if key not in self._lists:
            return tuple(Entry(text, DEFAULT) for text in SETTINGS[key].default)
        return tuple(self._lists[key].values())
