"""One sandbox's gate: a thread that answers its calls, and keeps the held ones in a table."""

import errno
import select
import socket
import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial

from ....gatekeeper import Gatekeeper
from ....linux import syscalls
from ....linux.fuse import protocol
from ....linux.fuse.callers import is_told_to_end, program_of
from ....linux.fuse.protocol import FuseCall, Op
from ....policy.decide import decide
from ....policy.model import Policy
from ....policy.types import Decision
from ..helper.relay import MAX_REQUEST_BYTES
from .mirror import Mirror, Question

# The kernel reports only a call's first signal, so after that we look for the next ourselves.
_SIGNAL_POLL_MILLISECONDS = 50
_CLOSE_SECONDS = 2


@dataclass(eq=False)
class _Held:
    call: FuseCall
    question: Question
    answer: Future[Decision]


class Gate:
    """`wire` leads to the relay. When the gate ends it hangs up, which ends the relay and the sandbox."""

    def __init__(
        self, wire: socket.socket, policy: Policy, points: Iterable[tuple[str, bool]], *, guarded: bool
    ) -> None:
        self._wire = wire
        self._mirror = Mirror(policy, guarded=guarded)
        self.keep_visible(points)
        self._held: dict[int, _Held] = {}
        self._interrupted: set[int] = set()
        self._answered: deque[int] = deque()
        self._wakeups, self._waker = socket.socketpair()
        self._waker.setblocking(False)
        self._thread = threading.Thread(target=self._run, name="gate", daemon=True)
        self._thread.start()

    def keep_visible(self, points: Iterable[tuple[str, bool]]) -> None:
        """Name the paths that are about to be mounted, each with whether it is a folder."""
        self._mirror.nodes.add_landmarks(points)

    def attach(self, gatekeeper: Gatekeeper | None) -> None:
        self._mirror.gatekeeper = gatekeeper

    def close(self) -> None:
        """Once the wire has been shut down, wait until every prompt is withdrawn."""
        self._thread.join(_CLOSE_SECONDS)

    def _run(self) -> None:
        try:
            # Root's gate must not read what root's sandbox could not.
            syscalls.drop_capabilities()
            self._serve()
        except ConnectionError:
            pass  # the relay is gone
        finally:
            for held in self._held.values():
                held.answer.cancel()
            self._mirror.close()
            self._wire.shutdown(socket.SHUT_RDWR)
            for end in (self._wire, self._wakeups, self._waker):
                end.close()

    def _serve(self) -> None:
        events = select.poll()
        events.register(self._wire, select.POLLIN)
        events.register(self._wakeups, select.POLLIN)
        wire = self._wire.fileno()
        while True:
            timeout = _SIGNAL_POLL_MILLISECONDS if self._interrupted else None
            for descriptor, _ in events.poll(timeout) if self._held else [(wire, 0)]:
                if descriptor != wire:
                    self._resume()
                elif message := self._wire.recv(MAX_REQUEST_BYTES):
                    self._take(FuseCall.parse(message))
                else:
                    return
            if self._interrupted:
                self._release_ending()

    def _take(self, call: FuseCall) -> None:
        if call.op in (Op.FORGET, Op.BATCH_FORGET):
            for number, lookups in call.forgotten():
                self._mirror.nodes.forget(number, lookups)
        elif call.op == Op.INTERRUPT:
            self._interrupted.update(self._held.keys() & call.numbers("Q"))
        elif method := self._mirror.methods.get(call.op):
            self._answer(call, partial(method, call))
        else:
            self._wire.sendmsg(protocol.reply(call.unique, error=errno.ENOSYS))

    def _answer(self, call: FuseCall, work: Callable[[], bytes | Question]) -> None:
        try:
            result = work()
        except OSError as error:
            self._wire.sendmsg(protocol.reply(call.unique, error=error.errno or errno.EIO))
            return
        if isinstance(result, Question):
            self._ask(call, result)
        else:
            self._wire.sendmsg(protocol.reply(call.unique, result))

    def _ask(self, call: FuseCall, question: Question) -> None:
        gatekeeper = self._mirror.gatekeeper
        if gatekeeper is None:
            self._answer(
                call, partial(question.then, decide(self._mirror.visibility_rules.policy, question.request))
            )
            return
        answer = gatekeeper.ask(question.request, program_of(call.thread))
        if answer.done():
            self._finish(_Held(call, question, answer))
        else:
            self._held[call.unique] = _Held(call, question, answer)
            answer.add_done_callback(partial(self._wake, call.unique))

    def _wake(self, unique: int, _: Future[Decision]) -> None:
        self._answered.append(unique)
        try:
            self._waker.send(b"!", socket.MSG_NOSIGNAL)
        except OSError:
            return  # a wake-up is waiting already, or the gate has ended

    def _resume(self) -> None:
        self._wakeups.recv(4096)
        while self._answered:
            unique = self._answered.popleft()
            self._interrupted.discard(unique)
            if held := self._held.pop(unique, None):
                self._finish(held)

    def _finish(self, held: _Held) -> None:
        if held.answer.cancelled() or held.answer.exception():
            self._wire.sendmsg(protocol.reply(held.call.unique, error=errno.EACCES))
        else:
            self._answer(held.call, partial(held.question.then, held.answer.result()))

    def _release_ending(self) -> None:
        """A held process cannot die, even of SIGKILL, until its call has a reply."""
        for unique in [
            unique for unique in self._interrupted if is_told_to_end(self._held[unique].call.thread)
        ]:
            self._interrupted.remove(unique)
            self._held.pop(unique).answer.cancel()
            self._wire.sendmsg(protocol.reply(unique, error=errno.EINTR))
