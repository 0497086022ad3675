"""The keys of sandbox.json that are read leniently: dotted ones, `filesystem.deny`, `credentials`, `limits`.

Other tools use these keys in their own ways, and files with them have always loaded, so nothing under one
is an error. What can be understood applies, and the rest is reported.
"""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from ...errors import ConfigError, UsageError
from ...policy.lapse import Lapse
from ..jsonc.parser import Document, dotted
from ..jsonc.text import shown
from .declaration import Key, Kind, Setting
from .fields import mask_parts
from .layers import DENIED_VARIABLES, DENY_READ, MASKS, nest
from .models import ROOT, SETTINGS
from .protections import ignored

LIMITS = "limits"
_CREDENTIALS = "credentials"
_FILES = (_CREDENTIALS, "files")
_CONTAINERS = (Kind.SECTION, Kind.MAP)

# Checks a file's value, and gives the keys that it sets and warnings. Raises ConfigError.
Check = Callable[[Document], tuple[dict[str, Any], list[str]]]


@dataclass(frozen=True)
class Spelling:
    """A member of the file: the keys that lead to it there, and the nested keys that they mean."""

    written: Key
    key: Key
    value: Any
    # None if no setting has this key.
    setting: Setting | None

    @property
    def is_plain(self) -> bool:
        return self.written == self.key and self.key[0] not in (_CREDENTIALS, LIMITS)


def spellings(value: Any, setting: Setting = ROOT, written: Key = (), key: Key = ()) -> Iterator[Spelling]:
    """Every member, each before those inside it. Lists are not entered."""
    if setting.kind not in _CONTAINERS or not isinstance(value, dict):
        return
    for name, item in value.items():
        meant, inner = _resolved(setting, key, name)
        yield Spelling((*written, name), meant, item, inner)
        if inner:
            yield from spellings(item, inner, (*written, name), meant)


def _resolved(setting: Setting, above: Key, name: str) -> tuple[Key, Setting | None]:
    key = above
    # A map's members, such as tools, may have dots in their names.
    for part in name.split(".") if setting.kind is Kind.SECTION else [name]:
        if (*key, part) == _FILES:
            key, setting = DENY_READ[:1], ROOT.below(DENY_READ[0])
            part = DENY_READ[1]
        elif key[-1:] == DENY_READ[:1] and part == "deny" and setting.kind is Kind.SECTION:
            part = DENY_READ[1]
        if setting.kind is not Kind.MAP and part not in setting.fields:
            return (*above, name), None
        key, setting = (*key, part), setting.below(part)
    return key, setting


def entry_name(entry: Any) -> Any:
    """What an entry of `credentials` names. Any other entry stands for itself."""
    return entry.get("path", entry.get("name", entry)) if isinstance(entry, dict) else entry


def read_spelled(document: Document, check: Check) -> tuple[dict[str, Any], list[str]]:
    """What `check` would give, had the file spelled each key the plain way."""
    others = [each for each in spellings(document.value) if not each.is_plain]
    if not others or document.root is None:
        return check(document)
    plain = copy.deepcopy(document.value)
    for other in others:
        holder = plain
        for name in other.written[:-1]:
            holder = holder.get(name, {})
        holder.pop(other.written[-1], None)

    def check_value(value: Any) -> tuple[dict[str, Any], list[str]]:
        assert document.root
        return check(replace(document, root=replace(document.root, value=value)))

    reading = _Reading(document.path, check_value, *check_value(plain))
    unknown = []
    for other in others:
        if other.setting and other.setting.kind not in _CONTAINERS:
            reading.take(other, other.setting)
        elif not other.setting or not isinstance(other.value, dict | None):
            unknown.append((other.written, other.value))
    return reading.data, reading.warnings + ignored(document.path, unknown)


@dataclass
class _Reading:
    path: str
    check: Callable[[Any], tuple[dict[str, Any], list[str]]]
    data: dict[str, Any]
    warnings: list[str]

    def take(self, found: Spelling, setting: Setting) -> None:
        value = found.value
        if value is None:
            return
        if setting.kind is Kind.LIST and found.written[0].partition(".")[0] == _CREDENTIALS:
            value = [self._credential(found, entry) for entry in _entries(value)]
        if not (problem := self._try(found, setting, value)):
            return
        if setting.kind is Kind.LIST:
            # One bad entry must not take the others with it.
            for entry in _entries(value):
                self._try(found, setting, [entry])
        self.warnings.append(Lapse(f"{self.path}: {dotted(found.written)} is not fully in force: {problem}"))

    def _credential(self, found: Spelling, entry: Any) -> Any:
        """Every entry denies. A mask is also an entry of another list, which may wait for trust."""
        name = entry_name(entry)
        if not (isinstance(name, str) and isinstance(entry, dict)) or (mode := _mode(entry)) == "deny":
            return name
        why: str | None
        if mode != "mask":
            why = f'Sandgate has no mode {shown(entry["mode"])}. Write "deny" or "mask".'
        elif found.key != DENIED_VARIABLES:
            why = 'Sandgate masks only variables. Write "deny" to accept that.'
        elif (why := self._mask(found, name, entry)) is None:
            return name
        place = f"{self.path}: {dotted(found.written)}"
        self.warnings.append(Lapse(f"{place} entry {shown(name)} is denied outright. {why}"))
        return name

    def _mask(self, found: Spelling, name: str, entry: dict[str, Any]) -> str | None:
        """Add it, or say why not."""
        hosts = _entries(entry.get("injectHosts") or [])
        if not all(isinstance(word, str) and len(word.split()) == 1 for word in (name, *hosts)):
            return "Its name and each entry of injectHosts must be one word."
        if any(entry_name(other) == name and _mode(other) == "deny" for other in _entries(found.value)):
            return "Another entry denies it. Keep one."
        try:
            mask_parts(text := " ".join([name, *hosts]))
        except UsageError as error:
            return error.message
        return self._try(replace(found, key=MASKS), SETTINGS[MASKS], [text])

    def _try(self, found: Spelling, setting: Setting, value: Any) -> str | None:
        """Set the value, or say what is wrong with it."""
        try:
            checked, warnings = self.check(nest({found.key: value}))
        except ConfigError as error:
            return error.problem
        self.warnings += warnings
        holder, (*above, last) = self.data, found.key
        for name in above:
            holder, checked = holder.setdefault(name, {}), checked[name]
        new, old = checked[last], holder.get(last)
        if isinstance(old, list):
            old += new
        elif old is None or old == new:
            holder[last] = new
        else:
            holder[last] = new if setting.declared.trust.is_safer(new, old) else old
            twice = f"{dotted(found.key)} is set to both {shown(old)} and {shown(new)}"
            self.warnings.append(Lapse(f"{self.path}: {twice}, and {shown(holder[last])} applies. Keep one."))
        return None


def _entries(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _mode(entry: Any) -> str:
    mode = entry.get("mode") if isinstance(entry, dict) else None
    return "deny" if mode is None else str(mode).strip().lower()
