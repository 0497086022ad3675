"""The numbers by which the kernel knows paths."""

import itertools
import stat
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ....linux.fuse.protocol import ROOT
from ....policy.patterns import parents


class Landmark(NamedTuple):
    """A path that mounts depend on. It is always found, whatever the policy and the host say.

    If the kernel ever saw it change, it would drop every mount at or below it.
    """

    kind: int
    # Only on the way to a mount. Every path walk passes it, so its attributes may be briefly cached.
    passage: bool = False


@dataclass(eq=False, slots=True)
class Node:
    number: int
    path: str
    kind: int
    # Files only: a replaced file gets a new node, so whoever has the old one open keeps it.
    inode: int
    lookups: int = 0
    descriptors: list[int] = field(default_factory=list)

    @property
    def folder(self) -> bool:
        return self.kind == stat.S_IFDIR

    def child(self, name: str) -> str:
        return f"/{name}" if self.path == "/" else f"{self.path}/{name}"


class Nodes:
    def __init__(self) -> None:
        root = Node(ROOT, "/", stat.S_IFDIR, 0, lookups=1)
        self.by_number = {ROOT: root}
        self.landmarks = {"/": Landmark(stat.S_IFDIR, passage=True)}
        self._by_path = {"/": root}
        self._numbers = itertools.count(ROOT + 1)

    def add_landmarks(self, points: Iterable[tuple[str, bool]]) -> None:
        """Each is a path, and whether it is a folder. This alone may be called from another thread."""
        for path, folder in points:
            self.landmarks[path] = Landmark(stat.S_IFDIR if folder else stat.S_IFREG)
            for parent in parents(path):
                if parent in self.landmarks:
                    break
                self.landmarks[parent] = Landmark(stat.S_IFDIR, passage=True)

    def look_up(self, path: str, kind: int, inode: int) -> Node:
        node = self._by_path.get(path)
        if node is None or (node.kind, node.inode) != (kind, inode):
            node = self._by_path[path] = Node(next(self._numbers), path, kind, inode)
            self.by_number[node.number] = node
        node.lookups += 1
        return node

    def forget(self, number: int, lookups: int) -> None:
        if node := self.by_number.get(number):
            node.lookups -= lookups
            if node.lookups <= 0 and number != ROOT:
                del self.by_number[number]
                if self._by_path.get(node.path) is node:
                    del self._by_path[node.path]
