"""Codex's tools, as questions for the session."""

import os

from ...policy.patterns import escape_glob
from ..hooked.patches import approved_patch
from ..hooked.tool_call import ToolCall
from ..hooked.translator import Json, PreToolUseTranslator
from ..hooked.visit import Visit
from .agent import config_folder

# They stay within the conversation, or start calls that come to the hook in turn.
_HARMLESS = frozenset(
    """update_plan request_user_input tool_search write_stdin get_goal create_goal update_goal spawn_agent
    send_input send_message followup_task resume_agent wait_agent wait close_agent list_agents
    interrupt_agent""".split()  # noqa: SIM905
)


class CodexTranslator(PreToolUseTranslator):
    def readable(self, visit: Visit) -> list[str]:
        own = escape_glob(config_folder(visit.environ, visit.locations.home))
        # It puts its own `rg`, and links to its own program, on the PATH of commands.
        program = visit.process.program
        tools = f"{os.path.dirname(os.path.dirname(program))}/codex-path"
        skills = f"{escape_glob(visit.locations.home)}/.agents/skills"
        return [
            f"{own}/tmp",
            f"{own}/skills",
            f"{own}/plugins/cache",
            skills,
            escape_glob(program),
            escape_glob(tools),
        ]

    def answer(self, call: ToolCall) -> Json:
        match call.name:
            case "Bash":
                changes = {"command": call.wrapped(call.text("command"))}
            case "apply_patch":
                changes = {"command": approved_patch(call, call.text("command"))}
            case "view_image":
                changes = {"path": call.may_read(call.absolute(call.text("path")))}
            case _:
                call.may_run(harmless=call.name in _HARMLESS)
                return {}
        if call.arguments | changes == call.arguments:
            return {}
        return self.output(permissionDecision="allow", updatedInput=call.arguments | changes)


TRANSLATOR = CodexTranslator()
