"""ptrace on x86-64. Only the thread that seized a process may act on it, and its end lets go of it."""

import ctypes

from .. import syscalls

AVAILABLE = syscalls.MACHINE == "x86_64"
CONTINUE, GET_REGISTERS, SET_REGISTERS, DETACH, TO_NEXT_CALL = 7, 12, 13, 17, 24
SEIZE, INTERRUPT, LISTEN, GET_MASK, SET_MASK = 0x4206, 0x4207, 0x4208, 0x420A, 0x420B
# For `waitpid`.
ANY_THREAD, OWN_TRACEES = 0x40000000, 0x20000000
# `user_regs_struct`.
Registers = ctypes.c_ulong * 27
RAX, RDX, RSI, RDI, ORIG_RAX, RIP = 10, 12, 13, 14, 15, 16

_ptrace = ctypes.CDLL(None, use_errno=True).ptrace


def ptrace(request: int, thread: int, address: int = 0, data: object = 0) -> None:
    word = ctypes.c_long(data) if isinstance(data, int) else data
    if _ptrace(request, thread, ctypes.c_long(address), word) < 0:
        raise syscalls.last_error()
