"""Listing the view's folders, without what is denied."""

import itertools
import stat
from collections.abc import Iterator

from ....linux.fuse import host, protocol
from ....linux.fuse.nodes import Node
from ....linux.fuse.protocol import FolderEntry
from ....policy.types import Action, Request
from .caller import ViewCaller


class Folders:
    def __init__(self) -> None:
        self._listings: dict[int, list[FolderEntry]] = {}
        self._handles = itertools.count(1)

    def open(self, caller: ViewCaller, node: Node) -> bytes:
        """Programs open folders merely to walk them, so the check waits for the listing."""
        return protocol.opened(next(self._handles))

    def read(self, caller: ViewCaller, node: Node) -> bytes:
        handle, position, room = caller.call.transfer()
        if position == 0 or handle not in self._listings:
            self._listings[handle] = _listing(caller, node.current_path())
        return protocol.listing(self._listings[handle], position, room)

    def release(self, caller: ViewCaller, node: Node) -> bytes:
        self._listings.pop(caller.call.subject(), None)
        return b""


def _listing(caller: ViewCaller, path: str) -> list[FolderEntry]:
    caller.require(Request(Action.READ, path, folder=True))
    if caller.hides_nothing_in(path):
        return host.entries(path)
    return host.entries(path, lambda name, folder: not caller.cannot_see(f"{path}/{name}", folder))


def descendants(root: str) -> Iterator[tuple[str, int]]:
    """Each path below `root`, without that part, and its kind."""
    waiting = [""]
    while waiting:
        folder = waiting.pop()
        for name, _, kind in host.entries(root + folder)[len(host.DOTS) :]:
            yield f"{folder}/{name}", kind
            if kind == stat.S_IFDIR:
                waiting.append(f"{folder}/{name}")
