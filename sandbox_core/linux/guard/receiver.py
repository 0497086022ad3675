"""Where a guard's trapped calls come from. Each receiver first answers those that it can by itself."""

import select
from collections.abc import Sequence
from contextlib import AbstractContextManager
from enum import Enum, auto
from typing import Protocol

from ...policy.types import Request
from .call import GuardContext
from .fast_path import FastPath


class Event(Enum):
    IDLE = auto()
    WOKEN = auto()
    # The last process has gone.
    HUNG_UP = auto()


class Receiver(Protocol):
    def next(self, milliseconds: float | None) -> Event | tuple[int, ...]:
        """A call that needs its handler, or why there is none."""

    def learn(self, allowed: Sequence[Request]) -> None:
        """A handler was allowed these."""

    def close(self) -> None: ...


class PythonReceiver:
    def __init__(self, context: GuardContext, wakeup: int, call_lock: AbstractContextManager[object]) -> None:
        self._listener, self._wakeup, self._call_lock = context.listener, wakeup, call_lock
        self._fast_path = FastPath(context)
        self._sources = select.poll()
        for source in (wakeup, context.listener.descriptor):
            self._sources.register(source, select.POLLIN)

    def next(self, milliseconds: float | None) -> Event | tuple[int, ...]:
        for source, events in self._sources.poll(milliseconds):
            if source == self._wakeup:
                return Event.WOKEN
            if events & select.POLLIN:
                return self._receive()
            if events & select.POLLHUP:
                return Event.HUNG_UP
        return Event.IDLE

    def _receive(self) -> Event | tuple[int, ...]:
        try:
            notification = self._listener.receive()
        except (FileNotFoundError, InterruptedError):
            return Event.IDLE
        with self._call_lock:
            return Event.IDLE if self._fast_path.try_answer(notification) else notification

    def learn(self, allowed: Sequence[Request]) -> None:
        """Its fast path asks `decide()` itself."""

    def close(self) -> None:
        """It holds nothing."""
