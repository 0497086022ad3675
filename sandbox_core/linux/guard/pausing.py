"""The lock that a session's guards share, so that a rename can have the others pause."""

import contextlib
import ctypes
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager


class PythonLocks:
    def __init__(self) -> None:
        self._pause_lock = threading.Lock()
        self._call_locks: set[threading.Lock] = set()

    @contextlib.contextmanager
    def membership(self) -> Iterator[AbstractContextManager[object]]:
        """The lock that a guard holds from resolving a path until it has made the call."""
        call_lock = threading.Lock()
        with self._pause_lock:
            self._call_locks.add(call_lock)
        try:
            yield call_lock
        finally:
            with self._pause_lock:
                self._call_locks.remove(call_lock)

    @contextlib.contextmanager
    def all_paused(self) -> Iterator[None]:
        """No command of this session changes any name meanwhile."""
        with self._pause_lock, contextlib.ExitStack() as held:
            for call_lock in self._call_locks:
                held.enter_context(call_lock)
            yield

    def void_clearances(self) -> None:
        """Python looks at the policy for each call."""


class NativeLocks:
    """The same, as one readers-writer lock that the native fast path can take too."""

    def __init__(self, compiled: ctypes.CDLL) -> None:
        self.compiled = compiled
        self.group = (ctypes.c_uint64 * (compiled.sandgate_group_size() // 8 + 1))()
        compiled.sandgate_group_init(self.group)

    def membership(self) -> AbstractContextManager[AbstractContextManager[object]]:
        return contextlib.nullcontext(_Side(self, alone=False))

    def all_paused(self) -> AbstractContextManager[None]:
        return _Side(self, alone=True)

    def void_clearances(self) -> None:
        self.compiled.sandgate_group_epoch(self.group, 1)


class _Side:
    def __init__(self, locks: NativeLocks, *, alone: bool) -> None:
        self._compiled, self._group, self._alone = locks.compiled, locks.group, alone

    def __enter__(self) -> None:
        self._compiled.sandgate_group_lock(self._group, self._alone)

    def __exit__(self, *_: object) -> None:
        self._compiled.sandgate_group_unlock(self._group)
