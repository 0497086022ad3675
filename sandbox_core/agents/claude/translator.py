"""Claude Code's tools and scripts, as questions for the session."""

import contextlib
import os
import re
import shlex
from collections.abc import Mapping
from typing import Any

from ...files import opening
from ...policy.file_rules import Scratch
from ...policy.patterns import escape_glob
from ..hooked.agent import PATIENCE_SECONDS
from ..hooked.messages import Shell, ShellResult
from ..hooked.tool_call import ToolCall, replacement
from ..hooked.translator import Json, PreToolUseTranslator
from ..hooked.visit import Visit
from .agent import config_folder

# They stay within the conversation, or start calls that come to the hook in turn.
_HARMLESS = frozenset(
    """Agent Task AskUserQuestion EnterPlanMode ExitPlanMode Skill ToolSearch TodoWrite TaskCreate TaskGet
    TaskList TaskUpdate TaskStop TaskOutput ListAgents ReportFindings ScheduleWakeup CronList
    ReadNotifications StructuredOutput""".split()  # noqa: SIM905
)
_DEFAULT_MILLISECONDS = 120_000
_KEEP_FOLDER = " && pwd -P >| "
_FOLDER_FILE = re.compile(r"claude-\w+-cwd")


class ClaudeTranslator(PreToolUseTranslator):
    def readable(self, visit: Visit) -> list[str]:
        own = escape_glob(config_folder(visit.environ, visit.locations.home))
        folders = (
            "shell-snapshots",
            "rm-guard",
            "skills",
            "plugins/cache",
            f"projects/{_slug(visit)}/*/tool-results",
        )
        # In its shell, `grep`, `find` and `rg` are functions that run its own program.
        return [*(f"{own}/{folder}" for folder in folders), escape_glob(visit.process.program)]

    def scratch(self, visit: Visit, event: Mapping[str, Any]) -> Scratch:
        own = config_folder(visit.environ, visit.locations.home)
        temp = visit.environ.get("CLAUDE_CODE_TMPDIR") or visit.environ.get("TMPDIR") or "/tmp"
        temp = f"{os.path.realpath(temp)}/claude-{os.getuid()}/{_slug(visit)}"
        session = os.path.basename(str(event.get("session_id")))
        kept = (f"{own}/plans", f"{own}/projects/{_slug(visit)}/memory", f"{temp}/{session}/scratchpad")
        return Scratch(readable=(temp,), writable=tuple(map(os.path.realpath, kept)))

    def answer(self, call: ToolCall) -> Json:
        changes = _changes(call)
        if all(call.arguments.get(key) == value for key, value in changes.items()):
            return {}
        # With no decision, its own permissions still apply.
        return self.output(updatedInput=call.arguments | changes)

    def run(self, visit: Visit, asked: Shell) -> ShellResult:
        body, _, tail = asked.script.rpartition(_KEEP_FOLDER)
        named = _words(tail) if body else []
        if len(named) != 1 or not _FOLDER_FILE.fullmatch(os.path.basename(named[0])):
            return _run_other(visit, asked)
        # The script saves its last folder for the next command. The sandbox need not write where that goes.
        inside = f"{visit.locations.private_temp}/.{os.path.basename(named[0])}-{os.urandom(4).hex()}"
        result = visit.run(asked, body + _KEEP_FOLDER + shlex.quote(inside), _command_in(body))
        with contextlib.suppress(OSError), open(opening.open_regular(inside, os.O_RDONLY), "rb") as saved:
            os.unlink(inside)
            with open(named[0], "xb") as wanted:
                wanted.write(saved.read(4096))
        return result


def _changes(call: ToolCall) -> Json:
    match call.name:
        case "Bash" | "Monitor" if "command" in call.arguments:
            if call.name == "Monitor" or call.arguments.get("run_in_background"):
                call.visit.announce(call.text("command"), None)
                return {}
            usual = call.visit.environ.get("BASH_DEFAULT_TIMEOUT_MS", "")
            limit = call.number("timeout", int(usual) if usual.isdecimal() else _DEFAULT_MILLISECONDS)
            call.visit.announce(call.text("command"), limit / 1000)
            return {"timeout": PATIENCE_SECONDS * 1000}
        case "Read":
            return {"file_path": call.may_read(_path(call, "file_path"))}
        case "Write":
            return {"file_path": call.may_write(_path(call, "file_path"), call.text("content"))}
        case "Edit":
            path = _path(call, "file_path")
            shown = replacement(path, call.text("old_string"), call.text("new_string"))
            return {"file_path": call.may_edit(path, shown)}
        case "NotebookEdit":
            path = _path(call, "notebook_path")
            return {"notebook_path": call.may_edit(path, replacement(path, "", call.text("new_source", "")))}
        case "Grep" | "Glob":
            raise call.no_search()
        case "WebFetch":
            call.may_fetch(call.text("url"))
        case _:
            call.may_run(harmless=call.name in _HARMLESS)
    return {}


def _run_other(visit: Visit, asked: Shell) -> ShellResult:
    """The prefix also gets the user's hooks and MCP servers."""
    words = _words(asked.script)
    is_wrapped = [os.path.basename(word) for word in words[:2]] == ["sandgate", "run"]
    if is_wrapped and not visit.was_announced(asked.script):
        return ShellResult(status=0, instead=words[2:])
    return visit.run(asked, asked.script, asked.script, is_server=True)


def _command_in(script: str) -> str:
    """The model's command. If the script has an unknown shape, all of it is judged and shown."""
    match _words(script.partition(" && eval ")[2]):
        case [command] | [command, "<", "/dev/null"]:
            return command
    return script


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        return []


def _path(call: ToolCall, key: str) -> str:
    path = call.text(key).strip()
    return call.absolute(call.visit.locations.home + path[1:] if path.startswith("~/") else path)


def _slug(visit: Visit) -> str:
    return re.sub(r"[^a-zA-Z0-9]", "-", visit.locations.project)


TRANSLATOR = ClaudeTranslator()
