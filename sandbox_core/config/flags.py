"""Flags and the inherited ceiling, as one hashable value."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import UsageError
from ..locations import CEILING_VARIABLE
from ..policy.types import Level
from .flag_table import LEVELS, Flag, find_flag, split_flags


@dataclass(frozen=True)
class Options:
    """What one client asked for. None leaves a setting to the files."""

    enabled: bool | None = None
    level: Level | None = None
    ceiling: Level = Level.YOLO
    sandbox: str | None = None
    backend: str | None = None
    add_dirs: tuple[str, ...] = ()
    # The other settings that flags gave, by their dotted keys in sandbox.json.
    others: tuple[tuple[str, Any], ...] = ()
    # The names of those above that were switched in the session, and that no flag gave.
    switched: frozenset[str] = frozenset()

    def values(self) -> dict[tuple[str, ...], Any]:
        """In the shape of a layer."""
        # Asking for a level or a sandbox by name is asking for the sandbox.
        enabled = True if self.enabled is None and (self.level or self.sandbox) else self.enabled
        given = (("enabled", enabled), ("level", self.level), ("backend", self.backend), *self.others)
        return {tuple(key.split(".")): value for key, value in given if value is not None}


# A flag that names one setting beats these, wherever it stands.
_SHORTHANDS: dict[str, dict[str, Any]] = {
    "--no-sandbox": {"enabled": False},
    "--auto-review": {"level": "w", "approvalPolicy": "on-request", "review.reviewer": "auto_review"},
    "--dangerously-bypass-approvals-and-sandbox": {"level": "yolo", "approvalPolicy": "never"},
}


def parse_flags(argv: Sequence[str] = (), ceiling: str | None = None) -> Options:
    """`argv` holds policy flags only, and `ceiling` is `Locations.ceiling`."""
    ours, rest = split_flags(list(argv))
    if rest:
        raise UsageError(f"{rest[0]!r} is not a flag that Sandgate knows. `sandgate --help` lists them.")
    implied: dict[str, Any] = {}
    named: dict[str, Any] = {}
    add_dirs: list[str] = []
    sandbox = None
    words = iter(ours)
    for word in words:
        flag = find_flag(word)
        assert flag is not None
        _, equals, text = word.partition("=")
        value: Any = (
            _value(flag, text if equals else next(words))
            if flag.takes_value
            else not equals or _switch(flag, text)
        )
        if flag.key:
            named[flag.key] = value
        elif flag.name == "--add-dir":
            add_dirs += filter(None, map(str.strip, re.split("[,:]", value)))
        elif flag.name == "--playpen":
            sandbox = value
        elif value:
            implied |= _SHORTHANDS[flag.name]
    values = implied | named
    return Options(
        enabled=values.pop("enabled", None),
        level=Level(values.pop("level")) if "level" in values else None,
        ceiling=_ceiling(ceiling),
        sandbox=sandbox,
        backend=values.pop("backend", None),
        add_dirs=tuple(dict.fromkeys(add_dirs)),
        others=tuple(sorted(values.items())),
    )


def _ceiling(text: str | None) -> Level:
    name = (text or "").strip().lower()
    if name and name not in LEVELS:
        raise UsageError(f"{CEILING_VARIABLE} is {text!r}. Set it to r, w or yolo, or unset it.")
    return Level(name or Level.YOLO)


def _switch(flag: Flag, text: str) -> bool:
    if text not in ("true", "on", "false", "off"):
        raise UsageError(f"{flag.name} takes no value, or true or false, not {text!r}.")
    return text in ("true", "on")


def _value(flag: Flag, text: str) -> str | float:
    if flag.choices and text not in flag.choices:
        raise UsageError(f"{flag.name} takes one of {', '.join(flag.choices)}, not {text!r}.")
    if not text.strip():
        raise UsageError(f"{flag.name} needs a value: {flag.metavar}.")
    if flag.choices or not flag.key:
        return text
    # This loads pydantic, which starting an agent should not wait for unless a flag needs it.
    from .schema.models import SETTINGS

    setting = SETTINGS[tuple(flag.key.split("."))]
    declared = setting.declared.flag
    assert declared is not None
    with contextlib.suppress(UsageError):  # The flag has its own words for what is wanted.
        value = setting.parse(text)
        if isinstance(value, str):
            return value
        if re.fullmatch(r"([0-9]*\.)?[0-9]+", text) and value <= declared.most:
            return value
    raise UsageError(f"{flag.name} takes {declared.takes}, not {text!r}.")
