"""Listing all that is in a folder, also where the user has closed a part of it to themselves."""

import contextlib
import os
import stat
from collections.abc import Callable, Iterator

from .. import syscalls
from .caller import own_link

_TO_LIST = stat.S_IRUSR | stat.S_IXUSR


def contents(
    root: int, may_change: Callable[[str], bool], undo: contextlib.ExitStack
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Each name below `root`, as a suffix of its path.

    A closed folder is opened to its owner until `undo` ends, if `may_change` its suffix. Else it raises.
    """
    pending = [""]
    while pending:
        parent = pending.pop()
        path = own_link(root) + parent
        if not os.access(path, os.R_OK | os.X_OK, effective_ids=True) and may_change(parent):
            _open_up(root, parent, undo)
        with os.scandir(path) as entries:
            for entry in entries:
                suffix = f"{parent}/{entry.name}"
                if entry.is_dir(follow_symlinks=False):
                    pending.append(suffix)
                yield suffix, entry


def _open_up(root: int, suffix: str, undo: contextlib.ExitStack) -> None:
    flags, resolve = os.O_PATH | os.O_DIRECTORY, syscalls.RESOLVE_NO_SYMLINKS
    folder = syscalls.openat2(root, suffix[1:], flags, resolve) if suffix else os.dup(root)
    undo.callback(os.close, folder)
    mode = stat.S_IMODE(os.fstat(folder).st_mode)
    os.chmod(own_link(folder), mode | _TO_LIST)
    undo.callback(os.chmod, own_link(folder), mode)
