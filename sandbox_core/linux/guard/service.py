"""The thread that answers one command's trapped calls."""

import contextlib
import errno
import os
import threading
from collections.abc import Callable

from ...faults import log_fault
from ...gatekeeper import Gatekeeper
from ...network.base import CommandNetwork
from ...policy.model import Policy
from .. import syscalls
from . import attributes, messages, names, opening, processes, renaming, sockets, system_v, visiting
from .call import ANSWERED, LET_THROUGH, GuardContext, NeedsPause, TrappedCall, Wait
from .group import GuardGroup
from .isolation import Isolation
from .listener import SeccompListener
from .mounts import Mounts
from .native_receiver import NativeReceiver
from .outlived import outlived_writes
from .pausing import NativeLocks
from .proc import processes_with_root, root_mount
from .receiver import Event, PythonReceiver, Receiver
from .waiting import WaitingCalls

HANDLERS = {
    syscalls.NUMBERS[name]: handler
    for module in (attributes, messages, names, opening, processes, renaming, sockets, system_v, visiting)
    for name, handler in module.HANDLERS.items()
    if name in syscalls.NUMBERS
}
_CLOSE_SECONDS = 2


class Guard:
    """Owns the listener. Once that is closed, for whatever reason, every trapped call fails."""

    def __init__(
        self,
        listener: int,
        isolation: Isolation,
        guard_group: GuardGroup,
        folder_gone: Callable[[str], None] | None = None,
        *,
        attached: tuple[Gatekeeper, CommandNetwork | None] | None = None,
        mounts: Mounts | None = None,
    ) -> None:
        """`folder_gone` hears of each folder that a command removes or moves, before it goes on.

        `attached` is for a command that already runs, whose first calls would otherwise be refused.
        """
        self._context = GuardContext(SeccompListener(listener), isolation, guard_group, folder_gone)
        self._context.mounts = mounts or Mounts()
        self._wakeup: int | None = os.eventfd(0, os.EFD_CLOEXEC | os.EFD_NONBLOCK)
        self._wakeup_lock = threading.Lock()
        self._waiting = WaitingCalls(self._wake)
        self._closing = False
        self._root: int | None = None
        if attached is not None:
            self.attach(*attached)
        self._thread = threading.Thread(target=self._run, args=(self._wakeup,), name="guard", daemon=True)
        self._thread.start()

    @property
    def alive(self) -> bool:
        return self._wakeup is not None and not self._closing

    def attach(self, gatekeeper: Gatekeeper, network: CommandNetwork | None) -> None:
        """Serve a command, once any earlier one is gone. With no `network`, every address is allowed."""
        self._context.network = network
        self._context.gatekeeper = gatekeeper

    def detach(self) -> None:
        """Withdraw the command's prompts, and refuse all that needs a policy until the next `attach()`."""
        self._context.gatekeeper = None
        # The native fast path may be asleep with this command's folders still cleared.
        self._context.guard_group.locks.void_clearances()
        if self._waiting:
            self._wake()

    def outlived_access(self, policy: Policy) -> list[str]:
        """For a sandbox with a mount namespace."""
        return outlived_writes(policy, processes_with_root(self._root)) if self._root else []

    def close(self) -> None:
        self._closing = True
        self._wake()
        if threading.current_thread() is not self._thread:
            self._thread.join(_CLOSE_SECONDS)

    def _wake(self) -> None:
        with self._wakeup_lock:
            if self._wakeup is not None:
                os.eventfd_write(self._wakeup, 1)

    def _run(self, wakeup: int) -> None:
        try:
            # Root's guard must not override file modes on a command's behalf.
            syscalls.drop_capabilities(keep=1 << syscalls.CAP_SYS_PTRACE)
            with contextlib.suppress(PermissionError):  # Containers forbid unshare().
                syscalls.unshare(syscalls.CLONE_FS)
                self._context.has_own_umask = True
            with (
                self._context.guard_group.locks.membership() as self._call_lock,
                contextlib.closing(self._new_receiver(wakeup)) as self._receiver,
            ):
                self._serve(wakeup)
        except Exception:  # noqa: BLE001
            log_fault("answering trapped calls")
        finally:
            self._context.close()
            self._waiting.close()
            with self._wakeup_lock:
                self._wakeup = None
                os.close(wakeup)

    def _new_receiver(self, wakeup: int) -> Receiver:
        if isinstance(locks := self._context.guard_group.locks, NativeLocks):
            return NativeReceiver(self._context, wakeup, locks.compiled, locks.group)
        return PythonReceiver(self._context, wakeup, self._call_lock)

    def _serve(self, wakeup: int) -> None:
        waiting = self._waiting
        while not self._closing:
            event = self._receiver.next(waiting.milliseconds_to_next() if waiting else None)
            if isinstance(event, tuple):
                self._root = self._root or root_mount(event[1])
                self._attempt(TrappedCall(self._context, event, HANDLERS[event[2]]))
            elif event is Event.WOKEN:
                os.eventfd_read(wakeup)
            elif event is Event.HUNG_UP:
                return
            if waiting and (event is Event.WOKEN or not waiting.milliseconds_to_next()):
                waiting.review(self._attempt)

    def _attempt(self, call: TrappedCall) -> None:
        result = error = 0
        try:
            try:
                with self._call_lock:
                    result = call.handler(call, *call.arguments)
            except NeedsPause:
                call.release()
                with self._context.guard_group.locks.all_paused():
                    call.paused = True
                    result = call.handler(call, *call.arguments)
            call.tell_mounts(None)
        except OSError as failure:
            error = failure.errno or errno.EIO
        except Wait as wait:
            self._waiting.add(call, wait)
            return
        finally:
            call.paused = False
            call.release()
        try:
            if result == LET_THROUGH:
                self._context.listener.let_through(call.id)
            elif result != ANSWERED:
                self._context.listener.answer(call.id, result, error)
        except FileNotFoundError:
            return
        self._receiver.learn(call.allowed)
