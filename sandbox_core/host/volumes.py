"""Whether a folder ignores case. No call says so for every file system, so it is tried."""

import array
import contextlib
import fcntl
import os
import sys

from ..policy.patterns import parents

_GET_FLAGS = 0x80006601 | array.array("l").itemsize << 16  # FS_IOC_GETFLAGS
_CASEFOLD = 0x40000000
_MOST_NAMES_TRIED = 64


def ignores_case(path: str) -> bool:
    """Whether another spelling of some name in this path could lead to the same file."""
    return sys.platform == "darwin" or any(map(folder_ignores_case, parents(path)))


def folder_ignores_case(folder: str) -> bool:
    """Where it cannot be told and could be so, the answer is yes."""
    try:
        opened = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except PermissionError:
        # A command could have closed a folder of the user's to keep us from looking.
        with contextlib.suppress(OSError):
            return os.stat(folder).st_uid == os.geteuid()
        return False
    except OSError:
        return False
    try:
        if _has_casefold_flag(opened):
            return True
        # An empty folder is as the one above it, unless a volume starts here.
        found = _finds_other_case(opened)
        return os.path.ismount(folder) if found is None else found
    except OSError:
        return True
    finally:
        os.close(opened)


def _has_casefold_flag(folder: int) -> bool:
    """ext4, f2fs and tmpfs decide folder by folder."""
    flags = array.array("i", [0, 0])
    with contextlib.suppress(OSError):
        fcntl.ioctl(folder, _GET_FLAGS, flags)
    return bool(flags[0] & _CASEFOLD)


def _finds_other_case(folder: int) -> bool | None:
    """None if it holds no name to try."""
    with os.scandir(folder) as entries:
        for _, entry in zip(range(_MOST_NAMES_TRIED), entries, strict=False):
            other = os.fsdecode(os.fsencode(entry.name).swapcase())
            if other != entry.name:
                break
        else:
            return None
    try:
        os.lstat(other, dir_fd=folder)
    except (FileNotFoundError, PermissionError):
        return False
    return other not in os.listdir(folder)
