"""Calls that wait: for the user, or for something that would have blocked the guard."""

import errno
import math
import signal
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from ...policy.types import Decision
from .call import TrappedCall, Wait

# The kernel does not say when a held caller is killed or signalled, so the guard looks this often.
WATCH_SECONDS = 0.05
_WATCH_SECONDS_PER_CALL = 0.001
_FIRST_RETRY_SECONDS = 0.001
_ENDING_SIGNALS = sum(
    1 << number - 1 for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
)
_NOT_CHILD_SIGNAL = ~(1 << signal.SIGCHLD - 1)


class Blocked(Wait):
    """A wait that ends with the error `refusal` after so many seconds."""

    def __init__(self, seconds: float, refusal: int) -> None:
        super().__init__(refusal=refusal)
        self.seconds = seconds


@dataclass
class WaitingCall:
    call: TrappedCall
    wait: Wait
    since: float
    due: float
    deadline: float


class WaitingCalls:
    """Used by the guard's thread alone. An answer only calls `wake`, from whichever thread gives it."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._waiting: dict[int, WaitingCall] = {}
        self._next_review = math.inf

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, call: TrappedCall, wait: Wait) -> None:
        now = time.monotonic()
        earlier = self._waiting.get(call.id)
        since = earlier.since if earlier and not call.progress else now
        pause = self._watch_seconds()
        if wait.answer is None:
            pause = min(max((now - since) / 4, _FIRST_RETRY_SECONDS), pause)
        deadline = math.inf
        if isinstance(wait, Blocked):
            deadline = min(now + wait.seconds, earlier.deadline if earlier else math.inf)
            pause = min(pause, max(deadline - now, 0))
        # Without its traceback, the exception does not keep a handler's buffers alive.
        self._waiting[call.id] = WaitingCall(call, wait.with_traceback(None), since, now + pause, deadline)
        self._next_review = min(self._next_review, now + pause)
        if wait.answer is not None:
            wait.answer.add_done_callback(lambda _: self._wake())

    def _watch_seconds(self) -> float:
        return max(WATCH_SECONDS, len(self._waiting) * _WATCH_SECONDS_PER_CALL)

    def milliseconds_to_next(self) -> float:
        return max(self._next_review - time.monotonic(), 0) * 1000

    def review(self, attempt: Callable[[TrappedCall], None]) -> None:
        """Try again the calls whose time has come, and drop those whose caller has gone."""
        now = time.monotonic()
        for entry in list(self._waiting.values()):
            answer = entry.wait.answer
            if now < entry.due and not (answer and answer.done()) and entry.call.context.gatekeeper:
                continue
            if self._stopped(entry):
                self._withdraw(entry)
            elif answer is None or answer.done():
                self._retry(entry, attempt)
            else:
                entry.due = now + self._watch_seconds()
        self._next_review = min((entry.due for entry in self._waiting.values()), default=math.inf)

    def _stopped(self, entry: WaitingCall) -> bool:
        call = entry.call
        try:
            if error := self._reason_to_stop(entry):
                # A send that is cut short reports what it did send.
                call.context.listener.answer(call.id, call.progress, 0 if call.progress else error)
        except (FileNotFoundError, ProcessLookupError):
            return True
        return bool(error)

    def _retry(self, entry: WaitingCall, attempt: Callable[[TrappedCall], None]) -> None:
        if entry.wait.answer is not None:
            if not _granted(entry.wait.answer):
                return  # It was refused just now, and that has woken the guard again.
            entry.call.approved += (entry.wait.subject,)
        attempt(entry.call)
        if self._waiting[entry.call.id] is entry:
            del self._waiting[entry.call.id]

    @staticmethod
    def _reason_to_stop(entry: WaitingCall) -> int:
        call, answer = entry.call, entry.wait.answer
        call.context.listener.require_waiting(call.id)
        if answer is not None and call.context.gatekeeper is None:
            return errno.EACCES
        if answer is not None and answer.done():
            return 0 if _granted(answer) else entry.wait.refusal
        if time.monotonic() >= entry.deadline:
            return entry.wait.refusal
        # Ctrl-C must reach a program that handles it. A timer must not take a prompt off the screen.
        interrupting = _ENDING_SIGNALS if answer is not None else _NOT_CHILD_SIGNAL
        return errno.EINTR if call.caller.pending_signals() & interrupting else 0

    def _withdraw(self, entry: WaitingCall) -> None:
        del self._waiting[entry.call.id]
        if entry.wait.answer is not None:
            entry.wait.answer.cancel()

    def close(self) -> None:
        for entry in list(self._waiting.values()):
            self._withdraw(entry)


def _granted(answer: Future[Any]) -> bool:
    if answer.cancelled() or answer.exception() is not None:
        return False
    result = answer.result()
    return result.allowed if isinstance(result, Decision) else result is True
