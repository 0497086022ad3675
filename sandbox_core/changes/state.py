"""What a name held at one moment, and what a change did to it."""

import os
import stat
from typing import NamedTuple

_LATEST_TIME = 2**63 - 1
# In place of a `ctime`, where someone else had a hand in the file. It matches nothing on disk.
DISTURBED = -1


class State(NamedTuple):
    mode: int
    size: int
    mtime: int
    ctime: int
    inode: int
    links: int
    uid: int
    gid: int
    # A symlink's.
    target: str = ""

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def kind(self) -> str:
        kinds = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "symlink"}
        return kinds.get(stat.S_IFMT(self.mode), "special")


class Entry(NamedTuple):
    """One path, before and after a change. None is a name that held nothing."""

    path: str
    before: State | None
    after: State | None
    # Where a file's old content is: under this number in the store, or still at this path.
    kept: int = 0
    at: str | None = None
    moved_to: str | None = None
    # A folder whose time moved because names in it changed, or a file of which only the `ctime` moved.
    incidental: bool = False
    # The same file was written to, so its other hard links changed with it.
    in_place: bool = False
    # For an undo, or such a file: the earlier state for which `after` stands.
    restored: State | None = None
    # For git's index: the `staged_digest` of what the change left.
    staged: str = ""

    @property
    def is_lost(self) -> bool:
        return bool(self.before and self.before.is_file and not (self.kept or self.at))


def state_of(found: os.stat_result, target: str = "") -> State:
    mtime = max(-_LATEST_TIME, min(found.st_mtime_ns, _LATEST_TIME))
    owner = found.st_uid, found.st_gid
    return State(
        found.st_mode, found.st_size, mtime, found.st_ctime_ns, found.st_ino, found.st_nlink, *owner, target
    )


def same(one: State | None, other: State | None) -> bool:
    """No program can set a `ctime`, so this also sees an edit that keeps the size and the time."""
    if one is None or other is None:
        return one is other
    if one.mode != other.mode or DISTURBED in (one.ctime, other.ctime):
        return False
    if not one.is_file:
        # The time of a folder or a pipe moves with mere use.
        return not one.target or (one.target, one.mtime) == (other.target, other.mtime)
    # A link that is made or removed elsewhere moves the `ctime` too.
    untouched = one.ctime == other.ctime or max(one.links, other.links) > 1
    return untouched and (one.inode, one.size, one.mtime) == (other.inode, other.size, other.mtime)
