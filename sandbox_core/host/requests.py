"""Turning a path as someone wrote it into a request."""

import os

from ..errors import UsageError
from ..policy.paths import DEVICES
from ..policy.types import Action, Request


def path_request(action: Action, path: str, by_shell: bool = True) -> Request:
    """Resolve an absolute path. Whoever then opens it must refuse symlinks, or it could be swapped."""
    if not path or "\0" in path:
        raise UsageError("A path cannot be empty or contain NUL.")
    written = "/" + os.path.normpath(path).lstrip("/")
    # `/dev/stdout` means the command's, not ours.
    target = written if by_shell and written in DEVICES else os.path.realpath(path)
    return Request(
        action,
        target,
        written=written if written != target else None,
        by_shell=by_shell,
        folder=os.path.isdir(target),
    )


def is_repository(folder: str) -> bool:
    return any(os.path.lexists(f"{folder}/{marker}") for marker in (".git", ".hg", ".jj"))
