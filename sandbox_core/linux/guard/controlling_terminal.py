"""A session leader that opens a terminal makes it its controlling one, but only if it opens it itself.

The guard opened it instead. So the caller is stopped on its way out of `open`, made to claim the
terminal with TIOCSCTTY, and put back. That call is its own, under its own filters, and gains it nothing.
"""

import contextlib
import ctypes
import os
import signal
import termios
import threading

from .. import syscalls
from .call import TrappedCall
from .proc import process_fields

_GET_REGISTERS, _SET_REGISTERS, _DETACH, _TO_NEXT_CALL = 12, 13, 17, 24
_SEIZE, _INTERRUPT, _GET_MASK, _SET_MASK = 0x4206, 0x4207, 0x420A, 0x420B
_MARK_CALLS = 1
_AT_CALL = signal.SIGTRAP | 0x80
_ANY_THREAD = 0x40000000
# x86-64's `user_regs_struct`, and the length of its `syscall` instruction.
_Registers = ctypes.c_ulong * 27
_RAX, _RDX, _RSI, _RDI, _ORIG_RAX, _RIP = 10, 12, 13, 14, 15, 16
_INSTRUCTION_BYTES = 2


def would_acquire(call: TrappedCall, flags: int) -> bool:
    if syscalls.MACHINE != "x86_64" or flags & (os.O_NOCTTY | os.O_ACCMODE) != os.O_RDWR:
        return False
    session, terminal = map(int, process_fields(call.thread)[3:5])
    return not terminal and session == call.caller.process()


def acquire_on_return(call: TrappedCall, descriptor: int) -> None:
    """Call this before the answer. A thread of its own does the rest, so the guard never waits for it."""
    attached = threading.Event()
    threading.Thread(target=_trace, args=(call, descriptor, attached), name="terminal", daemon=True).start()
    attached.wait()


def _trace(call: TrappedCall, descriptor: int, attached: threading.Event) -> None:
    # It may have died, or have a debugger already. The end of this thread lets go of it in any case.
    with contextlib.suppress(OSError):
        try:
            _ptrace(_SEIZE, call.thread, 0, _MARK_CALLS)
            call.context.listener.require_waiting(call.id)
            _ptrace(_INTERRUPT, call.thread)
        finally:
            attached.set()
        os.waitpid(call.thread, _ANY_THREAD)
        _ptrace(_DETACH, call.thread, 0, _claim(call.thread, descriptor))


def _claim(thread: int, descriptor: int) -> int:
    """Returns the signal that came in between and must still be delivered, or 0."""
    saved, mask = _Registers(), (ctypes.c_ulong * 1)()
    _ptrace(_GET_REGISTERS, thread, 0, saved)
    if saved[_RAX] != descriptor:
        return 0
    claiming = _Registers(*saved)
    claiming[_RAX], claiming[_ORIG_RAX] = syscalls.NUMBERS["ioctl"], -1
    claiming[_RDI], claiming[_RSI], claiming[_RDX] = descriptor, termios.TIOCSCTTY, 0
    claiming[_RIP] -= _INSTRUCTION_BYTES
    _ptrace(_GET_MASK, thread, 8, mask)
    _ptrace(_SET_MASK, thread, 8, (ctypes.c_ulong * 1)(-1))
    _ptrace(_SET_REGISTERS, thread, 0, claiming)
    for _ in ("into the call", "out of it"):
        _ptrace(_TO_NEXT_CALL, thread)
        stop = os.waitpid(thread, _ANY_THREAD)[1] >> 8
        if stop != _AT_CALL:
            break
    _ptrace(_SET_REGISTERS, thread, 0, saved)
    _ptrace(_SET_MASK, thread, 8, mask)
    return stop if stop < signal.NSIG else 0


def _ptrace(request: int, thread: int, address: int = 0, data: object = 0) -> None:
    if ctypes.CDLL(None, use_errno=True).ptrace(request, thread, ctypes.c_long(address), _word(data)) < 0:
        raise syscalls.last_error()


def _word(data: object) -> object:
    return ctypes.c_long(data) if isinstance(data, int) else data
