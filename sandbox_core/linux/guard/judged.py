"""Writes to protected files that are judged by what they change, such as git's config.

The command never gets a descriptor for such a file. The guard reads the new content once, asks about
that, and puts it in a file of its own making, so no open descriptor or hard link can change it later.
"""

import contextlib
import os
import stat
from dataclasses import dataclass, replace

from ...host.git_changes import JUDGED_NAMES, is_judged, judge
from ...host.git_repository import MAX_CONFIG_BYTES
from ...policy.decide import decide
from ...policy.protected import STAGING_SUFFIX
from ...policy.types import Change, Ground, Request
from .. import syscalls
from .call import TrappedCall
from .places import Place


@dataclass(frozen=True, slots=True)
class Content:
    data: bytes
    mode: int


def needs_judging(call: TrappedCall, place: Place) -> bool:
    """Whether its protection is what stands in the way, and a change could be told from its content."""
    if place.name not in JUDGED_NAMES or (place.found and not stat.S_ISREG(place.found.st_mode)):
        return False
    return any(is_held_back(call, request) for request in place.requests())


def is_held_back(call: TrappedCall, request: Request) -> bool:
    policy = call.gatekeeper.policy
    return is_judged(policy, request.target) and decide(policy, request).ground is Ground.PROTECTED


def read_content(folder: int, name: str) -> Content | None:
    """None unless it is a regular file of a size that can be judged. No symlink is followed."""
    flags = os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY
    with contextlib.suppress(OSError):
        opened = syscalls.openat2(folder, name, flags, syscalls.RESOLVE_NO_SYMLINKS)
        try:
            found = os.fstat(opened)
            if stat.S_ISREG(found.st_mode) and found.st_size <= MAX_CONFIG_BYTES:
                return Content(os.read(opened, MAX_CONFIG_BYTES), found.st_mode & 0o777)
        finally:
            os.close(opened)
    return None


def requests_to_write(call: TrappedCall, place: Place, new: bytes | None) -> tuple[Request, ...]:
    """For a place that `needs_judging`. None removes the file."""
    old = read_content(place.folder, place.name)
    if place.found and old is None:
        return place.requests()
    change = judge(call.gatekeeper.policy, place.path, old.data if old else None, new)
    return tuple(replace(request, change=change) for request in place.requests())


def requests_to_remove(call: TrappedCall, place: Place) -> tuple[Request, ...]:
    if needs_judging(call, place):
        return requests_to_write(call, place, None)
    return place.requests(folder=place.is_folder)


def unchanged(place: Place) -> tuple[Request, ...]:
    """For a call that leaves the content as it is."""
    return tuple(replace(request, change=Change(harmless=True)) for request in place.requests())


def install(folder: int, name: str, content: Content) -> None:
    """The other guards must be paused. For other sessions, the staging name is protected too."""
    staging = name + STAGING_SUFFIX
    with contextlib.suppress(FileNotFoundError):
        os.unlink(staging, dir_fd=folder)
    made = os.open(staging, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
    try:
        with open(made, "wb") as file:
            file.write(content.data)
            os.fchmod(made, content.mode)
        os.rename(staging, name, src_dir_fd=folder, dst_dir_fd=folder)
    except OSError:
        os.unlink(staging, dir_fd=folder)
        raise
