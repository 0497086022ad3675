"""Calls that git makes in ordinary work, and that would otherwise ask or fail.

Any program can call itself git, so what is allowed here is allowed to every command.
"""

import contextlib
import errno
import os
import stat
from dataclasses import replace

from ...host.git_pointers import expected_content
from ...host.git_repository import pointer_target, worktree_marker
from ...policy.decide import decide
from ...policy.git_folder import is_symlink_probe, only_reads
from ...policy.patterns import within
from ...policy.rule_set import RuleSet
from ...policy.types import Action, Ground, Request
from ..syscalls import AT_FDCWD, failure
from . import checkouts, judged
from .call import TrappedCall
from .places import Place, locate_open_file

_MOST_OPEN_WHILE_COPYING = 64


def open_for_git(call: TrappedCall, place: Place, flags: int, mode: int) -> int | None:
    """The call's result, or None if it is an open like any other."""
    if flags & os.O_ACCMODE == os.O_RDONLY or not flags & os.O_CREAT:
        return None
    if place.name == "index.lock":
        _refuse_optional_lock(call, place)
    elif left_alone(call, place) or _is_uvs_marker(call, place):
        return _discard_writes(call, flags)
    elif _starts_afresh(place, flags) and judged.needs_judging(call, place):
        return _write_expected(call, place, flags, mode)
    return None


def left_alone(call: TrappedCall, place: Place) -> bool:
    """Whether git is to believe that it removed or wrote a file. Refused, it would stop half way."""
    if not place.is_folder and checkouts.is_refused(call, place):
        return True
    if place.found is not None and _is_pruned_by_mistake(call, place):
        return True
    if place.found is None or not _is_hidden_from_git(call, place, place.is_folder):
        return False
    call.gatekeeper.remark(f"{place.path} is hidden, so git left it as it was.")
    return True


def admit_checkout(call: TrappedCall, place: Place, requests: tuple[Request, ...]) -> tuple[Request, ...]:
    """Let git make a missing name in the project, if only its being hidden is against that.

    Otherwise the checkout would lack a tracked file, and the next commit would delete it.
    """
    policy = call.gatekeeper.policy
    if requests and requests[0].new_folder and checkouts.is_protected(call, requests[0]):
        # An empty folder runs nothing. What goes in it asks.
        call.approved += requests
    if place.found is None and requests and _is_hidden_from_git(call, place, requests[0].folder):
        unhidden = replace(policy, files=replace(policy.files, deny_read=RuleSet(), ignores=()))
        if within(place.path, policy.project) and all(decide(unhidden, each).allowed for each in requests):
            call.approved += requests
    return requests


def is_mode_probe(call: TrappedCall, place: Place, mode: int) -> bool:
    """`git init` flips one bit of the config's mode, to see whether the file system keeps it."""
    changed = stat.S_IMODE(place.existing().st_mode ^ mode)
    return place.name == "config" and not changed & ~stat.S_IXUSR and judged.needs_judging(call, place)


def requests_to_link(call: TrappedCall, place: Place, target: str) -> tuple[Request, ...]:
    is_probe = is_symlink_probe(call.gatekeeper.policy, place.path, target)
    return admit_checkout(call, place, place.requests(subtree=not is_probe))


def _is_hidden_from_git(call: TrappedCall, place: Place, folder: bool) -> bool:
    policy = call.gatekeeper.policy
    if place.private or not (policy.files.deny_read.rules or policy.files.ignores) or "/.git/" in place.path:
        return False
    if call.caller.program() != "git":
        return False
    if decide(policy, Request(Action.READ, place.path, folder=folder)).ground is not Ground.DENIED:
        return False
    # git works from the top of the tree. Elsewhere, a refusal is the right answer.
    top = call.caller.path_of(AT_FDCWD)
    return within(place.path, top) and os.path.lexists(f"{top}/.git")


def _is_pruned_by_mistake(call: TrappedCall, place: Place) -> bool:
    """git takes a worktree that the sandbox does not show for deleted, and `gc` would drop its index."""
    common, found, rest = place.path.rpartition("/worktrees/")
    if not found or call.caller.program() != "git" or not {"worktree", "prune"} <= set(_arguments(call)):
        return False
    git_folder = f"{common}{found}{rest.partition('/')[0]}"
    marker = worktree_marker(git_folder)
    return marker is not None and pointer_target(marker) == git_folder


def _is_uvs_marker(call: TrappedCall, place: Place) -> bool:
    """uv keeps an empty `.git` file in its cache, and opens it for writing on every run."""
    if place.name != ".git" or place.found is None or place.found.st_size:
        return False
    return call.caller.program() == "uv" and judged.needs_judging(call, place)


def _starts_afresh(place: Place, flags: int) -> bool:
    if flags & os.O_ACCMODE != os.O_WRONLY:
        return False
    return place.found is None or flags & (os.O_TRUNC | os.O_EXCL) == os.O_TRUNC


def _write_expected(call: TrappedCall, place: Place, flags: int, mode: int) -> int | None:
    program, data = call.caller.program(), None
    if program == "git":
        cwd = call.caller.path_of(AT_FDCWD)
        data = expected_content(place.path, _arguments(call), cwd, call.gatekeeper.policy.project)
    elif program == "cargo" and place.name == "config" and place.found is None:
        data = b""  # libgit2 makes the file empty, and then replaces it as git does.
    elif program == "uv" and place.name == ".git" and place.found is None:
        data = b""
    elif program in ("cp", "mv") and (original := _being_copied(call, place.name)):
        data, mode = original.data, original.mode
    if data is None:
        return None
    call.pause_others()
    call.require(*judged.requests_to_write(call, place, data), could_work=place.require_changeable)
    with call.recorder.replacing(place):
        judged.install(place.folder, place.name, judged.Content(data, mode & 0o666 & ~call.caller.umask()))
    return _discard_writes(call, flags)


def _being_copied(call: TrappedCall, name: str) -> judged.Content | None:
    """The file of that name which the caller has open."""
    for descriptor in os.listdir(f"/proc/{call.thread}/fd")[:_MOST_OPEN_WHILE_COPYING]:
        with contextlib.suppress(OSError):
            source = locate_open_file(call, call.keep(call.caller.handle_of(int(descriptor))))
            if source and source.name == name:
                reads = (decide(call.gatekeeper.policy, each) for each in source.requests(Action.READ))
                return judged.read_content(source.folder, name) if all(r.allowed for r in reads) else None
    return None


def _refuse_optional_lock(call: TrappedCall, place: Place) -> None:
    """`git diff` saves what it learned in the index if it can, whatever GIT_OPTIONAL_LOCKS says."""
    if all(decide(call.gatekeeper.policy, request).allowed for request in place.requests()):
        return
    if call.caller.program() == "git" and only_reads(_arguments(call)):
        raise failure(errno.EACCES)


def _discard_writes(call: TrappedCall, flags: int) -> int:
    return call.hand_over(call.keep(os.memfd_create("discarded")), flags, close_first=False)


def _arguments(call: TrappedCall) -> list[str]:
    with open(f"/proc/{call.thread}/cmdline", "rb") as file:
        return os.fsdecode(file.read()).split("\0")
