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
from . import tracing
from .call import TrappedCall
from .proc import process_fields
from .tracing import ORIG_RAX, RAX, RDI, RDX, RIP, RSI, ptrace

_MARK_CALLS = 1
_AT_CALL = signal.SIGTRAP | 0x80
# The length of x86-64's `syscall` instruction.
_INSTRUCTION_BYTES = 2


def would_acquire(call: TrappedCall, flags: int) -> bool:
    if not tracing.AVAILABLE or flags & (os.O_NOCTTY | os.O_ACCMODE) != os.O_RDWR:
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
            ptrace(tracing.SEIZE, call.thread, 0, _MARK_CALLS)
            call.context.listener.require_waiting(call.id)
            ptrace(tracing.INTERRUPT, call.thread)
        finally:
            attached.set()
        os.waitpid(call.thread, tracing.ANY_THREAD)
        ptrace(tracing.DETACH, call.thread, 0, _claim(call.thread, descriptor))


def _claim(thread: int, descriptor: int) -> int:
    """Returns the signal that came in between and must still be delivered, or 0."""
    saved, mask = tracing.Registers(), (ctypes.c_ulong * 1)()
    ptrace(tracing.GET_REGISTERS, thread, 0, saved)
    if saved[RAX] != descriptor:
        return 0
    claiming = tracing.Registers(*saved)
    claiming[RAX], claiming[ORIG_RAX] = syscalls.NUMBERS["ioctl"], -1
    claiming[RDI], claiming[RSI], claiming[RDX] = descriptor, termios.TIOCSCTTY, 0
    claiming[RIP] -= _INSTRUCTION_BYTES
    ptrace(tracing.GET_MASK, thread, 8, mask)
    ptrace(tracing.SET_MASK, thread, 8, (ctypes.c_ulong * 1)(-1))
    ptrace(tracing.SET_REGISTERS, thread, 0, claiming)
    for _ in ("into the call", "out of it"):
        ptrace(tracing.TO_NEXT_CALL, thread)
        stop = os.waitpid(thread, tracing.ANY_THREAD)[1] >> 8
        if stop != _AT_CALL:
            break
    ptrace(tracing.SET_REGISTERS, thread, 0, saved)
    ptrace(tracing.SET_MASK, thread, 8, mask)
    return stop if stop < signal.NSIG else 0
