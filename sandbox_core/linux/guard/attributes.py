"""Calls that change a file's mode, owner, times or extended attributes."""

import errno
import fcntl
import os
import stat
import struct

from .. import syscalls
from ..syscalls import AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW, failure
from . import devices, git_calls, judged
from .call import Handler, TrappedCall
from .caller import own_link, signed
from .opening import has_guards_flags
from .places import DELETED, Place, Unnamed, locate, locate_open_file

MAX_ATTRIBUTE_SIZE = 65536
_UTIME_NOW = (1 << 30) - 1

# A descriptor of the guard's, or a path to one that was opened with O_PATH.
Target = int | str


class _Device(PermissionError):
    """A device that a command may open. Nothing of it may change, except that it can be touched."""

    def __init__(self, handle: int) -> None:
        super().__init__(errno.EPERM, os.strerror(errno.EPERM))
        self.handle = handle


def _named(call: TrappedCall, start: int, address: int, flags: int = 0, mode: int | None = None) -> Target:
    if signed(flags) & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH):
        raise failure(errno.EINVAL)
    path = call.string(address)
    if not path and flags & AT_EMPTY_PATH:
        if signed(start) != AT_FDCWD:
            return _opened(call, start)
        path = "."
    try:
        follow = not flags & AT_SYMLINK_NOFOLLOW or path.endswith("/")
        return _checked(call, locate(call, start, path, follow=follow), mode)
    except Unnamed as unnamed:
        return _opened(call, unnamed.descriptor)


def _opened(call: TrappedCall, descriptor: int) -> Target:
    """A descriptor that was opened for reading is enough for the kernel, so the policy must be asked."""
    if call.context.isolation.borrows:
        handle = call.keep(call.caller.borrow(signed(descriptor)))
        if has_guards_flags(fcntl.fcntl(handle, fcntl.F_GETFL)):
            return handle
    else:
        handle = call.keep(call.caller.handle_of(signed(descriptor)))
    if devices.is_harmless_or_terminal(os.fstat(handle)):
        raise _Device(handle)
    try:
        place = locate_open_file(call, handle)
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ESTALE):
            raise
        return _checked_by_former_name(call, handle)
    return own_link(handle) if place is None else _checked(call, place)


def _checked_by_former_name(call: TrappedCall, handle: int) -> Target:
    """It was opened by a name that is gone, and nothing tells its others. The old name still decides."""
    path, found = os.readlink(own_link(handle)), os.fstat(handle)
    if not (path.endswith(DELETED) and stat.S_ISREG(found.st_mode)):
        raise failure(errno.ESTALE)
    place = locate(call, AT_FDCWD, path.removesuffix(DELETED), follow=False)
    if place.written:  # A symlink has taken the place of one of its folders.
        raise failure(errno.ESTALE)
    call.require(*place.requests())
    return own_link(handle)


def _checked(call: TrappedCall, place: Place, mode: int | None = None) -> Target:
    """`mode` is the new one, if that is all that changes."""
    found = place.existing()
    if stat.S_ISCHR(found.st_mode) or stat.S_ISBLK(found.st_mode):
        handle = place.handle(call)
        raise _Device(handle) if devices.is_harmless_or_terminal(os.fstat(handle)) else failure(errno.EPERM)

    def could_work() -> None:
        if found.st_uid != os.geteuid() and not os.access(place.name, os.W_OK, dir_fd=place.folder):
            raise failure(errno.EPERM)

    if mode is not None and git_calls.is_mode_probe(call, place, mode & 0o7777):
        requests = judged.unchanged(place)
    else:
        requests = place.requests(folder=place.is_folder)
    call.require(*requests, could_work=could_work)
    call.recorder.before_alter(place)
    return own_link(place.handle(call))


def set_mode(target: Target, mode: int) -> int:
    os.chmod(target, mode & 0o7777)
    return 0


def set_owner(target: Target, user: int, group: int) -> int:
    # All ones means "unchanged", which Python spells -1.
    os.chown(target, (user + 1) % 2**32 - 1, (group + 1) % 2**32 - 1)
    return 0


def _set_times(call: TrappedCall, start: int, path: int, times: bytes | None, flags: int = 0) -> int:
    try:
        target = _named(call, start, path, flags) if path else _opened(call, start)
    except _Device as device:
        if times is not None and struct.unpack("8xq8xq", times) != (_UTIME_NOW, _UTIME_NOW):
            raise
        target = own_link(device.handle)
    if isinstance(target, int):
        syscalls.utimensat(target, None, times)
    else:
        syscalls.utimensat(AT_FDCWD, target.encode(), times)
    return 0


def _utimensat(call: TrappedCall, start: int, path: int, times: int, flags: int, *_: int) -> int:
    return _set_times(call, start, path, call.read(times, 32) if times else None, flags)


def _futimesat(call: TrappedCall, start: int, path: int, address: int, *_: int) -> int:
    times = None
    if address:
        accessed, accessed_micros, changed, changed_micros = struct.unpack("4q", call.read(address, 32))
        if not (0 <= accessed_micros < 1_000_000 and 0 <= changed_micros < 1_000_000):
            raise failure(errno.EINVAL)
        times = struct.pack("4q", accessed, accessed_micros * 1000, changed, changed_micros * 1000)
    return _set_times(call, start, path, times)


def _utime(call: TrappedCall, path: int, address: int, *_: int) -> int:
    times = struct.pack("q8xq8x", *struct.unpack("2q", call.read(address, 16))) if address else None
    if not path:
        raise failure(errno.EFAULT)
    return _set_times(call, AT_FDCWD, path, times)


def _set_attribute(
    call: TrappedCall, target: Target, name: int, value: int, size: int, flags: int, *_: int
) -> int:
    if size > MAX_ATTRIBUTE_SIZE:
        raise failure(errno.E2BIG)
    os.setxattr(target, call.string(name), call.read(value, size), signed(flags))
    return 0


def _remove_attribute(call: TrappedCall, target: Target, name: int, *_: int) -> int:
    os.removexattr(target, call.string(name))
    return 0


def _followed(call: TrappedCall, path: int) -> Target:
    return _named(call, AT_FDCWD, path)


def _unfollowed(call: TrappedCall, path: int) -> Target:
    return _named(call, AT_FDCWD, path, AT_SYMLINK_NOFOLLOW)


HANDLERS: dict[str, Handler] = {
    "chmod": lambda call, path, mode, *_: set_mode(_named(call, AT_FDCWD, path, mode=mode), mode),
    "fchmod": lambda call, file, mode, *_: set_mode(_opened(call, file), mode),
    "fchmodat": lambda call, start, path, mode, *_: set_mode(_named(call, start, path, mode=mode), mode),
    "fchmodat2": lambda call, start, path, mode, flags, *_: set_mode(_named(call, start, path, flags), mode),
    "chown": lambda call, path, user, group, *_: set_owner(_followed(call, path), user, group),
    "lchown": lambda call, path, user, group, *_: set_owner(_unfollowed(call, path), user, group),
    "fchown": lambda call, file, user, group, *_: set_owner(_opened(call, file), user, group),
    "fchownat": lambda call, start, path, user, group, flags, _: set_owner(
        _named(call, start, path, flags), user, group
    ),
    "utime": _utime,
    "utimes": lambda call, path, times, *_: _futimesat(call, AT_FDCWD, path, times),
    "futimesat": _futimesat,
    "utimensat": _utimensat,
    "setxattr": lambda call, path, *rest: _set_attribute(call, _followed(call, path), *rest),
    "lsetxattr": lambda call, path, *rest: _set_attribute(call, _unfollowed(call, path), *rest),
    "fsetxattr": lambda call, file, *rest: _set_attribute(call, _opened(call, file), *rest),
    "removexattr": lambda call, path, *rest: _remove_attribute(call, _followed(call, path), *rest),
    "lremovexattr": lambda call, path, *rest: _remove_attribute(call, _unfollowed(call, path), *rest),
    "fremovexattr": lambda call, file, *rest: _remove_attribute(call, _opened(call, file), *rest),
}
