"""Calls about processes. Their targets are in registers, so they can be let through after a check."""

import contextlib
import errno
import itertools
import os
import signal
import struct

from ..syscalls import failure
from . import timers
from .call import LET_THROUGH, Handler, TrappedCall
from .caller import signed
from .filters import AIMED_CALLS, LOCK_COMMANDS, SIGNAL_CALLS
from .proc import UNREADABLE, all_processes, ancestors, process_behind, process_fields

_SA_RESTART = 0x10000000
_LAST_SPECIAL_HANDLER = 1  # SIG_DFL and SIG_IGN
_PRIO_PROCESS, _IOPRIO_WHO_PROCESS = 0, 1


def _restart_after_child_signal(call: TrappedCall, _number: int, action: int, *_: int) -> int:
    """Add SA_RESTART to a SIGCHLD handler.

    A signal can interrupt a trapped call until the guard has received it. Without this, dash fails
    to open a file whenever a background job ends at that moment.
    """
    with contextlib.suppress(OSError):  # The action may lie in memory that cannot be written.
        handler, flags = struct.unpack("QQ", call.read(action, 16))
        if handler > _LAST_SPECIAL_HANDLER and not flags & _SA_RESTART:
            call.write(action + 8, struct.pack("Q", flags | _SA_RESTART))
    return LET_THROUGH


def _note_shared_descriptors(call: TrappedCall, *_: int) -> int:
    call.context.shares_descriptors = True
    return LET_THROUGH


def _lock(*_: object) -> int:
    """By the time the guard gets to this call, it has closed its own copy of the descriptor.

    That copy would keep the lock alive after the command has closed the file.
    """
    return LET_THROUGH


def _control_file(call: TrappedCall, _file: int, command: int, owner: int, *_: int) -> int:
    return _lock() if signed(command) in LOCK_COMMANDS else _aimed_at(call, owner)


def _is_sandboxed(call: TrappedCall, pid: int) -> bool:
    """The spawner's children are supervisors. Only what is below them belongs to a command."""
    return call.context.isolation.spawner in ancestors(pid)[1:]


def _aimed_at(call: TrappedCall, pid: int, *_: int) -> int:
    if (pid := signed(pid)) == 0 or _is_sandboxed(call, pid):
        return LET_THROUGH
    raise failure(errno.EPERM if pid < 0 or os.path.exists(f"/proc/{pid}") else errno.ESRCH)


def _aimed_at_one(call: TrappedCall, is_one_process: bool, pid: int) -> int:
    if not is_one_process:
        raise failure(errno.EPERM)
    return _aimed_at(call, pid)


def _kill(call: TrappedCall, pid: int, number: int, *_: int) -> int:
    """The guard sends a signal for another command's job, which Landlock would keep out of reach."""
    pid, number = signed(pid), signed(number)
    if not 0 <= number < signal.NSIG:
        raise failure(errno.EINVAL)
    if pid == 0:  # Each command starts a session, so its groups have no strangers.
        return LET_THROUGH
    if pid == -1:
        raise failure(errno.EPERM)
    member = pid if pid > 0 else _member_of_group(-pid)
    _aimed_at(call, member)
    if _supervisor_of(call, member) == _supervisor_of(call, call.thread):
        return LET_THROUGH
    os.kill(pid, number)
    return 0


def _signal_by_descriptor(
    call: TrappedCall, descriptor: int, number: int, info: int, flags: int, *_: int
) -> int:
    """`kill()` as `killall` spells it. This is trapped only where Landlock confines what is let through."""
    pid = process_behind(call.thread, signed(descriptor))
    if pid is None or info or signed(flags) or not _is_sandboxed(call, pid):
        return LET_THROUGH
    return _kill(call, pid, number)


def _supervisor_of(call: TrappedCall, pid: int) -> int | None:
    line = ancestors(pid)
    return next(
        (child for child, parent in itertools.pairwise(line) if parent == call.context.isolation.spawner),
        None,
    )


def _member_of_group(group: int) -> int:
    for pid in (group, *all_processes()):
        with contextlib.suppress(*UNREADABLE):
            if int(process_fields(pid)[2]) == group:
                return pid
    raise failure(errno.ESRCH)


HANDLERS: dict[str, Handler] = {
    "rt_sigaction": _restart_after_child_signal,
    "clone": _note_shared_descriptors,
    "kill": _kill,
    "pidfd_send_signal": _signal_by_descriptor,
    "setpriority": lambda call, kind, pid, *_: _aimed_at_one(call, signed(kind) == _PRIO_PROCESS, pid),
    "ioprio_set": lambda call, kind, pid, *_: _aimed_at_one(call, signed(kind) == _IOPRIO_WHO_PROCESS, pid),
    "fcntl": _control_file,
    "flock": _lock,
    **timers.HANDLERS,
    **dict.fromkeys((*AIMED_CALLS, *SIGNAL_CALLS), _aimed_at),
}
