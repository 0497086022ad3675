"""Finding what the policy restricts in a folder, for backends that must name each such thing."""

import os
import time
from collections import Counter
from dataclasses import dataclass
from enum import IntEnum

from ..errors import BackendError
from ..policy.decide import decide
from ..policy.model import Policy
from ..policy.patterns import parents, within
from ..policy.types import Action, Ground, Request

MAX_EXCEPTIONS = 1000
# A folder that changed this recently could change again within one tick of its clock.
_SETTLED_NANOSECONDS = 2_000_000_000
_ANY_NAME = "any-new-name"


class Access(IntEnum):
    NONE = 0
    READ = 1
    WRITE = 2


@dataclass(frozen=True, slots=True)
class Item:
    path: str
    folder: bool
    inode: int
    # For a folder, the access to a new name in it.
    access: Access
    # The rule that restricts it. None for a socket, a pipe or a folder that cannot be listed.
    rule: str | None


class Restrictions:
    """The survey under one policy. A folder is listed again only once it has changed."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._listings: dict[tuple[str, bool], tuple[tuple[int, int], list[Item]]] = {}

    def below(self, root: str, *, lent: bool = False) -> list[Item]:
        """`root`, each thing whose access differs from its folder's, and the writable folders between.

        Those folders must not be renamed, or what is restricted could be moved aside and made anew.
        Outer items come first. A `lent` folder is read-only, and readable without a rule.
        """
        try:
            top = self._item(root, os.path.isdir(root), os.lstat(root).st_ino, lent)
            folders, exceptions = self._walk(top, lent)
        except OSError as error:
            raise BackendError(
                f"Cannot inspect {root}: {error.strerror}. Restore it and try again."
            ) from None
        if len(exceptions) > MAX_EXCEPTIONS:
            rule, count = Counter(item.rule for item in exceptions).most_common(1)[0]
            raise BackendError(
                f"The rule {rule} matches {count:,} separate paths in {root}, and this backend can list "
                f"{MAX_EXCEPTIONS:,}. Gather them in a folder and deny that, or use another backend."
            )
        items = {item.path: item for item in (top, *exceptions)}
        for item in exceptions:
            for parent in parents(item.path):
                if within(parent, root) and folders[parent].access is Access.WRITE:
                    items[parent] = folders[parent]
        return [items[path] for path in sorted(items)]

    def _walk(self, top: Item, lent: bool) -> tuple[dict[str, Item], list[Item]]:
        folders: dict[str, Item] = {}
        exceptions: list[Item] = []
        waiting = [(top, os.lstat(top.path).st_dev)] if top.folder else []
        while waiting:
            folder, outer_device = waiting.pop()
            try:
                found = os.lstat(folder.path)
                children = self._children(folder, found, lent)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:
                # What cannot be inspected could hold anything.
                exceptions.append(Item(folder.path, True, folder.inode, Access.NONE, None))
                continue
            folders[folder.path] = folder
            # A read-only bind leaves the mounts below it writable.
            if found.st_dev != outer_device:
                exceptions.append(folder)
            exceptions += (child for child in children if child.access is not folder.access)
            waiting += ((child, found.st_dev) for child in children if child.folder)
        return folders, exceptions

    def _children(self, folder: Item, found: os.stat_result, lent: bool) -> list[Item]:
        """Its folders, and the files whose access differs from its own."""
        version = (found.st_ino, found.st_ctime_ns)
        known = self._listings.get((folder.path, lent))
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
                    item = self._item(entry.path, entry.is_dir(), entry.inode(), lent, ceiling)
                    if not item.folder and not entry.is_file():
                        # A socket or a pipe leads to a program on the host.
                        item = Item(entry.path, False, item.inode, Access.NONE, None)
                    if item.folder or item.access is not folder.access:
                        children.append(item)
        if time.time_ns() - found.st_ctime_ns > _SETTLED_NANOSECONDS:
            self._listings[folder.path, lent] = (version, children)
        return children

    def _item(self, path: str, folder: bool, inode: int, lent: bool, ceiling: Access = Access.WRITE) -> Item:
        reading = decide(self.policy, Request(Action.READ, path, folder=folder))
        if not reading.allowed and not (lent and reading.ground is Ground.DEFAULT):
            return Item(path, folder, inode, Access.NONE, reading.rule)
        if lent:
            return Item(path, folder, inode, min(Access.READ, ceiling), None)
        writing = decide(
            self.policy, Request(Action.WRITE, os.path.join(path, _ANY_NAME) if folder else path)
        )
        access = Access.WRITE if writing.allowed else Access.READ
        return Item(path, folder, inode, min(access, ceiling), writing.rule)
