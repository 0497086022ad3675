"""Building a Landlock ruleset. It allows no write and no connection: the guard makes those calls."""

import contextlib
import errno
import fcntl
import os
import stat

from ...linux import syscalls
from .reads import ReadPlan

_EXECUTE, _READ_FILE, _READ_FOLDER = 1 << 0, 1 << 2, 1 << 3
_BIND_AND_CONNECT_TCP = 0b11
_SCOPE_SIGNAL = 1 << 1
_NETWORK_SINCE, SIGNALS_SINCE = 4, 6
# How many file rights each version knows: the second adds moves, and the third truncation.
_FILE_RIGHTS = {1: 13, 2: 14, 3: 15}
# Other devices include disks and the user's terminals. Landlock itself closes the private files
# of other processes in /proc.
_ALWAYS_READABLE = ("/proc", "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty")
_SKIPPED = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EACCES, errno.ENOTCONN, errno.ENAMETOOLONG)


def build_ruleset(plan: ReadPlan, version: int, stdin: int | None = None) -> int:
    ruleset = syscalls.landlock_create_ruleset(
        files=(1 << _FILE_RIGHTS[min(version, 3)]) - 1,
        network=_BIND_AND_CONNECT_TCP if version >= _NETWORK_SINCE else 0,
        scopes=_SCOPE_SIGNAL if version >= SIGNALS_SINCE else 0,
    )
    try:
        for path in (*_ALWAYS_READABLE, *plan.granted):
            _allow(ruleset, path, _EXECUTE | _READ_FILE | _READ_FOLDER)
        for path in plan.split:
            _allow(ruleset, path, _READ_FOLDER)
        if stdin is not None:
            _allow_reopening(ruleset, stdin)
    except OSError:
        os.close(ruleset)
        raise
    return ruleset


def _allow(ruleset: int, path: str, rights: int) -> None:
    """A path through a symlink is skipped, since a command may have planted that."""
    try:
        handle = syscalls.openat2(syscalls.AT_FDCWD, path, os.O_PATH, syscalls.RESOLVE_NO_SYMLINKS)
    except OSError as error:
        if error.errno in _SKIPPED:
            return
        raise
    try:
        if not stat.S_ISDIR(os.fstat(handle).st_mode):
            rights &= ~_READ_FOLDER
        if rights:
            syscalls.landlock_allow(ruleset, handle, rights)
    finally:
        os.close(handle)


def _allow_reopening(ruleset: int, stdin: int) -> None:
    """For /dev/stdin. A pipe takes no rule, and needs none."""
    is_readable = fcntl.fcntl(stdin, fcntl.F_GETFL) & os.O_ACCMODE != os.O_WRONLY
    if is_readable and not stat.S_ISDIR(os.fstat(stdin).st_mode):
        with contextlib.suppress(OSError):
            syscalls.landlock_allow(ruleset, stdin, _READ_FILE)
