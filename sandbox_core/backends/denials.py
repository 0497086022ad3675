"""Guessing from error text what a command was refused, for backends that cannot hold it.

A guess only ever leads to a prompt, and only if `decide()` agrees that the path is not allowed.
"""

import os
import re
from collections.abc import Iterator
from itertools import islice

from ..host.requests import path_request
from ..policy.decide import decide
from ..policy.model import Policy
from ..policy.types import Action, Request

MAX_LINES = 200
MAX_LINE_LENGTH = 8192
# Each name is looked for in the line and the command again.
MAX_NAMES = 16

_READ_ONLY = re.compile(r"read-only file system|EROFS|resource busy|EBUSY", re.IGNORECASE)
_REFUSED = re.compile(r"permission denied|operation not permitted|EACCES|EPERM", re.IGNORECASE)
_MISSING = re.compile(
    r"no such file|directory nonexistent|ENOENT|not found|can't cd|cannot find", re.IGNORECASE
)
_WRITING = re.compile(
    r"\b(creat\w*|writ\w*|touch|mkdir|mkstemp|remove|unlink|rmdir|move|rename|overwrite|tee|lock)\b",
    re.IGNORECASE,
)
_QUOTED = re.compile(r"['\"`‘“]([^'\"`‘’“”]+)['\"’”]")
_PATH_WORD = re.compile(r"(?<![^\s(=])[\w.~-]*/[^\s:,)]+")


def suspected_requests(policy: Policy, stderr: str, command: str, cwd: str) -> list[Request]:
    found: dict[Request, None] = {}
    for line in stderr.splitlines()[-MAX_LINES:]:
        line = line[:MAX_LINE_LENGTH]
        if "\0" in line or not (_READ_ONLY.search(line) or _REFUSED.search(line) or _MISSING.search(line)):
            continue
        for name in islice(_names_in(line), MAX_NAMES):
            if request := _refused(policy, line, name, command, cwd):
                found[request] = None
                break
    return list(found)


def _names_in(line: str) -> Iterator[str]:
    # The last name is the destination in messages of cp, mv and ln.
    yield from reversed(_QUOTED.findall(line))
    # The first field names the program, and the last one is the error.
    fields = line.split(": ")[1:-1] or line.split(": ")[:1]
    for field in reversed(fields):
        yield field.removeprefix("cannot create ").removeprefix("cannot open ")
    yield from reversed(_PATH_WORD.findall(line))


def _refused(policy: Policy, line: str, name: str, command: str, cwd: str) -> Request | None:
    if (
        not name
        or name.isspace()
        or (" " in name and not name.startswith(("/", ".")) and f"'{name}'" not in line)
    ):
        return None
    path = os.path.join(cwd, name)
    redirected = re.search(rf">\|?\s*['\"]?{re.escape(name)}(?![\w/.-])", command)
    wording = line.replace(name, "")
    writing = bool(redirected or _READ_ONLY.search(line) or _WRITING.search(wording))
    read = path_request(Action.READ, path)
    hidden = not decide(policy, read).allowed
    if not writing and hidden and os.path.lexists(read.target):
        return read
    if _MISSING.search(line):
        # In a folder that the sandbox shows, or that the host lacks too, the error was true.
        could_be_ours = writing and hidden and os.path.isdir(os.path.dirname(read.target))
    else:
        could_be_ours = writing or "/" in name or os.path.lexists(read.target)
        # A file that its mode keeps from the user is not the sandbox's doing.
        could_be_ours &= not os.path.lexists(read.target) or os.access(read.target, os.W_OK)
    write = path_request(Action.WRITE, path)
    return write if could_be_ours and not decide(policy, write).allowed else None
