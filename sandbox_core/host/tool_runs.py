"""Which package manager a command is running.

This only chooses what a prompt offers. A command can pass for any tool, so nothing is allowed by it.
"""

import contextlib
import glob
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from .toolchains import TOOLCHAINS, Toolchain

# Marks the processes of one command.
COMMAND_VARIABLE = "SANDGATE_COMMAND"
_WRAPPER = re.compile(r"\w+=.*|env|time|exec|nice|command|(ba|z)?sh|-l?c")


@dataclass(frozen=True)
class ToolRun:
    toolchain: Toolchain
    # Its arguments.
    words: tuple[str, ...]
    env: Mapping[str, str]
    cwd: str
    # The first word of its command line, which may be an interpreter.
    program: str

    @property
    def installs(self) -> bool:
        verbs = self.toolchain.installing
        named = [word for word in self.words if not word.startswith("-")]
        return verbs is None or not self.words or any(word in verbs.split() for word in named[:2])


def command_mark(command_id: str) -> str:
    return f"{os.getpid()}.{command_id}"


def running_tools(command_id: str, program: str | None) -> list[ToolRun] | None:
    """Those of a command's processes that go by `program`. None if it has none that can be seen."""
    mark = os.fsencode(f"\0{COMMAND_VARIABLE}={command_mark(command_id)}\0")
    runs: list[ToolRun] = []
    seen = False
    for folder in glob.glob("/proc/[0-9]*"):
        with contextlib.suppress(OSError):  # It ended, or is someone else's.
            if mark not in b"\0" + (environment := _read(f"{folder}/environ")):
                continue
            seen = True
            if program is None or program in _names(folder):
                env = dict(entry.partition("=")[::2] for entry in os.fsdecode(environment).split("\0"))
                words = os.fsdecode(_read(f"{folder}/cmdline")).rstrip("\0").split("\0")
                # npm replaces its arguments with one title.
                words = words if len(words) > 1 else words[0].split()
                runs += _recognised(words, env, os.readlink(f"{folder}/cwd"))
    return runs if seen else None


def named_tools(line: str, env: Mapping[str, str], cwd: str) -> list[ToolRun]:
    """Those that a command line starts, for when its processes have ended or are in a container."""
    runs: list[ToolRun] = []
    for stage in re.split(r"[;&|()\n]+", line):
        words = [word.strip("\"'") for word in stage.split()]
        while words and _WRAPPER.fullmatch(words[0]):
            del words[0]
        runs += _recognised(words, env, cwd)
    return runs


def _recognised(words: list[str], env: Mapping[str, str], cwd: str) -> Iterator[ToolRun]:
    line = " ".join(word.rpartition("/")[2].replace(" ", "_") for word in words) + " "
    for toolchain in TOOLCHAINS:
        if found := re.match(toolchain.program + " ", line):
            count = found[0].count(" ")
            yield ToolRun(toolchain, tuple(words[count:]), env, cwd, words[0])


def _names(folder: str) -> Iterator[str]:
    """The guard names a process by its file, and the gate by its thread."""
    yield os.path.basename(os.readlink(f"{folder}/exe"))
    for path in glob.glob(f"{folder}/task/*/comm"):
        with contextlib.suppress(OSError):
            yield os.fsdecode(_read(path)).rstrip("\n")


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()
