"""A short way through the calls that unpacking repeats: making a file, and setting its attributes.

After a switch from the caller, the processor runs the guard's code cold, so each step costs several
times its usual price. These take only the plainest case, and leave all else to the handlers.
"""

import errno
import fcntl
import os

from .. import syscalls
from .attributes import set_mode, set_owner
from .call import Post
from .caller import signed
from .creation_cache import Siblings
from .opening import has_guards_flags
from .places import is_plain

_OPENAT, _UTIMENSAT, _FCHMOD, _FCHOWN = map(syscalls.NUMBERS.get, ("openat", "utimensat", "fchmod", "fchown"))
_HARMLESS_FLAGS = (
    os.O_EXCL | os.O_TRUNC | os.O_APPEND | os.O_CLOEXEC | os.O_NOCTTY | os.O_NONBLOCK | os.O_NOFOLLOW
)
_DECIDING_FLAGS = 0xFFFFFFFF & ~(_HARMLESS_FLAGS | os.O_LARGEFILE)
_CREATE = os.O_CREAT | os.O_WRONLY
_ONLY_NEW = os.O_EXCL | os.O_NOFOLLOW
_PLAIN_MODES = 0o666


class Express:
    def __init__(self, post: Post) -> None:
        self._post = post
        self._siblings: Siblings | None = None

    def settle(self, notification: tuple[int, ...]) -> bool:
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
                return self._post.view.borrows and self._set_attributes(
                    call, thread, number, first, second, third
                )
        except OSError:
            return False
        return False

    def _create(self, call: int, thread: int, start: int, address: int, flags: int, mode: int) -> bool:
        """With O_EXCL and symlinks forbidden, the call can make nothing but the path that was checked."""
        post, siblings = self._post, self._siblings
        if (gatekeeper := post.gatekeeper) is None or not post.has_own_umask:
            return False
        caller, path = post.callers[thread], post.memory.string(thread, address)
        if path[:1] != "/":
            path = f"{caller.path_of(signed(start))}/{path.removeprefix('./')}"
        if not is_plain(path):
            return False
        policy = gatekeeper.policy
        if siblings is None or siblings.policy is not policy or siblings.gatekeeper is not gatekeeper:
            siblings = self._siblings = Siblings(gatekeeper, policy)
        if not siblings.may_create(path):
            return False
        post.listener.require_waiting(call)
        usual = os.umask(caller.umask())
        try:
            made = syscalls.openat2(
                syscalls.AT_FDCWD, path, flags | _ONLY_NEW, syscalls.RESOLVE_NO_SYMLINKS, mode
            )
        finally:
            os.umask(usual)
        try:
            post.listener.give(call, made, flags, and_answer=True)
        except OSError as error:  # The caller has too many open files.
            post.listener.answer(call, error=error.errno or errno.EIO)
        finally:
            os.close(made)
        return True

    def _set_attributes(
        self, call: int, thread: int, number: int, descriptor: int, first: int, second: int
    ) -> bool:
        post = self._post
        file = post.callers[thread].borrow(signed(descriptor))
        try:
            if not has_guards_flags(fcntl.fcntl(file, fcntl.F_GETFL)):
                return False
            times = post.memory.read(thread, second, 32) if number == _UTIMENSAT else None
            post.listener.require_waiting(call)
            if number == _FCHMOD:
                set_mode(file, first)
            elif number == _FCHOWN:
                set_owner(file, first, second)
            else:
                syscalls.utimensat(file, None, times)
        finally:
            os.close(file)
        post.listener.answer(call)
        return True
