"""A step of the day, and the prompts that have a point in it."""

import json
import re
from dataclasses import dataclass
from enum import StrEnum


class Point(StrEnum):
    TOOLCHAIN = "a toolchain"
    HOST = "a further host"
    FOLDER = "a folder outside the project"
    PROTECTED = "a hook or the sandbox's config"


@dataclass(frozen=True)
class Ask:
    """One prompt that a step may bring. It must match each of `patterns`, apart from the command's text."""

    point: Point
    patterns: tuple[str, ...]

    def matches(self, prompt):
        shown = json.dumps({name: value for name, value in prompt.items() if name != "command"})
        return all(re.search(pattern, shown, re.IGNORECASE) for pattern in self.patterns)


def toolchain(name, registry):
    """The prompt names the tool, and the registry that the answer opens."""
    return Ask(Point.TOOLCHAIN, (f'"toolchain": "{name}"', re.escape(registry)))


def host(name):
    return Ask(Point.HOST, (f'"target": "{re.escape(name)}:',))


def folder(name):
    return Ask(Point.FOLDER, (f'"target": "[^"]*/{re.escape(name)}[/"]',))


def protected(name):
    return Ask(Point.PROTECTED, (re.escape(name),))


@dataclass(frozen=True)
class Step:
    """Each script is for bash, stops at its first failure, and starts in `~/work/PROJECT`.

    Only `script` is the agent's. `before` is what the user or a colleague does, and `after` checks the
    result from outside.
    """

    name: str
    project: str
    script: str
    asks: tuple[Ask, ...] = ()
    answer: str = "session"
    before: str = ""
    after: str = ""
