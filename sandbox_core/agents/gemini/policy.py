"""Rules for Gemini's own policy engine, which sees each call after the hook has.

They refuse whatever lacks the hook's mark. So nothing runs where Gemini leaves hooks out, as it does in a
folder that it does not trust.
"""

import json
import os
import shlex
from pathlib import Path

from ..hooked.scripts import Scripts

SEARCHES = ("grep_search", "glob", "read_many_files")
CHECKED_TOOLS = ("read_file", "list_directory", "write_file", "replace", "web_fetch")
# Patterns are matched against a call's arguments as JSON, sorted by name, so the capital puts it first.
_ARGUMENT = "Sandgate"
_BEFORE_THE_MARK = len(f'{{\0"{_ARGUMENT}":"')
_UNSEEN = "[sandgate] Its hook did not see this call. Gemini runs hooks only in a folder that you trust."

_POLICY = """\
[[rule]]
toolName = "run_shell_command"
commandPrefix = {prefix}
modes = ["default", "autoEdit", "yolo"]
decision = "allow"
priority = 900

[[rule]]
toolName = {others}
decision = "deny"
priority = 800
denyMessage = "{unseen}"

[[rule]]
toolName = {checked}
argsPattern = '{unmarked}'
decision = "deny"
priority = 800
denyMessage = "{unseen}"
"""


def stamp(scripts: Scripts) -> dict[str, str]:
    """An argument that the hook adds to a call that it has passed. Its value cannot be guessed."""
    path = Path(scripts.folder, "stamp")
    if not path.exists():
        scripts.put(str(path), os.urandom(5).hex())
    return {_ARGUMENT: path.read_text()}


def policy_text(scripts: Scripts) -> str:
    return _POLICY.format(
        prefix=json.dumps(shlex.quote(scripts.shell), ensure_ascii=False),
        others=json.dumps(["run_shell_command", *SEARCHES]),
        checked=json.dumps(CHECKED_TOOLS),
        unmarked=_lacking(stamp(scripts)[_ARGUMENT]),
        unseen=_UNSEEN,
    )


def _lacking(mark: str) -> str:
    """A rule that allowed the marked calls would override the user's own rules, and RE2 has no `(?!`."""
    differs = (f".{{{place}}}[^{digit}]" for place, digit in enumerate(mark, _BEFORE_THE_MARK))
    return f"^(?:.{{0,{_BEFORE_THE_MARK + len(mark)}}}$|{'|'.join(differs)})"
