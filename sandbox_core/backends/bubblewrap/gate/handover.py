"""Handing a call over to a native mount.

The answer ESTALE makes the kernel walk a call's path once more, and so reach the new mount.
"""

import errno
import os
from collections.abc import Callable
from concurrent.futures import Future
from typing import NoReturn, Protocol

from ....linux.fuse.callers import process_of, program_of, stats_a_path
from ....linux.fuse.protocol import FuseCall, Op
from ....linux.fuse.server import MustWait
from ....linux.syscalls import failure

# These compare what they opened with what they had looked at, and refuse a file that differs.
_COMPARING_PROGRAMS = ("cp", "mv", "install")


class Binding(Protocol):
    def is_due(self, path: str) -> bool: ...

    def catch_up(self, path: str) -> Future[bool]: ...


class Handover:
    def __init__(self) -> None:
        self.binding: Binding | None = None

    def when_due(self, call: FuseCall, path: str, serve: Callable[[], bytes]) -> bytes:
        return self.if_possible(call, path, serve) if self.binding and self.binding.is_due(path) else serve()

    def if_possible(self, call: FuseCall, path: str, serve: Callable[[], bytes]) -> bytes:
        if self.binding and _can_start_again(call):
            self.wait(path, serve)
        return serve()

    def wait(self, path: str, serve: Callable[[], bytes]) -> NoReturn:
        def then(native: bool) -> bytes:
            if native:
                raise failure(errno.ESTALE)
            return serve()

        assert self.binding
        raise MustWait(self.binding.catch_up(path), then)


def _can_start_again(call: FuseCall) -> bool:
    # The session looks at a command's files while it has the mounts locked.
    if process_of(call.thread) == os.getpid():
        return False
    if call.op == Op.GETATTR:
        return stats_a_path(call.thread)
    return program_of(call.thread) not in _COMPARING_PROGRAMS
