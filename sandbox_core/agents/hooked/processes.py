"""Finding the agent's own process, above the hook or shell that it started."""

import os
import sys
from dataclasses import dataclass

from ...errors import SessionError

_SHELLS = frozenset({"sh", "bash", "dash", "zsh", "fish", "ksh", "busybox"})


@dataclass(frozen=True)
class Process:
    pid: int
    parent: int
    program: str
    cwd: str


def agent_above(pid: int) -> Process:
    """The nearest ancestor that is not a shell."""
    process = _look_up(_look_up(pid).parent)
    while os.path.basename(process.program) in _SHELLS and process.parent > 1:
        process = _look_up(process.parent)
    return process


def _look_up(pid: int) -> Process:
    if sys.platform == "darwin":
        import psutil

        found = psutil.Process(pid)
        return Process(pid, found.ppid(), found.exe(), found.cwd())
    from ...linux.guard.proc import process_fields

    try:
        parent = int(process_fields(pid)[1])
        return Process(pid, parent, os.readlink(f"/proc/{pid}/exe"), os.readlink(f"/proc/{pid}/cwd"))
    except OSError as error:
        raise SessionError(f"Cannot find the agent's process ({error.strerror}), so nothing runs.") from None
