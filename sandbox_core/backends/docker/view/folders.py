"""Listing the view's folders, without what is denied."""

import os
import stat
from collections.abc import Iterator

from ....linux.fuse import protocol
from ....linux.fuse.protocol import FolderEntry
from ....policy.types import Action, Request
from . import messages
from .caller import ViewCaller
from .nodes import Descriptor, ViewNode, ViewNodes


class Folders:
    def __init__(self, nodes: ViewNodes) -> None:
        self._nodes = nodes
        self._listings: dict[int, list[FolderEntry]] = {}
        self._last_listing = 0

    def _scan(self, path: str) -> list[tuple[str, int, int]]:
        """The name, inode and kind of each entry."""
        with Descriptor(self._nodes.open(path, os.O_DIRECTORY)) as folder, os.scandir(folder) as entries:
            return [(entry.name, entry.inode(), _kind(entry)) for entry in entries]

    def descendants(self, root: str) -> Iterator[tuple[str, int]]:
        """Each path below `root`, without that part, and its kind."""
        waiting = [""]
        while waiting:
            folder = waiting.pop()
            for name, _, kind in self._scan(root + folder):
                yield f"{folder}/{name}", kind
                if kind == stat.S_IFDIR:
                    waiting.append(f"{folder}/{name}")

    def open(self, caller: ViewCaller, node: ViewNode, body: bytes) -> bytes:
        """Programs open folders merely to walk them, so the check waits for the listing."""
        self._last_listing += 1
        return protocol.opened(self._last_listing)

    def read(self, caller: ViewCaller, node: ViewNode, body: bytes) -> bytes:
        handle, position, room = messages.TRANSFER_IN.unpack_from(body)
        if position == 0 or handle not in self._listings:
            self._listings[handle] = self._listing(caller, self._nodes.path(node))
        return protocol.listing(self._listings[handle], position, room)

    def _listing(self, caller: ViewCaller, path: str) -> list[FolderEntry]:
        caller.require(Request(Action.READ, path, folder=True))
        found = self._scan(path)
        if not caller.hides_nothing_in(path):
            found = [
                row for row in found if not caller.cannot_see(f"{path}/{row[0]}", row[2] == stat.S_IFDIR)
            ]
        itself = self._nodes.status(path)
        return [
            FolderEntry(os.fsencode(name), protocol.inode_number(itself.st_dev, inode), kind)
            for name, inode, kind in (*((dots, itself.st_ino, stat.S_IFDIR) for dots in (".", "..")), *found)
        ]

    def release(self, caller: ViewCaller, node: ViewNode, body: bytes) -> bytes:
        self._listings.pop(messages.NUMBER.unpack_from(body)[0], None)
        return b""


def _kind(entry: os.DirEntry[str]) -> int:
    if entry.is_symlink():
        return stat.S_IFLNK
    return stat.S_IFDIR if entry.is_dir() else stat.S_IFREG if entry.is_file() else 0
