"""Which slash command does what, and what completes after it."""

import shlex
from collections.abc import Callable, Mapping

from ....config.flag_table import LEVELS
from ....errors import SandgateError, UsageError
from ....policy.text import visible
from ....policy.types import Approval, Level
from ..context import PiContext
from ..messages import Completion
from ..screens import Screen, Words, say
from . import permission, playpen, sandbox

_COMMANDS: dict[str, Callable[[PiContext, Words], Screen]] = {
    "sandbox": sandbox.converse,
    "permission": permission.permission,
    "permissions": permission.permission,
    "permissions-rules": permission.prefix_rules,
    "playpen": playpen.show,
    "playpen-doctor": lambda context, _: sandbox.doctor(context),
    "playpen-use": playpen.use,
    "playpen-add": playpen.add,
    "playpen-on": lambda context, _: sandbox.switch(context, enabled=True),
    "playpen-off": lambda context, _: sandbox.switch(context, enabled=False),
}


def converse(context: PiContext, name: str, words: Words) -> Screen:
    try:
        if name not in _COMMANDS:
            raise UsageError(f"This session has no /{name}. Run `sandgate stop`, and try again.")
        return _COMMANDS[name](context, words)
    except SandgateError as error:
        return say(error.message, "error")


def split(typed: str) -> list[str]:
    try:
        return shlex.split(typed)
    except ValueError:
        # An apostrophe in a folder's name.
        return typed.split()


def completions(context: PiContext, name: str, typed: str) -> list[Completion]:
    """pi replaces all that was typed after the command with an item's value."""
    before, space, last = typed.rpartition(" ")
    options = _options(context, "permission" if name == "permissions" else name, before.split())
    if last in options:
        # Enter must run a word that is complete, and not swap it for a longer one.
        return []
    return [
        Completion(value=before + space + option, label=visible(option), description=about)
        for option, about in options.items()
        if option.startswith(last) and visible(option) == option
    ]


def _options(context: PiContext, name: str, before: list[str]) -> Mapping[str, str]:
    match [name, *before]:
        case ["sandbox"]:
            long_names = {level.long_name: f"the same as {level}" for level in Level}
            return sandbox.SUBCOMMANDS | long_names
        case ["sandbox", "add" | "remove"]:
            return dict.fromkeys(("read", "write"), "")
        case ["sandbox", "edit"]:
            return dict.fromkeys(("project", "global"), "")
        case ["sandbox", "network" | "ssh" | "cwd" | "skills" | "user-shell"]:
            return dict.fromkeys(("on", "off"), "")
        case ["sandbox", *_, "--scope"]:
            return dict.fromkeys(("session", "project", "global"), "")
        case ["permission"]:
            return permission.SUBCOMMANDS
        case ["permission", "sandbox"]:
            return {name: sandbox.LEVEL_HELP[Level(name)] for name in LEVELS if "-" in name}
        case ["permission", "approval"]:
            return dict.fromkeys(Approval, "")
        case ["permission", "reviewer"]:
            return dict.fromkeys(permission.REVIEWERS, "")
        case ["permission", "set", *_]:
            return {f"{key}=": "" for key in permission.SETTINGS}
        case ["permissions-rules"]:
            return permission.RULES_SUBCOMMANDS
        case ["playpen-use"]:
            return dict.fromkeys(context.policy.sandbox_names, "")
    return {}
