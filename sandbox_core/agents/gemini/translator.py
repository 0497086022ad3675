"""Gemini CLI's tools, as questions for the session."""

import os
import re
from collections.abc import Mapping
from typing import Any

from ...errors import RefusedError
from ...policy.file_rules import Scratch
from ...policy.patterns import escape_glob
from ..hooked.tool_call import ToolCall, replacement
from ..hooked.translator import Json, Translator
from ..hooked.visit import Visit
from .policy import CHECKED_TOOLS, SEARCHES, stamp

# They stay within the conversation, or start calls that come to the hook in turn.
_HARMLESS = frozenset(
    """activate_skill ask_user complete_task enter_plan_mode exit_plan_mode get_internal_docs invoke_agent
    update_topic write_todos list_background_processes read_background_output tracker_add_dependency
    tracker_create_task tracker_get_task tracker_list_tasks tracker_update_task
    tracker_visualize""".split()  # noqa: SIM905
)
# For a command this long Gemini shows its description, which lets the user see more than our shell's path.
_LONG_COMMAND = 151
_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}")


class GeminiTranslator(Translator):
    def readable(self, visit: Visit) -> list[str]:
        return [f"{escape_glob(visit.locations.home)}/{folder}/skills" for folder in (".gemini", ".agents")]

    def scratch(self, visit: Visit, event: Mapping[str, Any]) -> Scratch:
        # The transcript is `.gemini/tmp/PROJECT/chats/NAME`.
        own, found, _ = os.path.realpath(str(event.get("transcript_path") or "/")).rpartition("/chats/")
        return (
            Scratch(writable=(own,)) if found and os.path.dirname(own).endswith("/.gemini/tmp") else Scratch()
        )

    def answer(self, call: ToolCall) -> Json:
        match call.name:
            case "run_shell_command":
                command = call.text("command")
                changes = {"command": call.wrapped(command).ljust(_LONG_COMMAND), "description": command}
            case "read_file":
                changes = {"file_path": call.may_read(_path(call, "file_path"))}
            case "list_directory":
                changes = {"dir_path": call.may_read(_path(call, "dir_path"))}
            case "write_file":
                changes = {"file_path": call.may_write(_path(call, "file_path"), call.text("content"))}
            case "replace":
                path = _path(call, "file_path")
                shown = replacement(path, call.text("old_string"), call.text("new_string"))
                changes = {"file_path": call.may_edit(path, shown)}
            case "web_fetch":
                call.may_fetch(f"{call.text('url', '')} {call.text('prompt', '')}".strip())
                changes = {}
            case name if name in SEARCHES:
                raise call.no_search()
            case _:
                call.may_run(harmless=call.name in _HARMLESS)
                return {}
        if call.name in CHECKED_TOOLS:
            changes |= stamp(call.visit.scripts)
        return {"hookSpecificOutput": {"hookEventName": "BeforeTool", "tool_input": call.arguments | changes}}

    def identify(self, call: ToolCall) -> str:
        """Its events have no id."""
        return call.to_write[0] if call.to_write else os.path.realpath(_path(call, "file_path"))

    def refusal(self, reason: str) -> Json:
        return {"decision": "deny", "reason": reason}


def _path(call: ToolCall, key: str) -> str:
    """Gemini guesses at a relative path and decodes any, so it is handed one that leaves nothing to do."""
    path = call.absolute(call.text(key))
    if _ESCAPE.search(path + os.path.realpath(path.replace("\0", ""))):
        raise RefusedError(f"{call.name} would decode the % in {path}, and open another file. Use the shell.")
    return path


TRANSLATOR = GeminiTranslator()
