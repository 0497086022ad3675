"""System V IPC with no IPC namespace. The host's objects are like another user's: listed, but closed.

The guard makes each object, and so knows its id. Ids are in registers, so a call on one of the
session's can be let through.
"""

from functools import partial

from .call import LET_THROUGH, Handler, TrappedCall
from .caller import signed
from .ipc_objects import IPC_RMID, IPC_STAT

_IPC_INFO = 3
# Each kind's STAT, INFO and STAT_ANY, which tell no more than /proc/sysvipc.
_LISTING = {"shm": (13, 14, 15), "sem": (18, 19, 20), "msg": (11, 12, 13)}


def _get(kind: str, call: TrappedCall, key: int, size: list[int], flags: int) -> int:
    return call.context.guard_group.ipc_objects.get(kind, signed(key), size, signed(flags))


def _use(kind: str, call: TrappedCall, number: int, *_: int) -> int:
    call.context.guard_group.ipc_objects.require_ours(kind, signed(number))
    return LET_THROUGH


def _control(kind: str, call: TrappedCall, number: int, command: int, *_: int) -> int:
    if signed(command) in (IPC_STAT, _IPC_INFO, *_LISTING[kind]):
        return LET_THROUGH
    if signed(command) != IPC_RMID:
        return _use(kind, call, number)
    call.context.guard_group.ipc_objects.remove(kind, signed(number))
    return 0


HANDLERS: dict[str, Handler] = {
    "shmget": lambda call, key, size, flags, *_: _get("shm", call, key, [size], flags),
    "semget": lambda call, key, count, flags, *_: _get("sem", call, key, [count], flags),
    "msgget": lambda call, key, flags, *_: _get("msg", call, key, [], flags),
    "shmctl": partial(_control, "shm"),
    "semctl": lambda call, number, _index, command, *_: _control("sem", call, number, command),
    "msgctl": partial(_control, "msg"),
    **{name: partial(_use, name[:3]) for name in ("shmat", "semop", "semtimedop", "msgsnd", "msgrcv")},
}
