"""The numbers by which the kernel knows the names that it has looked up."""

import errno
import itertools
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..syscalls import failure
from .protocol import ROOT


@dataclass(eq=False, slots=True)
class Node:
    number: int
    # On the host. For a node that is `gone`, where it last was.
    path: str
    kind: int
    # 0 for what is known by its name alone. A replaced file gets a new node, so whoever has the old
    # one open keeps it.
    inode: int
    parent: "Node | None" = None
    # Its name, or that of a folder above it, has been removed or replaced.
    gone: bool = False
    lookups: int = 0
    children: dict[str, "Node"] = field(default_factory=dict)
    descriptors: list[int] = field(default_factory=list)

    @property
    def folder(self) -> bool:
        return self.kind == stat.S_IFDIR

    def child(self, name: str) -> str:
        return f"/{name}" if self.path == "/" else f"{self.path}/{name}"

    def current_path(self) -> str:
        if self.gone:
            raise failure(errno.ESTALE)
        return self.path


class NodeTable:
    def __init__(self, root: str) -> None:
        self._by_number = {ROOT: Node(ROOT, root, stat.S_IFDIR, 0)}
        self._numbers = itertools.count(ROOT + 1)

    def __getitem__(self, number: int) -> Node:
        if node := self._by_number.get(number):
            return node
        raise failure(errno.ESTALE)

    def look_up(self, parent: Node, name: str, kind: int, inode: int) -> Node:
        """Count one look-up. A folder is known by its name alone, whatever its inode."""
        inode = 0 if kind == stat.S_IFDIR else inode
        node = parent.children.get(name)
        if node is None or (node.kind, node.inode) != (kind, inode):
            self.remove(parent, name)
            node = Node(next(self._numbers), parent.child(name), kind, inode, parent, parent.gone)
            self._by_number[node.number] = parent.children[name] = node
        node.lookups += 1
        return node

    def forget(self, number: int, lookups: int) -> None:
        if number != ROOT and (node := self._by_number.get(number)):
            node.lookups -= lookups
            if node.lookups <= 0:
                del self._by_number[number]
                if node.parent:
                    self.remove(node.parent, node.path.rpartition("/")[2])

    def remove(self, parent: Node, name: str) -> None:
        if node := parent.children.pop(name, None):
            node.parent = None
            for each in _at_and_below(node):
                each.gone = True

    def move(self, old_parent: Node, old_name: str, parent: Node, name: str) -> None:
        node = old_parent.children.pop(old_name, None)
        self.remove(parent, name)
        if node:
            node.parent, parent.children[name] = parent, node
            old_length, new = len(node.path), parent.child(name)
            for each in _at_and_below(node):
                each.path = new + each.path[old_length:]


def _at_and_below(node: Node) -> Iterator[Node]:
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        waiting += node.children.values()
