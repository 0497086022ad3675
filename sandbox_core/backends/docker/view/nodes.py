"""The kernel's numbers for the names that it has looked up, and safe ways to reach them on the host."""

import errno
import os
import stat
from dataclasses import dataclass, field

from ....linux import syscalls
from ....linux.fuse.protocol import ROOT


@dataclass(eq=False, slots=True)
class ViewNode:
    number: int
    name: str
    # None for the root, and for a name that has been removed or replaced.
    parent: "ViewNode | None"
    folder: bool
    # What a file is known by. A folder is known by its name alone.
    identity: tuple[int, int] = (0, 0)
    lookups: int = 0
    children: dict[str, "ViewNode"] = field(default_factory=dict)
    descriptors: list[int] = field(default_factory=list)


class Descriptor:
    """A descriptor for the length of a `with`."""

    __slots__ = ("number",)

    def __init__(self, number: int) -> None:
        self.number = number

    def __enter__(self) -> int:
        return self.number

    def __exit__(self, *_: object) -> None:
        os.close(self.number)


class ViewNodes:
    def __init__(self, project: str) -> None:
        self._project = project
        self._last = ROOT
        self._by_number = {ROOT: ViewNode(ROOT, "", None, True)}

    def __getitem__(self, number: int) -> ViewNode:
        if node := self._by_number.get(number):
            return node
        raise OSError(errno.ESTALE, "unknown node")

    def path(self, node: ViewNode) -> str:
        names = []
        while node.parent:
            names.append(node.name)
            node = node.parent
        if node.number != ROOT:
            raise OSError(errno.ESTALE, "the name is gone")
        return "/".join((self._project, *reversed(names)))

    def open(self, path: str, flags: int = os.O_PATH, mode: int = 0) -> int:
        """The container follows symlinks itself, so one met here is a swap, and leads who knows where."""
        flags |= os.O_NOFOLLOW
        return syscalls.openat2(syscalls.AT_FDCWD, path, flags, syscalls.RESOLVE_NO_SYMLINKS, mode)

    def at(self, path: str) -> Descriptor:
        return Descriptor(self.open(path))

    def status(self, path: str) -> os.stat_result:
        with self.at(path) as descriptor:
            return os.fstat(descriptor)

    def remember(self, parent: ViewNode, name: str, found: os.stat_result) -> ViewNode:
        folder = stat.S_ISDIR(found.st_mode)
        identity = (0, 0) if folder else (found.st_ino, stat.S_IFMT(found.st_mode))
        node = parent.children.get(name)
        if node is None or node.identity != identity:
            self.detach(parent, name)
            self._last += 1
            node = ViewNode(self._last, name, parent, folder, identity)
            self._by_number[node.number] = parent.children[name] = node
        node.lookups += 1
        return node

    def forget(self, number: int, lookups: int) -> None:
        if number != ROOT and (node := self._by_number.get(number)):
            node.lookups -= lookups
            if node.lookups <= 0:
                del self._by_number[number]
                if node.parent:
                    self.detach(node.parent, node.name)

    def detach(self, parent: ViewNode, name: str) -> ViewNode | None:
        if node := parent.children.pop(name, None):
            node.parent = None
        return node

    def move(self, old_parent: ViewNode, old_name: str, parent: ViewNode, name: str) -> None:
        node = self.detach(old_parent, old_name)
        self.detach(parent, name)
        if node:
            node.parent, node.name = parent, name
            parent.children[name] = node
