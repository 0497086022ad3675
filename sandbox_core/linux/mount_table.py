"""Reading a `mountinfo` file."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_ESCAPE = re.compile(rb"\\([0-7]{3})")
# Changes that another machine, or a Windows program under WSL, makes to these raise no inotify event.
_REMOTE_KINDS = ("nfs", "cifs", "smb", "9p", "fuse", "virtiofs", "drvfs", "ceph", "vboxsf", "lustre", "afs")


class Mounted(NamedTuple):
    device: int
    point: str
    kind: str
    source: str
    # What is mounted below it spreads to its peers.
    shared: bool
    number: int
    parent: int
    read_only: bool


def parse(table: bytes) -> Iterator[Mounted]:
    for line in table.split(b"\n"):
        before, separator, after = line.partition(b" - ")
        if separator:
            own, parent, device, _, point, options, *tags = before.split(b" ")
            kind, source, *_ = map(os.fsdecode, after.split(b" "))
            point = _ESCAPE.sub(lambda escape: bytes([int(escape[1], 8)]), point)
            number = os.makedev(*map(int, device.split(b":")))
            shared = any(tag.startswith(b"shared:") for tag in tags)
            read_only = options.startswith(b"ro")
            yield Mounted(number, os.fsdecode(point), kind, source, shared, int(own), int(parent), read_only)


class MountTree:
    """The table's order says nothing of which mount is on top, once one has been moved."""

    def __init__(self, mounts: Iterable[Mounted]) -> None:
        self.mounts = list(mounts)
        self._children = {(mount.parent, mount.point): mount for mount in self.mounts}
        self.root = next(mount for mount in self.mounts if mount.point == "/")

    def showing(self, path: str) -> Mounted:
        """The mount that a walk to this path ends in."""
        mount, here = self.root, ""
        for name in path.split("/")[1:]:
            here = f"{here}/{name}"
            while child := self._children.get((mount.number, here)):
                mount = child
        return mount


def remote_devices() -> frozenset[int]:
    with open("/proc/self/mountinfo", "rb") as table:
        return frozenset(
            mount.device for mount in parse(table.read()) if mount.kind.startswith(_REMOTE_KINDS)
        )
