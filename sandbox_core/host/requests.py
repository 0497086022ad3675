"""Turning a path as someone wrote it into a request."""

import os
from collections.abc import Callable

from ..errors import UsageError
from ..policy.paths import DEVICES
from ..policy.types import Action, Request
from .links import real_path, usual_spelling

_MAX_SYMLINKS = 40


def path_request(
    action: Action, path: str, by_shell: bool = True, on_host: Callable[[str], str] | None = None
) -> Request:
    """Resolve an absolute path. Whoever then opens it must refuse symlinks, or it could be swapped.

    `on_host` is for a path as commands see it, where some folders have other names than on the host.
    """
    if not path or "\0" in path:
        raise UsageError("A path cannot be empty or contain NUL.")
    written = usual_spelling("/" + os.path.normpath(path).lstrip("/"))
    if on_host:
        written, target = on_host(written), on_host(_resolved(path, on_host))
    else:
        # `/dev/stdout` means the command's, not ours.
        target = written if by_shell and written in DEVICES else real_path(path)
    return Request(
        action,
        target,
        written=written if written != target else None,
        by_shell=by_shell,
        folder=os.path.isdir(target),
    )


def _resolved(path: str, on_host: Callable[[str], str]) -> str:
    """`realpath`, with each symlink read where the host keeps it. One that loops stays in the path."""
    here, names, links = "/", path.split("/")[::-1], 0
    while names:
        step = os.path.normpath(os.path.join(here, names.pop()))
        try:
            target = os.readlink(on_host(step)) if links < _MAX_SYMLINKS else None
        except OSError:  # Not a symlink.
            target = None
        if target is None:
            here = step
        else:
            names += target.split("/")[::-1]
            here, links = "/" if target.startswith("/") else here, links + 1
    return here


def is_repository(folder: str) -> bool:
    return any(os.path.lexists(f"{folder}/{marker}") for marker in (".git", ".hg", ".jj"))
