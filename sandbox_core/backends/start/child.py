"""The last steps: a process with one thread turns into a command, as a shell's child would.

This runs for every command, in a fork that may no longer see Python's files. So it imports little,
and nothing once it has started.
"""

import errno
import fcntl
import marshal
import os
import resource
import termios

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections.abc import Callable, Sequence
    from typing import NoReturn
else:
    import _signal as signal  # `signal` makes an enum of every result, which takes most of its time

NOT_STARTED, NOT_RUNNABLE, NOT_FOUND = 125, 126, 127
# Three streams, and a cgroup for each of two controllers.
MAX_DESCRIPTORS = 5

_SIGNALS = tuple(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP})
_NOT_HERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)
_SAMPLE_BYTES = 80


class Order:
    """What `encode_order()` made, with the command's stdin, stdout and stderr, and then its cgroups."""

    argv: list[bytes]
    cwd: bytes
    env: dict[bytes, bytes]
    umask: int
    limits: dict[int, tuple[int, int]]

    def __init__(self, encoded: bytes, descriptors: "Sequence[int]") -> None:
        self.argv, self.cwd, self.env, self.umask, self.limits, wants_terminal = marshal.loads(encoded)
        self.streams, self.cgroups = descriptors[:3], descriptors[3:]
        self.terminal = next(filter(os.isatty, self.streams), None) if wants_terminal else None


def reset_signals() -> None:
    """Undo whatever Python, a helper or the session's own parent ignored, handled or blocked."""
    for number in _SIGNALS:
        handler = signal.getsignal(number)
        # The guard traps a change to SIGCHLD, and exec drops that handler anyway.
        if handler != signal.SIG_DFL and not (number == signal.SIGCHLD and callable(handler)):
            signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


def lead_session(terminal: int | None) -> None:
    if os.getsid(0) != os.getpid():
        os.setsid()
    if terminal is not None:
        fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)


def become(
    order: Order, *, parent_has_terminal: bool = False, when_ready: "Callable[[], object] | None" = None
) -> "NoReturn":
    """Turn into the command, or say why not and exit as a shell would.

    `when_ready` is the backend's own step, once the process has its group and can take signals.
    If that raises, nothing runs.
    """
    status = NOT_STARTED
    try:
        reset_signals()
        if parent_has_terminal and order.terminal is not None:
            _take_foreground(order.terminal)
        else:
            lead_session(order.terminal)
        for number, stream in enumerate(order.streams):
            os.dup2(stream, number)
            os.close(stream)
        for cgroup in order.cgroups:
            os.write(cgroup, b"0")
            os.close(cgroup)
        os.umask(order.umask)
        if when_ready:
            when_ready()
        for kind, limit in order.limits.items():
            resource.setrlimit(kind, limit)
        status, complaint = _enter_and_execute(order)
        os.write(2, b"sandgate: %s\n" % complaint)
    except (OSError, ValueError) as error:
        os.write(2, os.fsencode(f"sandgate: cannot start the command: {error}\n"))
    finally:
        os._exit(status)


def _take_foreground(terminal: int) -> None:
    os.setpgid(0, 0)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
    os.tcsetpgrp(terminal, os.getpid())
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


def _enter_and_execute(order: Order) -> tuple[int, bytes]:
    """It returns only with a status and a complaint."""
    try:
        os.chdir(order.cwd)
    except OSError as error:
        return NOT_RUNNABLE, b"cannot enter %s: %s" % (order.cwd, _in_words(error.errno or errno.EIO))
    name = order.argv[0]
    if b"/" in name:
        failure = _execute(name, order)
        reason = _in_words(errno.EISDIR if failure == errno.EACCES and os.path.isdir(name) else failure)
    else:
        failure = _search(order)
        reason = b"command not found" if failure == errno.ENOENT else _in_words(failure)
    return NOT_FOUND if failure == errno.ENOENT else NOT_RUNNABLE, b"%s: %s" % (name, reason)


def candidates(order: Order) -> list[bytes]:
    """Where its program may be: in each folder on its own PATH. An empty entry is the working folder."""
    if b"/" in (name := order.argv[0]):
        return [name]
    folders = order.env.get(b"PATH", os.defpath.encode()).split(b":") if name else []
    return [(folder or b".") + b"/" + name for folder in folders]


def _search(order: Order) -> int:
    failure = errno.ENOENT
    for program in candidates(order):
        # A folder of that name, or one that cannot be searched, does not make a missing program forbidden.
        if (error := _execute(program, order)) not in _NOT_HERE and os.path.isfile(program):
            failure = error
    return failure


def _execute(program: bytes, order: Order) -> int:
    """It returns only with an error number. A script needs no `#!` line."""
    try:
        try:
            os.execve(program, order.argv, order.env)
        except OSError as error:
            if error.errno != errno.ENOEXEC or _is_binary(program):
                raise
            os.execve("/bin/sh", [b"/bin/sh", b"--", program, *order.argv[1:]], order.env)
    except OSError as error:
        return error.errno or errno.EIO


def _is_binary(program: bytes) -> bool:
    with open(program, "rb", buffering=0) as file:
        return b"\0" in file.read(_SAMPLE_BYTES).partition(b"\n")[0]


def _in_words(number: int) -> bytes:
    return os.strerror(number).encode()
