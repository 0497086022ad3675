"""One trapped call, as its handler sees it.

A handler returns the call's result, or raises OSError with its errno. To wait, it raises `Wait`,
and is later run again from the start: nothing that it resolved before a wait is trusted after it.
"""

import errno
import os
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Final

from ...changes.recorder import Recorder
from ...gatekeeper import Gatekeeper, recorder_of
from ...network.base import CommandNetwork
from ...policy.types import Outcome, Request
from ..syscalls import failure
from .caller import CallingThread, CallingThreads, Memory, own_link
from .group import GuardGroup
from .isolation import Isolation
from .listener import SeccompListener
from .mounts import Mounts
from .proc import open_files
from .socket_copies import SocketCopies

# Results other than a number: the kernel is to make the call itself, or the handler has answered.
LET_THROUGH: Final = -1
ANSWERED: Final = -2
_SAFE_WRITE = os.O_ACCMODE | os.O_TRUNC | os.O_APPEND


class Wait(Exception):
    """Try again when `answer` is in, or soon if there is none: the guard never blocks in a call."""

    def __init__(
        self, answer: Future[Any] | None = None, subject: Hashable = None, refusal: int = errno.EACCES
    ) -> None:
        self.answer = answer
        self.subject = subject
        self.refusal = refusal


class NeedsPause(Exception):
    """Try again while no other guard of the session is in the middle of a call."""


@dataclass
class GuardContext:
    """What a guard knows about its command."""

    listener: SeccompListener
    isolation: Isolation
    guard_group: GuardGroup
    folder_gone: Callable[[str], None] | None = None
    # None between commands, when whatever needs the policy is refused.
    gatekeeper: Gatekeeper | None = None
    network: CommandNetwork | None = None
    mounts: Mounts = field(default_factory=Mounts)
    memory: Memory = field(default_factory=Memory)
    callers: CallingThreads = field(default_factory=CallingThreads)
    socket_copies: SocketCopies = field(default_factory=SocketCopies)
    # The pseudo-terminals that the command made in the host's /dev, by path.
    terminals: dict[str, int] = field(default_factory=dict)
    # Some process shares its descriptors with another, and not only with its own threads.
    shares_descriptors: bool = False
    has_own_umask: bool = False

    def close(self) -> None:
        for descriptor in (self.listener.descriptor, *self.terminals.values()):
            os.close(descriptor)
        self.callers.close()
        self.socket_copies.close()


class TrappedCall:
    __slots__ = (
        "allowed",
        "approved",
        "arguments",
        "context",
        "handler",
        "id",
        "opened",
        "paused",
        "progress",
        "thread",
        "told",
        "usual_umask",
    )

    def __init__(self, context: GuardContext, notification: tuple[int, ...], handler: "Handler") -> None:
        self.context = context
        self.id = notification[0]
        self.thread = notification[1]
        self.arguments = notification[3:]
        self.handler = handler
        # What was granted to this very call while it waited.
        self.approved: tuple[Hashable, ...] = ()
        # What the handler was last allowed, and whether the mounts have heard of it.
        self.allowed: tuple[Request, ...] = ()
        self.told = False
        # Closed when the handler ends.
        self.opened: list[int] = []
        self.paused = False
        self.usual_umask: int | None = None
        # Bytes that a send has got rid of before it had to wait.
        self.progress = 0

    @property
    def caller(self) -> CallingThread:
        return self.context.callers[self.thread]

    @property
    def gatekeeper(self) -> Gatekeeper:
        if self.context.gatekeeper is None:
            raise failure(errno.EACCES)
        return self.context.gatekeeper

    @property
    def recorder(self) -> Recorder:
        return recorder_of(self.context.gatekeeper)

    def keep(self, descriptor: int) -> int:
        self.opened.append(descriptor)
        return descriptor

    def release(self) -> None:
        if self.usual_umask is not None:  # The gatekeeper may make its log on this thread.
            os.umask(self.usual_umask)
            self.usual_umask = None
        while self.opened:
            os.close(self.opened.pop())

    def string(self, address: int) -> str:
        text = self.context.memory.string(self.thread, address)
        # A thread's id could have passed to a stranger before the read.
        self.context.listener.require_waiting(self.id)
        return text

    def read(self, address: int, size: int) -> bytes:
        data = self.context.memory.read(self.thread, address, size)
        self.context.listener.require_waiting(self.id)
        return data

    def write(self, address: int, data: bytes) -> None:
        self.context.listener.require_waiting(self.id)
        self.context.memory.write(self.thread, address, data)

    def pause_others(self) -> None:
        if not self.paused:
            raise NeedsPause

    def report_folder_gone(self, path: str) -> None:
        if self.context.folder_gone is not None:
            self.context.folder_gone(path)

    def creation_mode(self, mode: int) -> int:
        """Take on the caller's umask. The kernel must apply it, since a default ACL overrides it."""
        mask = self.caller.umask()
        if not self.context.has_own_umask:
            return mode & 0o7777 & ~mask
        self.usual_umask = os.umask(mask)
        return mode & 0o7777

    def restore_mode(self, made: int, mode: int) -> None:
        """A guard that shares the session's umask gives back the permissions which that took away."""
        if not self.context.has_own_umask and mode & 0o777 & ~(actual := os.fstat(made).st_mode):
            os.chmod(own_link(made), actual & 0o7777 | mode & 0o777)

    def require(self, *requests: Request, could_work: Callable[[], None] | None = None) -> None:
        """Return only if all are allowed. `could_work` raises the error that a grant would not prevent."""
        gatekeeper = self.gatekeeper
        program, question = self.caller.program(), None
        for request in requests:
            if self.approved and request in self.approved:
                continue
            decision = gatekeeper.check(request, program)
            if decision.outcome is Outcome.ALLOW:
                continue
            if decision.outcome is Outcome.DENY or decision.quiet is not None:
                raise failure(errno.EACCES)
            question = question or request
        if question is not None:
            if could_work is not None:
                could_work()
            raise Wait(gatekeeper.ask(question, program), question)
        self.allowed, self.told = requests, False

    def tell_mounts(self, opener: int | None) -> None:
        if self.allowed and not self.told:
            self.told = True
            self.context.mounts.changed(self.allowed, opener)

    def hand_over(self, descriptor: int, flags: int, *, close_first: bool) -> int:
        """Answer with one of `opened`.

        The guard's copy counts as a writer, which makes a program "busy" and keeps a pipe open.
        `close_first` drops it before the caller goes on, for the price of a second round trip.
        """
        if flags & _SAFE_WRITE == os.O_WRONLY and self.allowed:
            descriptor = self._copy_onto_itself(self.allowed[0].target) or descriptor
        self.tell_mounts(self.thread)
        number = self.context.listener.give(self.id, descriptor, flags, and_answer=not close_first)
        return number if close_first else ANSWERED

    def _copy_onto_itself(self, path: str) -> int | None:
        """libuv opens source and target, and empties the target unless both have one identity.

        A source that the gate serves has another, so the caller gets that very file a second time.
        """
        if self.context.mounts.is_unread(path, self.thread):
            for link, target in open_files(self.thread).items():
                if target == path:
                    return self.keep(self.caller.borrow(int(os.path.basename(link))))
        return None


Handler = Callable[..., int]
