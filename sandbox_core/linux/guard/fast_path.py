"""A short way through the calls that unpacking repeats: making a file, and setting its attributes.

After a switch from the caller, the processor runs the guard's code cold, so each step costs several
times its usual price. These take only the plainest case, and leave all else to the handlers.
"""

import errno
import fcntl
import os

from ...changes.tree import Name
from ...gatekeeper import recorder_of
from .. import syscalls
from .attributes import set_mode, set_owner
from .call import GuardContext
from .caller import signed
from .creation_cache import CreationCache
from .opening import has_guards_flags, undo_creation
from .places import is_plain

_OPENAT, _UTIMENSAT, _FCHMOD, _FCHOWN = map(syscalls.NUMBERS.get, ("openat", "utimensat", "fchmod", "fchown"))
_HARMLESS_FLAGS = (
    os.O_EXCL | os.O_TRUNC | os.O_APPEND | os.O_CLOEXEC | os.O_NOCTTY | os.O_NONBLOCK | os.O_NOFOLLOW
)
_DECIDING_FLAGS = 0xFFFFFFFF & ~(_HARMLESS_FLAGS | os.O_LARGEFILE)
_CREATE = os.O_CREAT | os.O_WRONLY
_ONLY_NEW = os.O_EXCL | os.O_NOFOLLOW
_PLAIN_MODES = 0o666


class FastPath:
    def __init__(self, context: GuardContext) -> None:
        self._context = context
        self._creation_cache: CreationCache | None = None

    def try_answer(self, notification: tuple[int, ...]) -> bool:
        """False if the call is still unanswered, and nothing was changed."""
        call, thread, number, first, second, third, fourth, _, _ = notification
        try:
            if (
                number == _OPENAT
                and third & _DECIDING_FLAGS == _CREATE
                and not fourth & 0o7777 & ~_PLAIN_MODES
            ):
                return self._create(call, thread, first, second, third & 0xFFFFFFFF, fourth & _PLAIN_MODES)
            if number in (_FCHMOD, _FCHOWN) or (number == _UTIMENSAT and not second and third):
                return self._context.isolation.borrows and self._set_attributes(
                    call, thread, number, first, second, third
                )
        except OSError:  # The handler meets the same error, and answers with it.
            return False
        return False

    def _create(self, call: int, thread: int, start: int, address: int, flags: int, mode: int) -> bool:
        """With O_EXCL and symlinks forbidden, the call can make nothing but the path that was checked."""
        context, creation_cache = self._context, self._creation_cache
        if (gatekeeper := context.gatekeeper) is None or not context.has_own_umask:
            return False
        caller, path = context.callers[thread], context.memory.string(thread, address)
        if path[:1] != "/":
            path = f"{caller.path_of(signed(start))}/{path.removeprefix('./')}"
        if not is_plain(path):
            return False
        if context.mounts.must_hear_of(path := context.mounts.on_host(path)):
            return False
        policy = gatekeeper.policy
        if (
            creation_cache is None
            or creation_cache.policy is not policy
            or creation_cache.gatekeeper is not gatekeeper
        ):
            creation_cache = self._creation_cache = CreationCache(gatekeeper, policy)
        if not creation_cache.may_create(path):
            return False
        context.listener.require_waiting(call)
        usual = os.umask(caller.umask())
        try:
            with recorder_of(gatekeeper).creating(Name(path, None, path)):
                made = syscalls.openat2(
                    syscalls.AT_FDCWD, path, flags | _ONLY_NEW, syscalls.RESOLVE_NO_SYMLINKS, mode
                )
        finally:
            os.umask(usual)
        try:
            context.listener.give(call, made, flags, and_answer=True)
        except OSError as error:  # The caller has too many open files.
            if error.errno == errno.EMFILE:
                undo_creation(path, made)
            context.listener.answer(call, error=error.errno or errno.EIO)
        finally:
            os.close(made)
        return True

    def _set_attributes(
        self, call: int, thread: int, number: int, descriptor: int, first: int, second: int
    ) -> bool:
        context = self._context
        file = context.callers[thread].borrow(signed(descriptor))
        try:
            if not has_guards_flags(fcntl.fcntl(file, fcntl.F_GETFL)):
                return False
            times = context.memory.read(thread, second, 32) if number == _UTIMENSAT else None
            context.listener.require_waiting(call)
            if number == _FCHMOD:
                set_mode(file, first)
            elif number == _FCHOWN:
                set_owner(file, first, second)
            else:
                syscalls.utimensat(file, None, times)
        finally:
            os.close(file)
        context.listener.answer(call)
        return True
