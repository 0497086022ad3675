"""Opening devices, terminals and /proc files. No rule applies: a few are harmless, and the rest closed."""

import contextlib
import errno
import fcntl
import os
import re
import stat
import struct
from collections.abc import Iterator

from ..syscalls import failure
from . import controlling_terminal
from .call import TrappedCall
from .caller import own_link
from .places import Place
from .proc import open_files, process_fields

# null, zero, full, random and urandom.
_HARMLESS = frozenset(os.makedev(1, minor) for minor in (3, 5, 7, 8, 9))
_OWN_TERMINAL, _NEW_TERMINAL = os.makedev(5, 0), os.makedev(5, 2)
_PSEUDO_TERMINAL_MAJOR = 136
_TIOCGPTN = 0x80045430
_TERMINAL = re.compile(r"/dev/pts/([0-9]+|ptmx)")
_THREAD_NAME = re.compile(r"/proc/self/task/[0-9]+/comm")
_PROCESS_SETTINGS = ("/proc/self/comm", "/proc/self/oom_score_adj", "/proc/self/coredump_filter")
MAX_TERMINALS = 256


def reopen(call: TrappedCall, handle: int, flags: int) -> int:
    """Open the file behind a descriptor anew, without waiting, and never as the guard's own terminal."""
    safely = flags & ~(os.O_CREAT | os.O_EXCL | os.O_NOFOLLOW) | os.O_NOCTTY | os.O_NONBLOCK
    opened = call.keep(os.open(own_link(handle), safely))
    os.set_blocking(opened, not flags & os.O_NONBLOCK)
    return opened


def is_harmless_or_terminal(found: os.stat_result) -> bool:
    device = found.st_rdev
    is_terminal = device == _OWN_TERMINAL or os.major(device) == _PSEUDO_TERMINAL_MAJOR
    return stat.S_ISCHR(found.st_mode) and (is_terminal or device in _HARMLESS)


def open_device(call: TrappedCall, place: Place, flags: int) -> int:
    handle = place.handle(call)
    found = os.fstat(handle)
    device = found.st_rdev if stat.S_ISCHR(found.st_mode) else None
    if device in _HARMLESS:
        return call.hand_over(reopen(call, handle, flags), flags, close_first=False)
    if device == _OWN_TERMINAL:
        return call.hand_over(reopen(call, _controlling_terminal(call), flags), flags, close_first=True)
    if device == _NEW_TERMINAL:
        return _new_terminal(call, flags)
    call.gatekeeper.remark(f"The sandbox does not open devices such as {place.path}.")
    raise failure(errno.EACCES)


def open_virtual(call: TrappedCall, path: str, flags: int) -> int:
    if path == "/dev/pts/ptmx":
        return _new_terminal(call, flags)
    if _TERMINAL.fullmatch(path):
        handle = _terminal_named(call, path)
    elif path == "/dev/console" and call.context.isolation.private_devices:
        handle = _controlling_terminal(call)
    elif _THREAD_NAME.fullmatch(path):  # The kernel lets only the thread's own process write there.
        own = call.caller.process_inside()
        handle = call.keep(os.open(f"/proc/{call.thread}/root" + path.replace("self", own), os.O_PATH))
    elif path in _PROCESS_SETTINGS:
        handle = call.keep(os.open(path.replace("self", str(call.thread)), os.O_PATH))
    else:
        raise failure(errno.EACCES)
    number = call.hand_over(reopen(call, handle, flags), flags, close_first=True)
    if _TERMINAL.fullmatch(path) and controlling_terminal.would_acquire(call, flags):
        controlling_terminal.acquire_on_return(call, number)
    return number


def _new_terminal(call: TrappedCall, flags: int) -> int:
    root = f"/proc/{call.thread}/root" if call.context.isolation.private_devices else ""
    master = call.keep(os.open(f"{root}/dev/ptmx", flags & ~(os.O_CREAT | os.O_NOFOLLOW) | os.O_NOCTTY))
    if not root:
        # The handle stays with this terminal, and is useless once its number goes to another.
        path = "/dev/pts/{}".format(*struct.unpack("I", fcntl.ioctl(master, _TIOCGPTN, bytes(4))))
        terminals = call.context.terminals
        if path in terminals or len(terminals) >= MAX_TERMINALS:
            os.close(terminals.pop(path if path in terminals else next(iter(terminals))))
        terminals[path] = os.open(path, os.O_PATH)
    return call.hand_over(master, flags, close_first=True)


def _terminal_named(call: TrappedCall, path: str) -> int:
    if call.context.isolation.private_devices:
        with contextlib.suppress(FileNotFoundError):
            return call.keep(os.open(f"/proc/{call.thread}/root{path}", os.O_PATH | os.O_NOFOLLOW))
    elif path in call.context.terminals:
        return call.context.terminals[path]
    with contextlib.suppress(OSError):
        if os.readlink(own_link(handle := _controlling_terminal(call))) == path:
            return handle
    raise failure(errno.EACCES)


def _controlling_terminal(call: TrappedCall) -> int:
    """/proc gives only the device's number, which each /dev/pts reuses, so find it among open files."""
    session, device = map(int, process_fields(call.thread)[3:5])
    for path in _likely_terminals(call, session) if device else ():
        with contextlib.suppress(OSError):
            handle = call.keep(os.open(path, os.O_PATH))
            found = os.fstat(handle)
            if stat.S_ISCHR(found.st_mode) and found.st_rdev == device:
                return handle
    raise failure(errno.ENXIO)


def _likely_terminals(call: TrappedCall, session_leader: int) -> Iterator[str]:
    for process in (call.thread, session_leader):
        files = open_files(process).items()
        yield from (link for link, target in files if target.startswith(("/dev/pts/", "/dev/console")))
    if call.context.isolation.private_devices:
        yield f"/proc/{call.thread}/root/dev/console"
