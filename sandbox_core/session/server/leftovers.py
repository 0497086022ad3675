"""Removing what a session keeps on disk: when it ends, or at the next start if it was killed."""

import contextlib
import os
import shutil
import subprocess
from collections.abc import Iterator

from ...faults import logged
from ...locations import Locations
from ...policy.scratch import scratch_folders
from ...protocol.discovery import RECORD, session_folders, try_lock

_MOUNT_TABLE = "/proc/self/mountinfo"


def clear_own(locations: Locations) -> None:
    """Empty this session's folders. The caller holds the lock."""
    _clear(locations.session_dir, locations.private_temp, keep=(RECORD,))


def remove_own(locations: Locations) -> None:
    _clear(locations.session_dir, locations.private_temp)
    _remove_empty(locations.session_dir)


def remove_dead_sessions(locations: Locations) -> None:
    for folder in session_folders(locations):
        if folder != locations.session_dir and (lock := try_lock(folder)) is not None:
            _clear(folder, f"{locations.temp_root}/{os.path.basename(folder)}")
            _remove_empty(folder)
            os.close(lock)


def _clear(session_dir: str, private_temp: str, keep: tuple[str, ...] = ()) -> None:
    for folder in scratch_folders(private_temp):
        _remove(folder)
    for mount in _mounts_below(session_dir):
        _unmount(mount)
    # A mount that stayed shows the user's own files, which must not be walked.
    if not _mounts_below(session_dir):
        with _tidying():
            for name in sorted(os.listdir(session_dir), key=lambda name: name == RECORD):
                if name not in keep:
                    _remove(f"{session_dir}/{name}")


def _remove(path: str) -> None:
    if os.path.islink(path) or not os.path.isdir(path):
        with _tidying():
            os.unlink(path)
        return
    with contextlib.suppress(RecursionError):
        shutil.rmtree(path, ignore_errors=True)
    if os.path.lexists(path):
        # Go's module cache and others leave folders that even their owner cannot empty.
        subprocess.run(["/bin/chmod", "-R", "u+rwX", path], capture_output=True)
        subprocess.run(["/bin/rm", "-rf", path], capture_output=True)


def _remove_empty(folder: str) -> None:
    with _tidying():
        os.rmdir(folder)


@contextlib.contextmanager
def _tidying() -> Iterator[None]:
    with logged("removing what a session left", OSError), contextlib.suppress(FileNotFoundError):
        yield


def _mounts_below(folder: str) -> list[str]:
    if not os.path.exists(_MOUNT_TABLE):
        return []
    from ...linux import mount_table

    with open(_MOUNT_TABLE, "rb") as table:
        points = [mount.point for mount in mount_table.parse(table.read())]
    return sorted((point for point in points if point.startswith(folder + "/")), reverse=True)


def _unmount(mount: str) -> None:
    if program := shutil.which("fusermount3", path="/usr/bin:/bin:/usr/local/bin:/run/wrappers/bin"):
        subprocess.run([program, "-u", "-z", mount], capture_output=True)
