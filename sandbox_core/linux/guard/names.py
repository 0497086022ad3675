"""Calls that make or remove a name. A call that is bound to fail does so without asking."""

import errno
import os
import stat

from ...policy.decide import decide
from ...policy.patterns import within
from ...policy.types import Action, Request
from ..syscalls import AT_EMPTY_PATH, AT_FDCWD, AT_REMOVEDIR, AT_SYMLINK_FOLLOW, failure
from . import git_calls, judged
from .call import Handler, TrappedCall
from .caller import own_link, signed
from .places import Place, Unnamed, locate, locate_open_file


def vacant(call: TrappedCall, start: int, path: str, *, folder: bool = False) -> Place:
    place = locate(call, start, path, follow=False)
    if place.found is not None:
        raise failure(errno.EEXIST)
    if place.must_be_folder and not folder:
        raise failure(errno.ENOENT)
    return place


def require_real_name(path: str, dot: int = errno.EBUSY, dot_dot: int = errno.EBUSY) -> None:
    """The errors are by default those of a rename."""
    name = path.rstrip("/").rpartition("/")[2]
    if name in (".", ".."):
        raise failure(dot if name == "." else dot_dot)


def require_empty(call: TrappedCall, place: Place) -> None:
    try:
        with os.scandir(own_link(place.handle(call))) as entries:
            occupied = any(entries)
    except PermissionError:
        return
    if occupied:
        raise failure(errno.ENOTEMPTY)


def socket_obstacles(call: TrappedCall, found: os.stat_result, old: str, new: str) -> list[Request]:
    """A closed socket of the host's must not get a name under which it is open, as in the temp folder."""
    if not stat.S_ISSOCK(found.st_mode) or call.context.guard_group.has_socket_file(found):
        return []
    policy, before = call.gatekeeper.policy, Request(Action.CONNECT, old)
    opens = decide(policy, Request(Action.CONNECT, new)).allowed and not decide(policy, before).allowed
    return [before] if opens else []


def _make_folder(call: TrappedCall, start: int, address: int, mode: int, *_: int) -> int:
    place = vacant(call, start, call.string(address), folder=True)
    requests = git_calls.admit_checkout(call, place, place.requests(folder=True, new=True))
    call.require(*requests, could_work=place.require_changeable)
    mode = call.creation_mode(mode)
    with call.recorder.creating(place):
        os.mkdir(place.name, mode, dir_fd=place.folder)
    if not call.context.has_own_umask:
        call.restore_mode(place.handle(call), mode)
    return 0


def _make_node(call: TrappedCall, start: int, address: int, mode: int, *_: int) -> int:
    kind = stat.S_IFMT(mode & 0xFFFF)
    is_device = kind in (stat.S_IFCHR, stat.S_IFBLK)
    if not is_device and kind not in (0, stat.S_IFREG, stat.S_IFIFO, stat.S_IFSOCK):
        raise failure(errno.EPERM if kind == stat.S_IFDIR else errno.EINVAL)
    place = vacant(call, start, call.string(address))
    if is_device:
        raise failure(errno.EPERM)
    call.require(*place.requests(), could_work=place.require_changeable)
    with call.recorder.creating(place):
        os.mknod(place.name, kind | call.creation_mode(mode), dir_fd=place.folder)
    return 0


def _make_symlink(call: TrappedCall, target_address: int, start: int, address: int, *_: int) -> int:
    if not (target := call.string(target_address)):
        raise failure(errno.ENOENT)
    place = vacant(call, start, call.string(address))
    call.require(*git_calls.requests_to_link(call, place, target), could_work=place.require_changeable)
    with call.recorder.creating(place):
        os.symlink(target, place.name, dir_fd=place.folder)
    return 0


def _make_link(
    call: TrappedCall, old_start: int, old: int, new_start: int, new: int, flags: int, *_: int
) -> int:
    """A second name gives the same access to the content, so the first must be writable too."""
    if signed(flags) & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH):
        raise failure(errno.EINVAL)
    path = call.string(old)
    try:
        if not path and flags & AT_EMPTY_PATH:
            raise Unnamed(signed(old_start))
        source: Place | None = locate(call, old_start, path, follow=bool(flags & AT_SYMLINK_FOLLOW))
    except Unnamed as unnamed:
        handle = call.keep(call.caller.handle_of(unnamed.descriptor))
        source = locate_open_file(call, handle)
    if source is not None:
        source.existing()
        handle = source.handle(call)
    found = os.fstat(handle)
    place = vacant(call, new_start, call.string(new))
    if stat.S_ISDIR(found.st_mode):
        raise failure(errno.EPERM)
    if found.st_dev != os.fstat(place.folder).st_dev or (source and _is_clone_by_git(call, source, place)):
        raise failure(errno.EXDEV)
    requests = (*(source.requests() if source else ()), *place.requests(subtree=stat.S_ISLNK(found.st_mode)))
    if source is not None:
        requests += tuple(socket_obstacles(call, found, source.path, place.path))
    call.require(*requests, could_work=place.require_changeable)
    with call.recorder.linking(source, place):
        os.link(own_link(handle), place.name, dst_dir_fd=place.folder, follow_symlinks=True)
    return 0


def _is_clone_by_git(call: TrappedCall, source: Place, place: Place) -> bool:
    """git copies what it cannot link, which is better for a clone into or out of the project.

    A link would ask for write access to the original. And if the read gate shows either end, the
    two device numbers differ, which git takes for tampering.
    """
    project = call.gatekeeper.policy.project
    return (
        os.path.dirname(source.path) != os.path.dirname(place.path)
        and not (within(source.path, project) and within(place.path, project))
        and call.caller.program() == "git"
    )


def _remove(call: TrappedCall, start: int, address: int, flags: int, *_: int) -> int:
    if signed(flags) & ~AT_REMOVEDIR:
        raise failure(errno.EINVAL)
    path, folder = call.string(address), bool(flags & AT_REMOVEDIR)
    place = locate(call, start, path, follow=False)
    place.existing()
    if place.is_folder != folder:
        raise failure(errno.ENOTDIR if folder else errno.EISDIR)

    def could_work() -> None:
        place.require_changeable()
        if folder:
            require_empty(call, place)

    if folder:
        require_real_name(path, errno.EINVAL, errno.ENOTEMPTY)
    if git_calls.left_alone(call, place):
        return 0
    call.require(*judged.requests_to_remove(call, place), could_work=could_work)
    call.recorder.remove(place, folder=folder)
    if folder:
        call.report_folder_gone(place.path)
    return 0


HANDLERS: dict[str, Handler] = {
    "mkdirat": _make_folder,
    "mkdir": lambda call, path, mode, *_: _make_folder(call, AT_FDCWD, path, mode),
    "mknodat": _make_node,
    "mknod": lambda call, path, mode, *_: _make_node(call, AT_FDCWD, path, mode),
    "symlinkat": _make_symlink,
    "symlink": lambda call, target, path, *_: _make_symlink(call, target, AT_FDCWD, path),
    "linkat": _make_link,
    "link": lambda call, old, new, *_: _make_link(call, AT_FDCWD, old, AT_FDCWD, new, 0),
    "unlinkat": _remove,
    "unlink": lambda call, path, *_: _remove(call, AT_FDCWD, path, 0),
    "rmdir": lambda call, path, *_: _remove(call, AT_FDCWD, path, AT_REMOVEDIR),
}
