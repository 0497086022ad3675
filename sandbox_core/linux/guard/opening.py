"""Calls that open a file for writing, or create one."""

import contextlib
import errno
import os
import resource
import stat

from ...policy.decide import decide
from ...policy.types import Action
from ..fuse.host import Descriptor
from ..syscalls import AT_FDCWD, RESOLVE_NO_SYMLINKS, failure, openat2
from . import devices, git_calls
from .call import Handler, TrappedCall, Wait
from .caller import own_link
from .long_paths import open_folder
from .places import Place, Unnamed, Virtual, locate, locate_open_file
from .proc import UNREADABLE, descriptor_info

_EXCLUSIVE = os.O_CREAT | os.O_EXCL
_TMPFILE = os.O_TMPFILE & ~os.O_DIRECTORY
_EXECUTABLE = 0o111
# Unlike `open`, `openat2` refuses flags that it does not know.
_READING_FLAGS = os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY | os.O_DIRECT | os.O_NOATIME | os.O_APPEND


def has_guards_flags(flags: int) -> bool:
    """Whether an open file is one that a guard checked and opened for writing.

    O_NOFOLLOW stays among a file's flags and cannot be set later. The guard uses it for no device.
    """
    return bool(flags & os.O_NOFOLLOW and flags & os.O_ACCMODE)


def undo_creation(path: str, made: int) -> None:
    """Remove a new file whose descriptor the caller had no room for."""
    above, _, name = path.rpartition("/")
    with contextlib.suppress(OSError), Descriptor(open_folder(above)) as folder:
        if os.path.samestat(os.lstat(name, dir_fd=folder), os.fstat(made)):
            os.unlink(name, dir_fd=folder)


def _require_free_descriptor(thread: int) -> None:
    """The kernel finds a number before it touches the file. The highest is nearly always free."""
    with contextlib.suppress(*UNREADABLE):
        limit, _ = resource.prlimit(thread, resource.RLIMIT_NOFILE)
        table = f"/proc/{thread}/fd"
        last_is_taken = os.access(f"{table}/{limit - 1}", os.F_OK, effective_ids=True, follow_symlinks=False)
        if last_is_taken and sum(int(name) < limit for name in os.listdir(table)) == limit:
            raise failure(errno.EMFILE)


def _open(call: TrappedCall, start: int, address: int, flags: int, mode: int) -> int:
    flags &= 0x7FFFFFFF
    _require_free_descriptor(call.thread)
    follow = not (flags & os.O_NOFOLLOW or flags & _EXCLUSIVE == _EXCLUSIVE)
    try:
        try:
            place = locate(call, start, call.string(address), follow=follow)
        except Unnamed as unnamed:
            return _reopen(call, unnamed.descriptor, flags)
    except Virtual as virtual:
        return devices.open_virtual(call, virtual.path, flags)
    if flags & _TMPFILE:
        return _create_unnamed(call, place, flags, mode)
    if place.must_be_folder and flags & os.O_CREAT:
        raise failure(errno.EISDIR)
    if (result := git_calls.open_for_git(call, place, flags, mode)) is not None:
        return result
    if place.found is None:
        return _create(call, place, flags, mode)
    return _open_existing(call, place, flags)


def _create(call: TrappedCall, place: Place, flags: int, mode: int) -> int:
    if not flags & os.O_CREAT:
        raise failure(errno.ENOENT)
    call.require(
        *git_calls.admit_checkout(call, place, place.requests()), could_work=place.require_changeable
    )
    mode = call.creation_mode(mode)
    try:
        with call.recorder.creating(place):
            made = call.keep(
                os.open(place.name, flags | os.O_EXCL | os.O_NOFOLLOW, mode, dir_fd=place.folder)
            )
    except FileExistsError:
        if flags & os.O_EXCL:
            raise
        raise Wait from None
    call.restore_mode(made, mode)
    return call.hand_over(made, flags, close_first=bool(mode & _EXECUTABLE))


def _create_unnamed(call: TrappedCall, place: Place, flags: int, mode: int) -> int:
    place.must_be_folder = True
    place.existing()
    if place.path == "/dev/shm":
        raise failure(errno.EOPNOTSUPP)
    call.require(*place.requests(folder=True))
    made = os.open(place.name, flags | os.O_NOFOLLOW, call.creation_mode(mode), dir_fd=place.folder)
    return call.hand_over(call.keep(made), flags, close_first=True)


def _open_existing(call: TrappedCall, place: Place, flags: int) -> int:
    if flags & _EXCLUSIVE == _EXCLUSIVE:
        raise failure(errno.EEXIST)
    mode = place.existing().st_mode
    if stat.S_ISCHR(mode) or stat.S_ISBLK(mode):
        return devices.open_device(call, place, flags)
    _require_access(call, place, flags)
    # Without O_NONBLOCK, a pipe or a lease would stop the guard.
    safely = flags & ~_EXCLUSIVE | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
    try:
        if _may_only_be_read(call, place, flags):
            opened = _open_inside(call, place, safely)
        else:
            if flags & (os.O_ACCMODE | os.O_TRUNC):
                call.recorder.before_write(place)
            opened = call.keep(os.open(place.name, safely, dir_fd=place.folder))
    except OSError as error:
        vanished = error.errno == errno.ENOENT and flags & os.O_CREAT
        if vanished or _would_block(error, mode, flags):
            raise Wait from None
        raise
    os.set_blocking(opened, not flags & os.O_NONBLOCK)
    return call.hand_over(opened, flags, close_first=bool(mode & _EXECUTABLE) or stat.S_ISFIFO(mode))


def _may_only_be_read(call: TrappedCall, place: Place, flags: int) -> bool:
    """Without mounts of its own, the sandbox's view is the host's."""
    if flags & (os.O_ACCMODE | os.O_TRUNC) or not call.context.isolation.private_devices:
        return False
    return not all(decide(call.gatekeeper.policy, request).allowed for request in place.requests())


def _open_inside(call: TrappedCall, place: Place, flags: int) -> int:
    """Open it as a plain read would. On the host's mount, a descriptor could change its attributes."""
    # The gate would hold the guard for anything that is not settled.
    if not all(decide(call.gatekeeper.policy, each).allowed for each in place.requests(Action.READ)):
        raise failure(errno.EACCES)
    call.context.mounts.watching(place.path, call.thread)
    root = call.keep(os.open(f"/proc/{call.thread}/root", os.O_PATH))
    try:
        return call.keep(openat2(root, place.path[1:], flags & _READING_FLAGS, RESOLVE_NO_SYMLINKS))
    except FileNotFoundError:  # The host has it, so trying again would not help.
        raise failure(errno.EACCES) from None


def _would_block(error: OSError, mode: int, flags: int) -> bool:
    expected = errno.ENXIO if stat.S_ISFIFO(mode) else errno.EAGAIN
    return error.errno == expected and not flags & os.O_NONBLOCK


def _require_access(call: TrappedCall, place: Place, flags: int) -> None:
    mode = place.existing().st_mode
    if not (stat.S_ISREG(mode) or stat.S_ISFIFO(mode)):
        raise failure(
            {stat.S_IFDIR: errno.EISDIR, stat.S_IFLNK: errno.ELOOP}.get(stat.S_IFMT(mode), errno.ENXIO)
        )
    writes = bool(flags & (os.O_ACCMODE | os.O_TRUNC))

    def could_work() -> None:
        if not os.access(place.name, os.W_OK if writes else os.R_OK, dir_fd=place.folder, effective_ids=True):
            raise failure(errno.EACCES)

    requests = place.requests() if writes else ()
    if flags & os.O_ACCMODE != os.O_WRONLY:
        requests += place.requests(Action.READ)
    call.require(*requests, could_work=could_work)


def _reopen(call: TrappedCall, descriptor: int, flags: int) -> int:
    """Open /dev/stdout or its like. The policy is asked only for access that the caller lacks."""
    try:
        handle = call.keep(call.caller.handle_of(descriptor))
    except OSError as error:
        raise failure(errno.ENOENT) if error.errno == errno.EBADF else error from None
    mode = os.fstat(handle).st_mode
    if not _already_has(call, descriptor, handle, flags) and (place := locate_open_file(call, handle)):
        return _open_existing(call, place, flags)
    try:
        opened = devices.reopen(call, handle, flags)
    except OSError as error:
        raise Wait if _would_block(error, mode, flags) else error from None
    return call.hand_over(opened, flags, close_first=True)


def _already_has(call: TrappedCall, descriptor: int, handle: int, flags: int) -> bool:
    """The mode and the file's identity come from one read, so a swapped descriptor cannot lend its mode."""
    try:
        info, ours = descriptor_info(call.thread, descriptor), descriptor_info(os.getpid(), handle)
    except UNREADABLE:
        return False
    if any(info.get(key) != ours[key] for key in (b"mnt_id", b"ino")):
        return False
    held = int(info[b"flags"], 8) & os.O_ACCMODE
    return held == os.O_RDWR or held == flags & os.O_ACCMODE == os.O_WRONLY


def _truncate(call: TrappedCall, address: int, length: int, *_: int) -> int:
    if length >> 63:
        raise failure(errno.EINVAL)
    try:
        place: Place | None = locate(call, AT_FDCWD, call.string(address), follow=True)
    except Unnamed as unnamed:
        handle = call.keep(call.caller.handle_of(unnamed.descriptor))
        place = locate_open_file(call, handle)
    if place is not None:
        _require_access(call, place, os.O_WRONLY)
        handle = place.handle(call)
        call.recorder.before_write(place)
    if length > os.fstat(handle).st_size:
        call.caller.require_size_allowed(length)
    os.truncate(own_link(handle), length)
    return 0


HANDLERS: dict[str, Handler] = {
    "openat": lambda call, start, path, flags, mode, *_: _open(call, start, path, flags, mode),
    "open": lambda call, path, flags, mode, *_: _open(call, AT_FDCWD, path, flags, mode),
    "creat": lambda call, path, mode, *_: _open(
        call, AT_FDCWD, path, os.O_CREAT | os.O_WRONLY | os.O_TRUNC, mode
    ),
    "truncate": _truncate,
}
