"""The thread that answers one mount's calls. A call that waits for the user does not hold it up.

One thread runs every handler, so no caller can change a path between a check and its use.
An unexpected error is logged and ends the server, and from then on every call on the mount fails.
"""

import contextlib
import errno
import os
import select
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from functools import partial
from typing import Any, Protocol, TypeVar

from ...faults import log_fault, logged
from .. import syscalls
from . import protocol
from .callers import is_told_to_end
from .nodes import NodeTable
from .protocol import FuseCall, MountTerms, Op

# The kernel reports only a call's first signal, so after that we look for the next ourselves.
_SIGNAL_POLL_MILLISECONDS = 50
# The device is unmounted or aborted, or the socket that stands for it has lost its peer.
_HUNG_UP = (errno.ENODEV, errno.ECONNABORTED, errno.ECONNRESET, errno.EPIPE)
_Answer = TypeVar("_Answer")


class MustWait(Exception):
    """Holds the call until `answer` is there. Then `then` takes the handler's place, and may wait again."""

    def __init__(self, answer: Future[_Answer], then: Callable[[_Answer], bytes]) -> None:
        self.answer: Future[Any] = answer
        self.then: Callable[[Any], bytes] = then


class FileSystem(Protocol):
    """A handler returns the body of its reply, or raises OSError or `MustWait`."""

    terms: MountTerms
    nodes: NodeTable
    handlers: dict[int, Callable[[FuseCall], bytes]]

    def close(self) -> None: ...


class FuseServer:
    """`channel` is the FUSE device, or a packet socket that carries its messages.

    `hang_up` must close it. One that blocks saves a poll for each call, but then `close()` can only
    wait for the other side to hang up. `prepare` runs first on the server's thread.
    """

    def __init__(
        self,
        name: str,
        file_system: FileSystem,
        channel: int,
        hang_up: Callable[[], None],
        prepare: Callable[[], None] = lambda: None,
    ) -> None:
        self._file_system, self._channel = file_system, channel
        self._handlers = file_system.handlers.copy()
        self._handlers[Op.INIT] = partial(protocol.greeting, file_system.terms)
        self._buffer = memoryview(bytearray(file_system.terms.max_call))
        self._held: dict[int, tuple[FuseCall, MustWait]] = {}
        self._interrupted: set[int] = set()
        # The calls that have their answer, or None to stop.
        self._answered: deque[int | None] = deque()
        self._bell = os.eventfd(0)
        self._bell_lock = threading.Lock()
        self._thread = threading.Thread(target=self._run, args=(prepare, hang_up), name=name, daemon=True)
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def close(self, seconds: float | None = None) -> None:
        """Stop, and wait until every prompt is withdrawn."""
        self._ring(None)
        self._thread.join(seconds)

    def _ring(self, unique: int | None) -> None:
        with self._bell_lock:
            if self._bell >= 0:
                self._answered.append(unique)
                os.eventfd_write(self._bell, 1)

    def _run(self, prepare: Callable[[], None], hang_up: Callable[[], None]) -> None:
        with logged(f"serving FUSE calls ({self._thread.name})"), contextlib.ExitStack() as at_end:
            for step in (self._file_system.close, self._withdraw_all, hang_up):
                at_end.callback(step)
            prepare()
            # Root's server must not do what root's sandbox could not.
            syscalls.drop_capabilities()
            try:
                self._serve()
            except OSError as error:
                if error.errno not in _HUNG_UP:
                    raise

    def _withdraw_all(self) -> None:
        with self._bell_lock:
            os.close(self._bell)
            self._bell = -1
        for _, wait in self._held.values():
            wait.answer.cancel()

    def _serve(self) -> None:
        sources = select.poll()
        sources.register(self._channel, select.POLLIN)
        sources.register(self._bell, select.POLLIN)
        blocks, channel_alone = os.get_blocking(self._channel), [(self._channel, 0)]
        while True:
            timeout = _SIGNAL_POLL_MILLISECONDS if self._interrupted else None
            for source, _ in channel_alone if blocks and not self._held else sources.poll(timeout):
                if not (self._receive() if source == self._channel else self._resume()):
                    return
            if self._interrupted:
                self._release_ending()

    def _receive(self) -> bool:
        try:
            length = os.readv(self._channel, [self._buffer])
        except (BlockingIOError, FileNotFoundError):
            return True  # the caller has given up
        if not length:
            return False
        call = FuseCall.parse(self._buffer[:length])
        if handler := self._handlers.get(call.op):
            self._answer(call, partial(handler, call))
        elif call.op in (Op.FORGET, Op.BATCH_FORGET):
            for number, lookups in call.forgotten():
                self._file_system.nodes.forget(number, lookups)
        elif call.op == Op.INTERRUPT:
            self._interrupted.update(self._held.keys() & {call.subject()})
        else:
            self._reply(call, error=errno.ENOSYS)
        return True

    def _answer(self, call: FuseCall, work: Callable[[], bytes]) -> None:
        try:
            body = work()
        except OSError as error:
            self._reply(call, error=error.errno or errno.EIO)
        except OverflowError:
            self._reply(call, error=errno.EINVAL)
        except MustWait as wait:
            self._held[call.unique] = (call, wait.with_traceback(None))
            wait.answer.add_done_callback(lambda _: self._ring(call.unique))
        else:
            self._reply(call, body)

    def _reply(self, call: FuseCall, body: bytes = b"", error: int = 0) -> None:
        self._interrupted.discard(call.unique)
        try:
            os.writev(self._channel, protocol.reply(call.unique, body, error))
        except FileNotFoundError:
            return  # the caller has given up

    def _resume(self) -> bool:
        os.eventfd_read(self._bell)
        # Only those that are there now, so that a call which waits again and again lets others in.
        for _ in range(len(self._answered)):
            if (unique := self._answered.popleft()) is None:
                return False
            if held := self._held.pop(unique, None):
                self._go_on(*held)
        return True

    def _go_on(self, call: FuseCall, wait: MustWait) -> None:
        try:
            answer = wait.answer.result()
        except CancelledError:
            self._reply(call, error=errno.EACCES)
        except Exception:  # noqa: BLE001
            log_fault("deciding a held FUSE call")
            self._reply(call, error=errno.EACCES)
        else:
            self._answer(call, partial(wait.then, answer))

    def _release_ending(self) -> None:
        """A held process cannot die, even of SIGKILL, until its call has a reply."""
        for call, wait in [self._held[unique] for unique in self._interrupted]:
            if is_told_to_end(call.thread):
                del self._held[call.unique]
                wait.answer.cancel()
                self._reply(call, error=errno.EINTR)
