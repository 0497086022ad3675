"""OpenCode's tools, as questions for the session."""

from collections.abc import Mapping
from typing import Any

from ...policy.file_rules import Scratch
from ...policy.patterns import escape_glob
from ..hooked.agent import PATIENCE_SECONDS
from ..hooked.patches import approved_patch
from ..hooked.tool_call import ToolCall
from ..hooked.translator import Json, Translator
from ..hooked.visit import Visit
from .file_tools import FILE_TOOLS

# They stay within the conversation, or start calls that come to the plugin in turn.
_HARMLESS = frozenset(
    {"task", "todowrite", "todoread", "question", "skill", "invalid", "plan_enter", "plan_exit"}
)
_DEFAULT_MILLISECONDS = 120_000


class OpenCodeTranslator(Translator):
    def readable(self, visit: Visit) -> list[str]:
        home = escape_glob(visit.locations.home)
        skills = (f"{home}/{folder}/skills" for folder in (".config/opencode", ".claude", ".agents"))
        return [f"{escape_glob(_data(visit))}/tool-output", *skills]

    def scratch(self, visit: Visit, event: Mapping[str, Any]) -> Scratch:
        return Scratch(writable=(f"{_data(visit)}/plans", f"{visit.locations.project}/.opencode/plans"))

    def answer(self, call: ToolCall) -> Json:
        changes: Json = {}
        match call.name:
            case name if name in FILE_TOOLS:
                return {"result": FILE_TOOLS[name](call)}
            case "bash":
                call.visit.announce(
                    call.text("command"), call.number("timeout", _DEFAULT_MILLISECONDS) / 1000
                )
                changes["timeout"] = PATIENCE_SECONDS * 1000
            case "apply_patch":
                changes["patchText"] = approved_patch(call, call.text("patchText"))
            case "webfetch":
                call.may_fetch(call.text("url"))
            case _:
                call.may_run(harmless=call.name in _HARMLESS)
        return {"changes": changes}

    def refusal(self, reason: str) -> Json:
        return {"error": reason}


def _data(visit: Visit) -> str:
    return (visit.environ.get("XDG_DATA_HOME") or f"{visit.locations.home}/.local/share") + "/opencode"


TRANSLATOR = OpenCodeTranslator()
