"""Keeping a repeating timer from failing calls that no signal can interrupt outside.

Until the guard has received a trapped call, a signal ends it with EINTR. SA_RESTART would cure that,
but would also restart the reads that the timer is there to interrupt. So a process is traced while
such a timer runs, and at each signal only a call that was waiting for the guard is set to restart.
"""

import contextlib
import ctypes
import fcntl
import os
import signal
import threading
import time

from ..syscalls import NUMBERS
from . import tracing
from .call import LET_THROUGH, Handler, TrappedCall
from .caller import signed
from .filters import ALWAYS_TRAPPED, WRITING_FLAGS
from .tracing import ORIG_RAX, RAX, RDX, RSI, ptrace

MAX_TRACED = 64
# A timer that is quicker than the tracer would leave the program no time to run.
_MAX_STOPS_IN_PLACE = 50
_FOLLOW_THREADS, _GROUP_STOP = 8, 128
# The kernel's ERESTARTSYS and ERESTARTNOINTR, and the number of no call.
_RESTART_IF_ASKED, _RESTART_ALWAYS, _NO_CALL = (value % 2**64 for value in (-512, -513, -1))
_LET_THROUGH_AT_ONCE = ("chdir", "inotify_add_watch", "kill", "rt_sigaction", "setitimer", "timer_settime")
_NEVER_BLOCKING = {NUMBERS.get(name) for name in (*ALWAYS_TRAPPED, *_LET_THROUGH_AT_ONCE)}
_WALL_CLOCKS = (time.CLOCK_REALTIME, time.CLOCK_MONOTONIC, time.CLOCK_BOOTTIME)
_REAL_TIMER = -1

# The repeating timers of each traced process. A process has one tracer, whichever guard serves it.
_timers: dict[int, set[int]] = {}
_lock = threading.Lock()


def _set_timer(call: TrappedCall, timer: int, setting: int) -> int:
    with contextlib.suppress(OSError):  # The kernel reports a bad address itself.
        process = call.caller.process()
        interval_and_start = call.read(setting, 32) if setting else bytes(32)
        repeats = any(interval_and_start[:16]) and any(interval_and_start[16:])
        with _lock:
            if not repeats or _counts_processor_time(process, timer):
                _timers.get(process, set()).discard(timer)
            elif process in _timers:
                _timers[process].add(timer)
            elif len(_timers) < MAX_TRACED:
                _timers[process], attached = {timer}, threading.Event()
                threading.Thread(
                    target=_trace, args=(call, process, attached), name="timers", daemon=True
                ).start()
                attached.wait()
    return LET_THROUGH


def _counts_processor_time(process: int, timer: int) -> bool:
    """A profiler's timer does not fire in a thread that waits."""
    if timer == _REAL_TIMER:
        return False
    with contextlib.suppress(FileNotFoundError), open(f"/proc/{process}/timers") as listing:
        clock = f"\n{listing.read()}".partition(f"\nID: {timer}\n")[2].partition("ClockID:")[2].split()
        return not clock or int(clock[0]) not in _WALL_CLOCKS
    return False


def _trace(call: TrappedCall, process: int, attached: threading.Event) -> None:
    try:
        with contextlib.suppress(OSError):  # It has ended.
            try:
                for thread in os.listdir(f"/proc/{process}/task"):
                    with contextlib.suppress(OSError):  # That one has ended, or has a debugger.
                        ptrace(tracing.SEIZE, int(thread), 0, _FOLLOW_THREADS)
                call.context.listener.require_waiting(call.id)
            finally:
                attached.set()
            _follow(_timers[process])
    finally:
        with _lock:
            del _timers[process]


def _follow(timers: set[int]) -> None:
    registers, earlier, stops_in_place = tracing.Registers(), b"", 0
    while timers and stops_in_place < _MAX_STOPS_IN_PLACE:
        thread, status = os.waitpid(-1, tracing.ANY_THREAD | tracing.OWN_TRACEES)
        if not os.WIFSTOPPED(status):
            continue
        number, event = os.WSTOPSIG(status), status >> 16
        with contextlib.suppress(ProcessLookupError):  # It was killed meanwhile.
            if event:
                stays_stopped = event == _GROUP_STOP and number != signal.SIGTRAP
                ptrace(tracing.LISTEN if stays_stopped else tracing.CONTINUE, thread)
                continue
            ptrace(tracing.GET_REGISTERS, thread, 0, registers)
            in_place = registers[ORIG_RAX] == _NO_CALL and bytes(registers) == earlier
            earlier, stops_in_place = bytes(registers), stops_in_place + 1 if in_place else 0
            if registers[RAX] == _RESTART_IF_ASKED and _was_waiting_for_guard(registers):
                registers[RAX] = _RESTART_ALWAYS
                ptrace(tracing.SET_REGISTERS, thread, 0, registers)
            ptrace(tracing.CONTINUE, thread, 0, number)


def _was_waiting_for_guard(registers: "ctypes.Array[ctypes.c_ulong]") -> bool:
    """Where the guard itself waits, as for a pipe's reader, it answers with a plain EINTR."""
    number = registers[ORIG_RAX]
    if number in (NUMBERS["open"], NUMBERS["openat"]):
        return bool(registers[RSI if number == NUMBERS["open"] else RDX] & WRITING_FLAGS)
    if number == NUMBERS["flock"]:
        return bool(registers[RSI] & fcntl.LOCK_NB)
    if number == NUMBERS["fcntl"]:
        return signed(registers[RSI]) == fcntl.F_OFD_SETLK
    return number in _NEVER_BLOCKING


HANDLERS: dict[str, Handler] = {
    "setitimer": lambda call, _kind, setting, *_: _set_timer(call, _REAL_TIMER, setting),
    "timer_settime": lambda call, timer, _flags, setting, *_: _set_timer(call, signed(timer), setting),
}
