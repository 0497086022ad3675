"""Saves that happen whole or not at all, one at a time, and leave nothing behind."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator

from ..errors import SaveError
from ..locations import Locations

LOCK_SECONDS = 15

_ADVICE = {
    errno.ENOSPC: "Free some space and try again",
    errno.EDQUOT: "Free some space and try again",
    errno.EACCES: "Make it and its folder writable, or use a grant for this session",
    errno.EPERM: "Make it and its folder writable, or use a grant for this session",
    errno.EROFS: "Change it where it comes from, or use a grant for this session",
}


@contextlib.contextmanager
def save_lock(locations: Locations) -> Iterator[None]:
    """One lock for all of a user's saves, since symlinks let two projects share a file."""
    # filelock loads asyncio, which those who only read a config should not wait for.
    from filelock import FileLock, Timeout

    path = f"{locations.state_dir}/config.lock"
    lock = FileLock(path, timeout=LOCK_SECONDS, mode=0o600)
    try:
        os.makedirs(locations.state_dir, mode=0o700, exist_ok=True)
        lock.acquire(poll_interval=0.01)
    except Timeout:
        raise SaveError(f"Another Sandgate has held {path} for {LOCK_SECONDS} seconds. Try again.") from None
    except OSError as error:
        raise _failure(path, path, error) from None
    try:
        yield
    finally:
        lock.release()


def replace_file(path: str, content: bytes | None, *, private: bool = False) -> None:
    """Give the file that `path` leads to this content, or remove it. Hold `save_lock`."""
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    made_folder = not os.path.isdir(folder)
    try:
        old = _writable_stat(target)
        if content is None:
            if old is not None:
                os.unlink(target)
            return
        os.makedirs(folder, mode=0o700 if private else 0o777, exist_ok=True)
        _swap_in(target, content, old, 0o600 if private else 0o666)
    except OSError as error:
        if made_folder:
            with contextlib.suppress(OSError):
                os.rmdir(folder)
        raise _failure(path, target, error) from None


def _writable_stat(target: str) -> os.stat_result | None:
    try:
        found = os.stat(target)
    except FileNotFoundError:
        return None
    # A rename would replace a read-only file, but its owner made it so on purpose.
    if not found.st_mode & 0o222 or not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "it is read-only")
    return found


def _swap_in(target: str, content: bytes, old: os.stat_result | None, mode: int) -> None:
    folder_path, name = os.path.split(target)
    # One fixed name, so that the next save clears what a crash left.
    temporary = f".{name}.sandgate-new"
    with contextlib.ExitStack() as stack:
        folder = os.open(folder_path, os.O_RDONLY | os.O_DIRECTORY)
        stack.callback(os.close, folder)
        _discard(temporary, folder)
        stack.callback(_discard, temporary, folder)
        nameless = _open_nameless(folder, mode)
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        file = os.open(temporary, flags, mode, dir_fd=folder) if nameless is None else nameless
        stack.callback(os.close, file)
        if old is not None:
            with contextlib.suppress(PermissionError):
                os.fchown(file, old.st_uid, old.st_gid)
            os.fchmod(file, stat.S_IMODE(old.st_mode))
        while content:
            content = content[os.write(file, content) :]
        os.fsync(file)
        if nameless is not None:
            os.link(f"/proc/self/fd/{file}", temporary, dst_dir_fd=folder)
        os.replace(temporary, name, src_dir_fd=folder, dst_dir_fd=folder)
        with contextlib.suppress(OSError):  # The save has happened, and some file systems refuse this.
            os.fsync(folder)


def _open_nameless(folder: int, mode: int) -> int | None:
    """A file with no name until it is complete, so that a kill leaves nothing. Linux only."""
    flag = getattr(os, "O_TMPFILE", None)
    if flag is None or not os.path.isdir("/proc/self/fd"):
        return None
    try:
        return os.open(".", flag | os.O_WRONLY, mode, dir_fd=folder)
    except OSError:
        return None


def _discard(name: str, folder: int) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(name, dir_fd=folder)


def _failure(path: str, target: str, error: OSError) -> SaveError:
    place = path if target == path else f"{path} (a link to {target})"
    advice = _ADVICE.get(error.errno or 0, "Fix that and try again")
    return SaveError(f"Cannot save {place}: {error.strerror}. {advice}.")
