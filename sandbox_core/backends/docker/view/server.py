"""The thread that answers the kernel. A call that waits for the user does not hold it up."""

import contextlib
import errno
import os
import queue
import select
import threading
from dataclasses import dataclass

from ....linux import syscalls
from ....linux.fuse.callers import is_told_to_end
from ....linux.fuse.protocol import FuseCall, Op, reply
from ..tags import Tags
from . import messages
from .caller import MustWait, ViewCaller
from .files import Files

_SIGNAL_POLL_MILLISECONDS = 100


@dataclass(eq=False)
class _Waiting:
    call: FuseCall
    caller: ViewCaller
    held: MustWait
    # The kernel reports only the first signal, so from then on the process has to be watched.
    interrupted: bool = False


class ViewServer:
    """Owns `device`. If this thread ends for any reason, every call on the view fails."""

    def __init__(self, device: int, files: Files, tags: Tags) -> None:
        self._device, self._files, self._tags = device, files, tags
        self._waiting: dict[int, _Waiting] = {}
        # The ids of calls that have their answer, or None to stop.
        self._answered: queue.SimpleQueue[int | None] = queue.SimpleQueue()
        self._bell = os.eventfd(0)
        self._bell_lock = threading.Lock()
        self._thread = threading.Thread(target=self._serve, name="container-view", daemon=True)
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def close(self) -> None:
        self._ring(None)
        self._thread.join()

    def _ring(self, call: int | None) -> None:
        with self._bell_lock:
            if self._bell >= 0:
                self._answered.put(call)
                os.eventfd_write(self._bell, 1)

    def _serve(self) -> None:
        try:
            # The container's umask has been applied, and root must not override file modes for it.
            syscalls.unshare(syscalls.CLONE_FS)
            os.umask(0)
            syscalls.drop_capabilities()
            self._loop()
        finally:
            os.close(self._device)
            self._files.close()
            with self._bell_lock:
                os.close(self._bell)
                self._bell = -1
            for waiting in self._waiting.values():
                waiting.held.answer.cancel()

    def _loop(self) -> None:
        os.set_blocking(self._device, False)
        sources = select.poll()
        sources.register(self._device, select.POLLIN)
        sources.register(self._bell, select.POLLIN)
        buffer = bytearray(messages.MAX_WRITE + 4096)
        window = memoryview(buffer)
        while True:
            for source, _ in sources.poll(_SIGNAL_POLL_MILLISECONDS if self._waiting else None):
                if source == self._bell:
                    if not self._resume():
                        return
                    continue
                try:
                    length = os.readv(self._device, [buffer])
                except OSError as error:
                    if error.errno in (errno.ENODEV, errno.ECONNABORTED):
                        return
                    continue
                self._dispatch(FuseCall.parse(bytes(window[:length])))
            for waiting in self._waiting.values():
                if waiting.interrupted and is_told_to_end(waiting.call.thread):
                    waiting.held.answer.cancel()

    def _resume(self) -> bool:
        os.eventfd_read(self._bell)
        while not self._answered.empty():
            if (call := self._answered.get()) is None:
                return False
            waiting = self._waiting.pop(call)
            answer = waiting.held.answer
            if answer.cancelled():
                self._reply(call, errno.EINTR if waiting.interrupted else errno.EACCES)
            elif answer.exception() or not answer.result().allowed:
                self._reply(call, errno.EACCES)
            else:
                waiting.caller.approved.add(waiting.held.request)
                self._dispatch(waiting.call, waiting.caller)
        return True

    def _dispatch(self, call: FuseCall, caller: ViewCaller | None = None) -> None:
        if handler := self._files.handlers.get(call.op):
            caller = caller or ViewCaller(call.thread, self._tags)
            try:
                self._reply(call.unique, 0, handler(caller, self._files.nodes[call.node], call.body))
            except OSError as error:
                self._reply(call.unique, error.errno or errno.EIO)
            except OverflowError:
                self._reply(call.unique, errno.EINVAL)
            except MustWait as held:
                self._waiting[call.unique] = _Waiting(call, caller, held)
                held.answer.add_done_callback(lambda _: self._ring(call.unique))
        elif call.op in (Op.FORGET, Op.BATCH_FORGET):
            for number, lookups in call.forgotten():
                self._files.nodes.forget(number, lookups)
        elif call.op == Op.INTERRUPT:
            if waiting := self._waiting.get(call.numbers("Q")[0]):
                waiting.interrupted = True
        elif call.op == Op.INIT:
            self._reply(call.unique, 0, messages.greeting(call))
        else:
            self._reply(call.unique, errno.ENOSYS)

    def _reply(self, call: int, error: int, body: bytes = b"") -> None:
        # The caller may be gone.
        with contextlib.suppress(OSError):
            os.writev(self._device, reply(call, body, error))
