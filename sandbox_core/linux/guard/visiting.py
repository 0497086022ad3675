"""Calls that need no permission, but tie a process to one mount. The mounts hear of them first."""

import contextlib

from ..syscalls import AT_FDCWD
from .call import LET_THROUGH, Handler, TrappedCall
from .places import Unnamed, locate


def _enter(call: TrappedCall, address: int, *_: int) -> int:
    # The kernel meets the same error, and answers with it.
    with contextlib.suppress(OSError, Unnamed):
        if (place := locate(call, AT_FDCWD, call.string(address), follow=True)).is_folder:
            call.context.mounts.entering(place.path)
    return LET_THROUGH


def _watch(call: TrappedCall, _watcher: int, address: int, *_: int) -> int:
    with contextlib.suppress(OSError, Unnamed):
        place = locate(call, AT_FDCWD, call.string(address), follow=True)
        call.context.mounts.watching(place.path, call.thread)
    return LET_THROUGH


HANDLERS: dict[str, Handler] = {"chdir": _enter, "inotify_add_watch": _watch}
