"""One tool call that a hook has brought, and the questions that can be put to the session about it.

Each method waits for any prompt, and raises RefusedError with the words for the model.
"""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ...errors import RefusedError, UsageError
from ...files.host import HostFiles
from ...policy.tools import host_and_port
from ...policy.types import Action, Outcome
from ...protocol.requests import ApproveTool, Ask
from ..file_tools import file_tools
from .visit import Visit

_URL = re.compile(r"\b[a-zA-Z]{2,10}://\S+")
_PROMPTS = ("prompt", "args", "message")
_MENTION = re.compile(r'@"([^"@]+)"|@([^\s@]+(?:@[^\s@]+){0,3})')
_AFTER_A_NAME = re.compile(r"[^\w/-]")
_LONGEST_PATH = 1024


class ToolCall:
    def __init__(self, visit: Visit, event: Mapping[str, Any]) -> None:
        self.visit = visit
        self.id = event.get("tool_use_id")
        # The real paths that the agent has been allowed to change by itself.
        self.to_write: list[str] = []
        match event:
            case {"tool_name": str(name), "tool_input": dict(arguments), "cwd": str(cwd)}:
                self.name, self.cwd = name, cwd
                self.arguments: dict[str, Any] = arguments
                self._bases = (cwd, str(event.get("worktree", cwd)))
            case _:
                raise UsageError(
                    "The hook's event has no tool_name, tool_input or cwd. Run `sandgate doctor`."
                )

    def text(self, key: str, default: str | None = None) -> str:
        value = self.arguments.get(key)
        value = default if value is None else value
        if not isinstance(value, str):
            raise UsageError(f"{self.name} needs a text for {key}.")
        return value

    def number(self, key: str, default: float) -> float:
        value = self.arguments.get(key)
        return value if isinstance(value, int | float) and 0 < value < 2**53 else default

    def absolute(self, path: str) -> str:
        """Agents settle `..` before they follow any symlink."""
        return os.path.normpath(os.path.join(self.cwd, path))

    @contextmanager
    def files(self, subject: str, *, writes: bool = False) -> Iterator[HostFiles]:
        """`writes` is for what the session writes in the agent's place."""
        with file_tools(self.visit.call, f"{self.name} {subject}", writes=writes) as files:
            assert isinstance(files, HostFiles)
            yield files

    def may_read(self, path: str) -> str:
        """Where the agent should open it."""
        with self.files(path) as files:
            return _as_spelled(path, files.approve_read(path))

    def may_write(self, path: str, content: str) -> str:
        with self.files(path) as files:
            self.to_write.append(target := files.approve_write(path, content.encode(errors="replace")))
            return _as_spelled(path, target)

    def may_edit(self, path: str, description: str) -> str:
        """An edit tells what a file holds, so it needs the right to read too."""
        with self.files(path) as files:
            files.refuse_denied_write(path)
            target = files.approve_write(path, description)
            if os.path.lexists(target):
                files.approve_read(path)
            self.to_write.append(target)
            return _as_spelled(path, target)

    def may_remove(self, path: str, description: str) -> None:
        with self.files(path) as files:
            self.to_write.append(files.approve_removal(path, description))

    def may_fetch(self, text: str) -> None:
        """For a tool that goes to each address in a text."""
        hosts = [host_and_port(url) for url in _URL.findall(text)]
        if not hosts or None in hosts:
            raise RefusedError(f"{self.name} needs whole web addresses, such as https://example.com/page.")
        for host in dict.fromkeys(filter(None, hosts)):
            verdict = self.visit.call.invoke(
                Ask(action=Action.CONNECT, target=host, label=f"{self.name} {text}")
            )
            if verdict.decision is not Outcome.ALLOW:
                raise RefusedError(verdict.reason)

    def may_run(self, *, harmless: bool) -> None:
        """For any other tool. A harmless one touches nothing, or only starts calls that come here too."""
        capabilities: list[str] | None = [] if harmless else None
        fields = {"name": self.name, "arguments": self.arguments, "capabilities": capabilities}
        self.visit.call.invoke(ApproveTool.from_wire(fields))
        for key in _PROMPTS:
            if isinstance(prompt := self.arguments.get(key), str):
                self._may_attach(prompt)

    def _may_attach(self, prompt: str) -> None:
        """A prompt for a subagent is treated as the user's, so `@file` in it is read with no tool call."""
        home = self.visit.locations.home
        for name in dict.fromkeys(_mentions(prompt)):
            name = home + name[1:] if name.startswith("~/") else name
            for path in dict.fromkeys(os.path.normpath(os.path.join(base, name)) for base in self._bases):
                if os.path.isfile(path):
                    self.may_read(path)

    def wrapped(self, command: str) -> str:
        """A line for the agent's own shell that runs `command` in the sandbox."""
        # No options: Gemini distrusts any that it has seen in a command's output.
        return shlex.join([self.visit.scripts.shell, self.visit.launch, command])

    def no_search(self) -> RefusedError:
        return RefusedError(
            f"{self.name} would open files that the policy hides. Search with rg, grep or find in the shell."
        )


def replacement(path: str, old: str, new: str) -> str:
    """An edit, as a prompt shows it."""
    lines = [*(f"-{line}" for line in old.splitlines()), *(f"+{line}" for line in new.splitlines())]
    return "\n".join([f"--- {path}", f"+++ {path}", "@@ @@", *lines])


def _mentions(prompt: str) -> Iterator[str]:
    """Agents differ on where a name ends, so each place counts."""
    for quoted, bare in _MENTION.findall(prompt):
        name = (quoted or bare)[:_LONGEST_PATH]
        yield name
        yield from (name[: mark.start()] for mark in _AFTER_A_NAME.finditer(name))


def _as_spelled(path: str, target: str) -> str:
    """The agent's own spelling, unless commands keep that path elsewhere, as they do /tmp."""
    return path if os.path.realpath(path) == target else target
