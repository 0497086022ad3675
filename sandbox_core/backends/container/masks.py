"""A host folder as plain binds, with a mount over each thing in it that the policy restricts.

Only what exists is mounted over, since the engine would create a missing mount point on the host.
"""

import os
import time
from collections import Counter
from dataclasses import dataclass
from enum import IntEnum

from ...errors import BackendError
from ...policy.decide import decide
from ...policy.model import Policy
from ...policy.patterns import parents, within
from ...policy.types import Action, Ground, Request
from .mounts import Mount, moved

MAX_MOUNTS = 1000
# A folder that changed this recently could change again within one tick of its clock.
_SETTLED_NANOSECONDS = 2_000_000_000
_ANY_NAME = "any-new-name"


class Access(IntEnum):
    NONE = 0
    READ = 1
    WRITE = 2


@dataclass(frozen=True, slots=True)
class _Item:
    path: str
    folder: bool
    inode: int
    access: Access
    # The rule that restricts it.
    rule: str | None


class Masks:
    """Plans mounts under one policy. A folder is listed again only once it has changed."""

    def __init__(self, policy: Policy, blank_file: str) -> None:
        self.policy = policy
        self._blank_file = blank_file
        self._listings: dict[tuple[str, bool], tuple[tuple[int, int], list[_Item]]] = {}

    def plan(self, root: str, target: str, *, skill: bool = False) -> list[Mount]:
        """Mounts that show `root` at `target`, outermost first. A skill is readable without a rule."""
        try:
            top = self._item(root, os.path.isdir(root), os.lstat(root).st_ino, skill)
        except OSError as error:
            raise BackendError(f"Cannot mount {root}: {error.strerror}. Restore it and try again.") from None
        folders, changes = self._walk(top, skill)
        if len(changes) > MAX_MOUNTS:
            rule, count = Counter(item.rule for item in changes).most_common(1)[0]
            raise BackendError(
                f"The rule {rule} needs {count} mounts in {root}, and a container takes {MAX_MOUNTS}. "
                "Gather those files in a folder and deny that, or use another backend."
            )
        items = {item.path: item for item in (top, *changes)}
        # A mount point cannot be renamed, so nothing restricted can be moved aside and made anew.
        for item in changes:
            for parent in parents(item.path):
                if within(parent, root) and folders[parent].access is Access.WRITE:
                    items[parent] = folders[parent]
        return [self._mount(items[path], moved(path, root, target)) for path in sorted(items)]

    def _walk(self, top: _Item, skill: bool) -> tuple[dict[str, _Item], list[_Item]]:
        """Every folder, and each item that needs a mount of its own."""
        folders: dict[str, _Item] = {}
        changes: list[_Item] = []
        waiting = [(top, os.lstat(top.path).st_dev)] if top.folder else []
        while waiting:
            folder, outer_device = waiting.pop()
            try:
                found = os.lstat(folder.path)
                children = self._children(folder, found, skill)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:
                # What cannot be inspected could hold anything.
                changes.append(_Item(folder.path, True, folder.inode, Access.NONE, None))
                continue
            folders[folder.path] = folder
            # A read-only bind leaves the mounts below it writable.
            if found.st_dev != outer_device:
                changes.append(folder)
            changes += (child for child in children if child.access is not folder.access)
            waiting += ((child, found.st_dev) for child in children if child.folder)
        return folders, changes

    def _children(self, folder: _Item, found: os.stat_result, skill: bool) -> list[_Item]:
        """Its folders, and the files whose access differs from its own."""
        version = (found.st_ino, found.st_ctime_ns)
        known = self._listings.get((folder.path, skill))
        if known and known[0] == version:
            return known[1]
        files = self.policy.files
        opens_below = any(rules.below(folder.path) for rules in (files.allow_read, files.allow_write))
        ceiling = Access.WRITE if opens_below else folder.access
        children = []
        if ceiling is not Access.NONE:
            with os.scandir(folder.path) as entries:
                for entry in entries:
                    if entry.is_symlink():
                        continue
                    item = self._item(entry.path, entry.is_dir(), entry.inode(), skill, ceiling)
                    if not item.folder and not entry.is_file():
                        # A socket or a pipe leads to a program on the host.
                        item = _Item(entry.path, False, item.inode, Access.NONE, "for sockets")
                    if item.folder or item.access is not folder.access:
                        children.append(item)
        if time.time_ns() - found.st_ctime_ns > _SETTLED_NANOSECONDS:
            self._listings[folder.path, skill] = (version, children)
        return children

    def _item(
        self, path: str, folder: bool, inode: int, skill: bool, ceiling: Access = Access.WRITE
    ) -> _Item:
        reading = decide(self.policy, Request(Action.READ, path, folder=folder))
        if not reading.allowed and not (skill and reading.ground is Ground.DEFAULT):
            return _Item(path, folder, inode, Access.NONE, reading.rule)
        if skill:
            return _Item(path, folder, inode, min(Access.READ, ceiling), None)
        writing = decide(
            self.policy, Request(Action.WRITE, os.path.join(path, _ANY_NAME) if folder else path)
        )
        access = Access.WRITE if writing.allowed else Access.READ
        return _Item(path, folder, inode, min(access, ceiling), writing.rule)

    def _mount(self, item: _Item, target: str) -> Mount:
        if item.access is Access.NONE:
            return Mount(target, None if item.folder else self._blank_file, inode=item.inode)
        return Mount(target, item.path, item.access is Access.WRITE, item.inode)
