"""Finding out whether the guard can work here."""

import errno
import os
import subprocess
import sys

from ...checks import Check
from .. import syscalls
from ..syscalls import failure
from .caller import Memory
from .filters import deny_filter, trap_filter

NAME = "seccomp listener"
# The filters cannot be taken off again, so a child tries them.
_TRIAL = """
import os, runpy, sys
calls = runpy.run_path(sys.argv[1])
try:
    calls["install_listener"](bytes.fromhex(sys.argv[2]))
    calls["install_filter"](bytes.fromhex(sys.argv[3]))
    os.write(1, b"0 %d\\n" % id(sys))
except OSError as error:
    os.write(1, b"%d 0\\n" % error.errno)
os.read(0, 1)
os._exit(0)
"""
_FIXES = {
    errno.EBUSY: "Another supervisor already has the listener (WSL2's mirrored networking, or an outer "
    "sandbox). Use NAT networking in WSL2, or start Sandgate outside that sandbox.",
    errno.EINVAL: "Upgrade to Linux 5.19 or later.",
}
_OTHER_FIX = "Use a kernel with seccomp, and set kernel.yama.ptrace_scope to 1 or less."


def can_borrow() -> bool:
    """Whether `pidfd_getfd` is allowed. Docker's default profile blocks it."""
    try:
        own = syscalls.call("pidfd_open", os.getpid(), 0)
    except OSError:
        return False
    try:
        os.close(syscalls.pidfd_getfd(own, own))
    except OSError:
        return False
    finally:
        os.close(own)
    return True


def probe_guard(*, required: bool = False, must_borrow: bool = True) -> Check:
    if not syscalls.SUPPORTED:
        return Check(NAME, False, f"{syscalls.MACHINE} is not supported.", "Use x86-64 or arm64.", required)
    try:
        _try_in_child()
        if must_borrow and not can_borrow():
            return Check(
                NAME, False, "pidfd_getfd is blocked.", "Give the container CAP_SYS_PTRACE.", required
            )
    except OSError as error:
        detail = f"Calls cannot be held: {error.strerror}."
        return Check(NAME, False, detail, _FIXES.get(error.errno or 0, _OTHER_FIX), required)
    return Check(NAME, True, "Writes and connections are held while you decide.", required=required)


def _try_in_child() -> None:
    argv = [
        sys.executable,
        "-I",
        "-S",
        "-B",
        "-c",
        _TRIAL,
        syscalls.__file__,
        trap_filter().hex(),
        deny_filter().hex(),
    ]
    with subprocess.Popen(
        argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as child:
        assert child.stdout is not None
        error, address = map(int, child.stdout.readline().split() or (errno.ECHILD, 0))
        if error:
            raise failure(error)
        Memory().read(child.pid, address, 1)
