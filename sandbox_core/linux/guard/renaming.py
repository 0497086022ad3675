"""Renames. Moving a folder renames all that is in it, so each of those names is judged at both ends."""

import contextlib
import errno
import os
import stat
from collections.abc import Callable
from dataclasses import replace

from ...host.git_changes import JUDGED_NAMES, judge
from ...policy.decide import decide
from ...policy.types import Action, Outcome, Request
from .. import syscalls
from ..syscalls import AT_FDCWD, RENAME_EXCHANGE, RENAME_NOREPLACE, failure
from . import judged
from .call import Handler, TrappedCall
from .caller import signed
from .listing import contents
from .names import require_empty, require_real_name, socket_obstacles
from .native.tables import cleared_below
from .pausing import NativeLocks
from .places import Place, locate

# Above this, the rename fails as if across devices, and `mv` copies instead.
MAX_MOVED_NAMES = 1_000_000

# The folder that moves, a path below it, and what the file there held when it was judged.
_Copy = tuple[Place, str, judged.Content]


def _rename(
    call: TrappedCall, old_start: int, old: int, new_start: int, new: int, flags: int, *_: int
) -> int:
    # Even for a file: another command could put a folder in its place.
    call.pause_others()
    flags = signed(flags)
    if flags not in (0, RENAME_NOREPLACE, RENAME_EXCHANGE):
        raise failure(errno.EINVAL)
    old_path, new_path = call.string(old), call.string(new)
    source = locate(call, old_start, old_path, follow=False)
    target = locate(call, new_start, new_path, follow=False)
    require_real_name(old_path)
    require_real_name(new_path)
    _require_possible(source, target, flags)

    def could_work() -> None:
        source.require_changeable()
        target.require_changeable()
        if target.is_folder and flags != RENAME_EXCHANGE:
            require_empty(call, target)

    if (
        flags != RENAME_EXCHANGE
        and judged.needs_judging(call, target)
        and _replace_judged(call, source, target)
    ):
        return 0
    moves = [(source, target), (target, source)] if flags == RENAME_EXCHANGE else [(source, target)]
    requests: list[Request] = []
    for origin, destination in moves:
        folder, link = origin.is_folder, stat.S_ISLNK(origin.existing().st_mode)
        requests += origin.requests(folder=folder, subtree=folder)
        requests += destination.requests(folder=folder, subtree=folder or link)
        requests += socket_obstacles(call, origin.existing(), origin.path, destination.path)
    policy = call.gatekeeper.policy
    copies: list[_Copy] = []
    if all(decide(policy, request).outcome is not Outcome.DENY for request in requests):
        for origin, destination in moves:
            if origin.is_folder:
                with contextlib.ExitStack() as undo:
                    requests += _obstacles_inside(call, origin, destination, copies, undo)
    call.require(*requests, could_work=could_work)
    for origin, suffix, content in copies:
        holder, name = os.path.split(origin.name + suffix)
        opened = syscalls.openat2(
            origin.folder, holder, os.O_PATH | os.O_DIRECTORY, syscalls.RESOLVE_NO_SYMLINKS
        )
        with call.recorder.replacing(Place(origin.path + suffix, call.keep(opened), name)):
            judged.install(opened, name, content)
    names = os.fsencode(source.name), os.fsencode(target.name)
    with call.recorder.moving(source, target, exchange=flags == RENAME_EXCHANGE):
        syscalls.call("renameat2", source.folder, names[0], target.folder, names[1], flags)
    for place in (source, target):
        if place.is_folder:
            call.report_folder_gone(place.path)
    return 0


def _replace_judged(call: TrappedCall, source: Place, target: Place) -> bool:
    """False if the source is no file that can be judged."""
    if source.path == target.path or (content := judged.read_content(source.folder, source.name)) is None:
        return False
    requests = judged.requests_to_write(call, target, content.data)
    call.require(*source.requests(), *requests, could_work=source.require_changeable)
    with call.recorder.replacing(target):
        judged.install(target.folder, target.name, content)
    call.recorder.remove(source)
    return True


def _require_possible(source: Place, target: Place, flags: int) -> None:
    source.existing()
    if os.fstat(source.folder).st_dev != os.fstat(target.folder).st_dev:
        raise failure(errno.EXDEV)
    if flags == RENAME_EXCHANGE:
        target.existing()
    elif target.found is not None and flags == RENAME_NOREPLACE:
        raise failure(errno.EEXIST)
    elif target.must_be_folder and not source.is_folder:
        raise failure(errno.ENOTDIR)
    elif target.found is not None and source.is_folder != target.is_folder:
        raise failure(errno.EISDIR if target.is_folder else errno.ENOTDIR)
    if target.path.startswith(source.path + "/"):
        raise failure(errno.EINVAL)


def _obstacles_inside(
    call: TrappedCall, origin: Place, destination: Place, copies: list[_Copy], undo: contextlib.ExitStack
) -> list[Request]:
    """The first denied name below the folder, or else the first that must be asked for.

    Each file that was judged by its content is added to `copies`.
    """
    policy = call.gatekeeper.policy
    ends = [place for place in (origin, destination) if not place.private]
    question: list[Request] = []
    is_cleared = _cleared_below(call, ends)

    def may_change(suffix: str) -> bool:
        return (
            origin.private or decide(policy, Request(Action.WRITE, origin.path + suffix, folder=True)).allowed
        )

    for count, (suffix, entry) in enumerate(contents(origin.handle(call), may_change, undo)):
        if count >= MAX_MOVED_NAMES:
            raise failure(errno.EXDEV)
        folder, link = entry.is_dir(follow_symlinks=False), entry.is_symlink()
        if not (folder or link or entry.is_file()) and (
            closed := socket_obstacles(call, entry.stat(), origin.path + suffix, destination.path + suffix)
        ):
            return closed
        if all(is_cleared(end.path + suffix) for end in ends):
            continue
        content = None
        if entry.name in JUDGED_NAMES and entry.is_file(follow_symlinks=False):
            content = judged.read_content(origin.folder, origin.name + suffix)
        for end in ends:
            written = end.written and end.written + suffix
            subtree = link and end is destination
            request = Request(Action.WRITE, end.path + suffix, written, folder=folder, subtree=subtree)
            if content and judged.is_held_back(call, request):
                # It keeps all of its settings, so only where it arrives can they do harm.
                arriving = content.data if end is destination else None
                request = replace(request, change=judge(policy, request.target, None, arriving))
                if end is destination:
                    copies.append((origin, suffix, content))
            outcome = decide(policy, request).outcome
            if outcome is Outcome.DENY:
                return [request]
            if outcome is Outcome.ASK and not question and request not in call.approved:
                # One that was allowed once must not stand in for those after it.
                is_allowed = call.gatekeeper.check(request, call.caller.program()).allowed
                question = [] if is_allowed else [request]
    return question


def _cleared_below(call: TrappedCall, ends: list[Place]) -> Callable[[str], bool]:
    """Installers move whole packages into place, and the fast path's tables save a decision for each file."""
    locks = call.context.guard_group.locks
    # The tables know nothing of the name by which a symlink led there.
    if not isinstance(locks, NativeLocks) or any(end.written for end in ends):
        return lambda path: False
    return cleared_below(locks.compiled, call.gatekeeper.policy, *(end.path for end in ends))


HANDLERS: dict[str, Handler] = {
    "renameat2": _rename,
    "renameat": lambda call, *arguments: _rename(call, *arguments[:4], 0),
    "rename": lambda call, old, new, *_: _rename(call, AT_FDCWD, old, AT_FDCWD, new, 0),
}
