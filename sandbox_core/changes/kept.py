"""Where a change's old content lies: numbered files, in buckets. `recording.c` does the same."""

import contextlib
import os

from .tree import closing

# On ext4, a rename into a folder of thousands costs twice a removal. Into a small one, it costs the same.
BUCKET_SIZE = 128
_READING = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


def kept_name(number: int) -> str:
    return f"{number // BUCKET_SIZE}/{number}"


def kept_numbers(folder: int) -> set[int]:
    """`folder` is the change's open `kept`."""
    numbers: set[int] = set()
    for name in os.listdir(folder):
        with closing(os.open(name, os.O_RDONLY | os.O_DIRECTORY, dir_fd=folder)) as bucket:
            numbers.update(map(int, os.listdir(bucket)))
    return numbers


def make_bucket(folder: int, number: int) -> None:
    """A failure shows when the file is put there."""
    name = str(number // BUCKET_SIZE)
    with contextlib.suppress(OSError):
        os.mkdir(name, 0o700, dir_fd=folder)
        # A guard may have its caller's umask.
        os.chmod(name, 0o700, dir_fd=folder)


def open_kept(path: str) -> int:
    """A file that was moved into the store still has the mode that it had."""
    with contextlib.suppress(PermissionError):
        return os.open(path, _READING)
    os.chmod(path, 0o600)
    return os.open(path, _READING)
