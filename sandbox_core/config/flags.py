"""Flags and the inherited ceiling, as one hashable value."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import UsageError
from ..policy.types import Approval, Level
from .flag_table import FLAGS, LEVELS, Flag, find_flag, split_flags

__all__ = ["FLAGS", "LEVELS", "Flag", "Options", "parse_flags", "split_flags"]

MEMORY_SIZE = re.compile(r"(?=[0-9.]*[1-9])[0-9]{1,15}(\.[0-9]{1,9})?([kmgt]i?b?|b)?", re.IGNORECASE)
CONTAINER_NAME = re.compile(r"[a-zA-Z0-9][a-zA-Z0-9_.-]{0,127}")
MAX_CPUS = 4096


@dataclass(frozen=True)
class Options:
    """What one client asked for. None leaves a setting to the files."""

    enabled: bool | None = None
    level: Level | None = None
    ceiling: Level = Level.YOLO
    sandbox: str | None = None
    approval: Approval | None = None
    add_dirs: tuple[str, ...] = ()
    backend: str | None = None
    auto_review: bool | None = None
    review_model: str | None = None
    container_network: bool | None = None
    mount_cwd: bool | None = None
    mount_skills: bool | None = None
    mount_ssh: bool | None = None
    memory: str | None = None
    cpus: float | None = None
    container_name: str | None = None


# A flag that names one setting beats these, wherever it stands.
_SHORTHANDS: dict[str, dict[str, Any]] = {
    "--auto-review": {"level": Level.WRITE, "approval": Approval.ON_REQUEST, "auto_review": True},
    "--dangerously-bypass-approvals-and-sandbox": {"level": Level.YOLO, "approval": Approval.NEVER},
}
_SWITCHES = {
    "--sandbox-network": "container_network",
    "--sandbox-mount-cwd": "mount_cwd",
    "--sandbox-mount-skills": "mount_skills",
    "--sandbox-mount-ssh": "mount_ssh",
}


def parse_flags(argv: Sequence[str] = (), ceiling: str | None = None) -> Options:
    """`argv` holds policy flags only, and `ceiling` is the value of PI_SANDBOX_LEVEL."""
    ours, rest = split_flags(list(argv))
    if rest:
        raise UsageError(f"{rest[0]!r} is not a flag that Sandgate knows. `sandgate --help` lists them.")
    implied: dict[str, Any] = {}
    named: dict[str, Any] = {}
    add_dirs: list[str] = []
    words = iter(ours)
    for word in words:
        flag = find_flag(word)
        assert flag is not None
        _, equals, value = word.partition("=")
        if flag.takes_value:
            value = _checked(flag, value if equals else next(words))
            if flag.name == "--add-dir":
                add_dirs += filter(None, map(str.strip, re.split("[,:]", value)))
            else:
                named |= _setting(flag.name, value)
        elif flag.name in _SWITCHES:
            named[_SWITCHES[flag.name]] = not equals or _switch(flag, value)
        elif equals and not _switch(flag, value):
            continue
        elif flag.name == "--no-sandbox":
            named["enabled"] = False
        else:
            implied |= _SHORTHANDS[flag.name]
    return Options(**(implied | named), add_dirs=tuple(dict.fromkeys(add_dirs)), ceiling=_ceiling(ceiling))


def _ceiling(text: str | None) -> Level:
    name = (text or "").strip().lower()
    if name and name not in LEVELS:
        raise UsageError(f"PI_SANDBOX_LEVEL is {text!r}. Set it to r, w or yolo, or unset it.")
    return Level(name or Level.YOLO)


def _checked(flag: Flag, value: str) -> str:
    if flag.choices and value not in flag.choices:
        raise UsageError(f"{flag.name} takes one of {', '.join(flag.choices)}, not {value!r}.")
    if not value.strip():
        raise UsageError(f"{flag.name} needs a value: {flag.metavar}.")
    return value


def _switch(flag: Flag, value: str) -> bool:
    if value not in ("true", "on", "false", "off"):
        raise UsageError(f"{flag.name} takes no value, or true or false, not {value!r}.")
    return value in ("true", "on")


def _setting(name: str, value: str) -> dict[str, Any]:
    match name:
        case "--sandbox":
            return {"level": Level(value)}
        case "--ask-for-approval":
            return {"approval": Approval(value)}
        case "--approvals-reviewer":
            return {"auto_review": value == "auto_review"}
        case "--auto-review-model":
            return {"review_model": value}
        case "--playpen":
            return {"sandbox": value}
        case "--backend":
            return {"backend": value}
        case "--sandbox-memory":
            if not MEMORY_SIZE.fullmatch(value):
                raise UsageError(f"{name} takes a size such as 512m or 4g, not {value!r}.")
            return {"memory": value}
        case "--sandbox-cpus":
            if not re.fullmatch(r"[0-9]*\.?[0-9]+", value) or not 0 < float(value) <= MAX_CPUS:
                raise UsageError(f"{name} takes a number such as 2 or 0.5, not {value!r}.")
            return {"cpus": float(value)}
        case _:
            if not CONTAINER_NAME.fullmatch(value):
                raise UsageError(f"{name} takes letters, digits, '_', '.' and '-', not {value!r}.")
            return {"container_name": value}
