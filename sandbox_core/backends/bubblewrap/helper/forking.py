"""Forks that never return to their parent's code."""

import contextlib
import errno
import os
import signal
from collections.abc import Callable

from ....linux import syscalls
from .channel import FAILED, KERNEL_TOO_OLD, NAMESPACE_FAILED, Channel

# For `waitpid`: also those that end without SIGCHLD.
ALL_CHILDREN = 0x40000000


def die_with_parent() -> None:
    """Call this again after a change of user namespace, which can clear it."""
    syscalls.prctl(syscalls.PR_SET_PDEATHSIG, signal.SIGKILL)


def fork(work: Callable[[], None], report_to: Channel, *, outlives_parent: bool = False) -> None:
    if os.fork():
        return
    try:
        if not outlives_parent:
            die_with_parent()
        work()
    except Exception as error:  # noqa: BLE001
        report(report_to, error)
    finally:
        os._exit(0)


def fork_as_process_1(work: Callable[[], None], report_to: Channel, *, outlives_parent: bool = False) -> None:
    with SetupStep("making a PID namespace", NAMESPACE_FAILED):
        syscalls.unshare(syscalls.CLONE_NEWPID)
    fork(work, report_to, outlives_parent=outlives_parent)


def child_signals() -> int:
    """A pipe that gets the number of each signal with a handler, which SIGCHLD now has."""
    wakeups, waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    return wakeups


def report(channel: Channel, error: Exception) -> None:
    kind = error.kind if isinstance(error, SetupError) else FAILED
    if not isinstance(error, OSError):
        complaint = ascii(error).encode()
    else:
        complaint = describe(error)
        kind = KERNEL_TOO_OLD if kind == FAILED and error.errno == errno.ENOSYS else kind
    with contextlib.suppress(ConnectionError):
        channel.send(kind, complaint)


def describe(error: OSError) -> bytes:
    return os.fsencode(f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror))


class SetupError(OSError):
    # The kind of message that reports it.
    kind = FAILED


class SetupStep:
    """Names what was being done in an OSError, since a raw call gives only a number."""

    def __init__(self, doing: str, kind: bytes = FAILED) -> None:
        self._doing, self._kind = doing, kind

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, OSError):
            named = SetupError(error.errno, error.strerror, self._doing)
            named.kind = self._kind
            raise named from None
