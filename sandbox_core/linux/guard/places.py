"""From a path as a command wrote it to the very name that the policy judges and the guard acts on.

Symlinks are followed here, as text. The resulting folder is then opened with symlinks forbidden,
and every call is made relative to it without following the last name. So the path that was checked
is the one that changes, whatever the command swaps meanwhile.

Paths are resolved on the host. Going through the sandbox's mounts would make the guard wait on the
read gate, and would make a move between two allowed folders cross devices. Only the
private /tmp has another name there.
"""

import contextlib
import errno
import os
import re
import stat

from ...policy.types import Action, Request
from .. import syscalls
from ..fuse.host import Descriptor
from ..fuse.protocol import inode_number
from ..syscalls import failure
from .call import TrappedCall
from .caller import PATH_MAX, own_link, signed
from .long_paths import folder_path, open_folder
from .mounts import PARKING

MAX_SYMLINKS = 40
_FOLDER = os.O_PATH | os.O_DIRECTORY
_SHARED_MEMORY = "/dev/shm/"
_SPECIAL = ("/dev/", "/proc/", "/sys/")
_OWN_PROCESS = "/proc/self"
_OWN_DESCRIPTOR = re.compile(r"/proc/self(?:/task/[0-9]+)?/fd/([0-9]{1,9})")
DELETED = " (deleted)"


class Place:
    """A name in an open folder. `found` is None if nothing has that name."""

    __slots__ = ("folder", "found", "must_be_folder", "name", "path", "private", "written")

    def __init__(self, path: str, folder: int, name: str, private: bool = False) -> None:
        self.path = path
        self.folder = folder
        self.name = name
        # In the sandbox's own shared memory, where no rule applies.
        self.private = private
        self.written: str | None = None
        # The path ended in a slash.
        self.must_be_folder = False
        self.found: os.stat_result | None
        try:
            self.found = os.stat(name, dir_fd=folder, follow_symlinks=False)
        except FileNotFoundError:
            self.found = None

    @property
    def is_folder(self) -> bool:
        return self.found is not None and stat.S_ISDIR(self.found.st_mode)

    def existing(self) -> os.stat_result:
        if self.found is None:
            raise failure(errno.ENOENT)
        if self.must_be_folder and not self.is_folder:
            raise failure(errno.ENOTDIR)
        return self.found

    def handle(self, call: TrappedCall) -> int:
        return call.keep(os.open(self.name, os.O_PATH | os.O_NOFOLLOW, dir_fd=self.folder))

    def requests(
        self, action: Action = Action.WRITE, *, folder: bool = False, subtree: bool = False, new: bool = False
    ) -> tuple[Request, ...]:
        """What the policy must allow. No rule opens the kernel's own file systems to changes."""
        if self.private:
            return ()
        if self.path.startswith(_SPECIAL) and not self.path.startswith(_SHARED_MEMORY):
            raise failure(errno.EACCES)
        return (Request(action, self.path, self.written, folder=folder, subtree=subtree, new_folder=new),)

    def require_changeable(self) -> None:
        """Raise what the folder's own mode would."""
        if not os.access(".", os.W_OK | os.X_OK, dir_fd=self.folder, effective_ids=True):
            raise failure(errno.EACCES)


class Unnamed(Exception):
    """The path leads to one of the caller's own descriptors."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor


class Virtual(PermissionError):
    """The path is in /proc, or a terminal's, where the host's names are not the sandbox's."""

    def __init__(self, path: str) -> None:
        super().__init__(errno.EACCES, os.strerror(errno.EACCES))
        self.path = path


def is_plain(path: str) -> bool:
    """Whether an absolute path is its own resolved form, provided that it holds no symlink."""
    return (
        path[:1] == "/"
        and path[-1] not in "/."
        and "//" not in path
        and "./" not in path
        and not path.startswith(_SPECIAL)
    )


def locate(call: TrappedCall, start: int, path: str, *, follow: bool) -> Place:
    """`start` is the call's folder descriptor. With `follow`, this may raise `Unnamed`."""
    if not path:
        raise failure(errno.ENOENT)
    if path[0] != "/":
        base = _path_of(call, signed(start))
        if base.startswith(PARKING):
            call.context.mounts.settle()
            base = _path_of(call, signed(start))
        if base[0] != "/":
            raise failure(errno.ENOTDIR)
        path = f"{base}/{path.removeprefix('./')}"
    on_host = call.context.mounts.on_host
    place = _directly(call, on_host(plain), follow) if is_plain(plain := path.rstrip("/")) else None
    if place is None:
        place = _open(call, on_host(_resolve(call, path, follow)))
        written = on_host(os.path.normpath("/" + path.lstrip("/")))
        if written != place.path and not written.startswith(_SPECIAL):
            place.written = written
    place.must_be_folder = path.endswith(("/", "/."))
    return place


def _path_of(call: TrappedCall, descriptor: int) -> str:
    try:
        return call.caller.path_of(descriptor)
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG:
            raise
    is_cwd = descriptor == syscalls.AT_FDCWD
    folder = os.open(f"/proc/{call.thread}/cwd", _FOLDER) if is_cwd else call.caller.handle_of(descriptor)
    return folder_path(folder, call.context.mounts.on_host)


def locate_socket(call: TrappedCall, path: str) -> Place:
    """A name that the private /tmp lacks may be a server's of the host's, as PostgreSQL's and X11's are."""
    with contextlib.suppress(FileNotFoundError):
        if (place := locate(call, syscalls.AT_FDCWD, path, follow=True)).found:
            return place
    if call.context.mounts.on_host(path) == path:
        raise failure(errno.ENOENT)
    place = _open(call, os.path.realpath(path))
    place.written = path if is_plain(path) and path != place.path else None
    return place


def locate_open_file(call: TrappedCall, handle: int) -> Place | None:
    """Where an open file is on the host. None if it has no name at all, like a pipe or a deleted file."""
    found, on_host = os.fstat(handle), call.context.mounts.on_host
    is_folder = stat.S_ISDIR(found.st_mode)
    path = folder_path(os.dup(handle), on_host) if is_folder else os.readlink(own_link(handle))
    if path[0] != "/" or (found.st_nlink == 0 and path.endswith(DELETED)):
        return None
    # A file that the command was handed, such as its output, is named as the host names it.
    with contextlib.suppress(OSError):
        if (private := on_host(path)) != path and os.lstat(private).st_ino == found.st_ino:
            path = private
    place = _open(call, path)
    named = place.existing()
    # It may have been opened through the read gate, which has its own numbers.
    if found.st_ino not in (named.st_ino, inode_number(named.st_dev, named.st_ino)):
        raise failure(errno.ESTALE)
    return place


def _directly(call: TrappedCall, path: str, follow: bool) -> Place | None:
    """The usual case, in which no symlink is involved."""
    folder, _, name = path.rpartition("/")
    try:
        opened = open_folder(folder)
    except OSError as error:
        if error.errno == errno.ELOOP:
            return None
        raise
    place = Place(path, call.keep(opened), name)
    return None if follow and place.found and stat.S_ISLNK(place.found.st_mode) else place


def _open(call: TrappedCall, path: str) -> Place:
    if path.startswith(("/proc/", "/dev/pts/")) or path == "/dev/console":
        raise Virtual(path)
    folder, _, name = path.rpartition("/")
    if (private := _private_folder(call, path)) is not None:
        return Place(path, private, name, private=True)
    opened = open_folder(folder)
    return Place(path, call.keep(opened), name or ".")


def _private_folder(call: TrappedCall, path: str) -> int | None:
    """The folder around `path`, if that is in shared memory which is not the host's."""
    if not path.startswith(_SHARED_MEMORY):
        return None
    isolation, inner = call.context.isolation, path[len(_SHARED_MEMORY) :].rpartition("/")[0]
    if not isolation.private_devices:
        return (
            call.keep(os.open(isolation.shared_memory, _FOLDER))
            if isolation.shared_memory and not inner
            else None
        )
    root = call.keep(os.open(f"/proc/{call.thread}/root{_SHARED_MEMORY}", _FOLDER))
    try:
        resolve = syscalls.RESOLVE_NO_SYMLINKS | syscalls.RESOLVE_BENEATH | syscalls.RESOLVE_NO_XDEV
        folder = call.keep(syscalls.openat2(root, inner or ".", _FOLDER, resolve))
    except OSError as error:
        if error.errno == errno.EXDEV:  # A folder of the host's is bound there.
            return None
        raise
    return None if os.fstat(folder).st_dev == os.stat(_SHARED_MEMORY).st_dev else folder


def _resolve(call: TrappedCall, path: str, follow: bool) -> str:
    """Like `realpath`, but strict about all except the last name, and with the caller's /proc/self."""
    pending = _names(path)
    resolved, links = "", 0
    while pending:
        name = pending.pop()
        if name in (".", ".."):
            resolved = resolved if name == "." else resolved.rpartition("/")[0]
            continue
        here, last = f"{resolved}/{name}", not pending
        if resolved == "/proc" and _is_own_process(call, name):
            here = _OWN_PROCESS
        target = None if last and not follow else _link_target(call, here, last)
        if target is None:
            resolved = here
            continue
        links += 1
        if links > MAX_SYMLINKS:
            raise failure(errno.ELOOP)
        resolved = "" if target.startswith("/") else resolved
        pending += _names(target)
    return resolved or "/"


def _names(path: str) -> list[str]:
    return [name for name in reversed(path.split("/")) if name]


def _is_own_process(call: TrappedCall, name: str) -> bool:
    if name in ("self", "thread-self"):
        return True
    return name.isdigit() and name == call.caller.process_inside()


def _link_target(call: TrappedCall, path: str, last: bool) -> str | None:
    if path.startswith("/proc/"):
        return _process_link_target(call, path, last)
    if path.startswith("/dev/pts/") or path in ("/dev/ptmx", "/dev/console"):
        return None
    folder = _private_folder(call, path)
    name = call.context.mounts.on_host(path) if folder is None else path.rpartition("/")[2]
    if len(os.fsencode(name)) >= PATH_MAX:
        above, _, name = name.rpartition("/")
        with Descriptor(open_folder(above)) as opened:
            return _target_in(opened, name, last)
    return _target_in(folder, name, last)


def _target_in(folder: int | None, name: str, last: bool) -> str | None:
    try:
        mode = os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode
    except FileNotFoundError:
        if last:
            return None
        raise
    if stat.S_ISLNK(mode):
        return os.readlink(name, dir_fd=folder)
    if not last and not stat.S_ISDIR(mode):
        raise failure(errno.ENOTDIR)
    return None


def _process_link_target(call: TrappedCall, path: str, last: bool) -> str | None:
    if path == f"{_OWN_PROCESS}/root":
        return "/"
    if path == f"{_OWN_PROCESS}/cwd":
        return _path_of(call, syscalls.AT_FDCWD)
    if not (match := _OWN_DESCRIPTOR.fullmatch(path)):
        return None
    if last:
        raise Unnamed(int(match[1]))
    target = _path_of(call, int(match[1]))
    if target[0] != "/":
        raise failure(errno.ENOTDIR)
    return target
