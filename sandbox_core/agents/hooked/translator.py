"""What the session needs to know of an agent's tools. It turns calls into questions, and decides nothing."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from ...policy.file_rules import Scratch
from .messages import Shell, ShellResult
from .tool_call import ToolCall
from .visit import Visit

Json = dict[str, Any]


class Translator(ABC):
    def readable(self, visit: Visit) -> list[str]:
        """Entries for what the agent's own code reads in a command, and for its skills."""
        return []

    def scratch(self, visit: Visit, event: Mapping[str, Any]) -> Scratch:
        return Scratch()

    @abstractmethod
    def answer(self, call: ToolCall) -> Json:
        """What the hook prints once the call may go on."""

    def identify(self, call: ToolCall) -> str:
        """The same for the events before and after a call that writes."""
        return str(call.id)

    @abstractmethod
    def refusal(self, reason: str) -> Json: ...

    def run(self, visit: Visit, asked: Shell) -> ShellResult:
        return visit.run(asked, asked.script, asked.script)


class PreToolUseTranslator(Translator):
    """For Claude Code's form of a hook's answer, which Codex has too."""

    def output(self, **fields: object) -> Json:
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **fields}}

    def refusal(self, reason: str) -> Json:
        return self.output(permissionDecision="deny", permissionDecisionReason=reason)
