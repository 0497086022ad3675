"""Forks that never return to their parent's code."""

import contextlib
import os
import signal
from collections.abc import Callable

from ....linux import syscalls
from .channel import FAILED, Channel


def die_with_parent() -> None:
    """Call this again after a change of user namespace, which can clear it."""
    syscalls.prctl(syscalls.PR_SET_PDEATHSIG, signal.SIGKILL)


def fork(work: Callable[[], None], report_to: Channel) -> None:
    if os.fork():
        return
    try:
        die_with_parent()
        work()
    except OSError as error:
        with contextlib.suppress(OSError):
            report_to.send(FAILED, describe(error))
    finally:
        os._exit(0)


def describe(error: OSError) -> bytes:
    return os.fsencode(f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror))


class SetupStep:
    """Names what was being done in an OSError, since a raw call gives only a number."""

    def __init__(self, doing: str) -> None:
        self._doing = doing

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, OSError):
            raise OSError(error.errno, error.strerror, self._doing) from None
