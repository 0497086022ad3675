"""Reading a `mountinfo` file."""

import os
import re
from collections.abc import Iterator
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


def parse(table: bytes) -> Iterator[Mounted]:
    for line in table.split(b"\n"):
        before, separator, after = line.partition(b" - ")
        if separator:
            _, _, device, _, point, _, *tags = before.split(b" ")
            kind, source, *_ = map(os.fsdecode, after.split(b" "))
            point = _ESCAPE.sub(lambda escape: bytes([int(escape[1], 8)]), point)
            number = os.makedev(*map(int, device.split(b":")))
            shared = any(tag.startswith(b"shared:") for tag in tags)
            yield Mounted(number, os.fsdecode(point), kind, source, shared)


def remote_devices() -> frozenset[int]:
    with open("/proc/self/mountinfo", "rb") as table:
        return frozenset(
            mount.device for mount in parse(table.read()) if mount.kind.startswith(_REMOTE_KINDS)
        )
