"""A built sandbox's mount namespace: what it shows at each path, and the helpers that change it."""

import os
import select
import threading
from collections.abc import Sequence

from ...linux.guard.mounts import PARKING
from ...linux.mount_table import Mounted, MountTree, parse
from .helper import mounts
from .helper.channel import ADD_MOUNTS, REPLACE_MOUNT, close_all
from .launcher import Launcher


def is_mirror(mount: Mounted) -> bool:
    return mount.source == mounts.SOURCE and mount.kind != "proc"


class MountSpace:
    """Hold `lock` for every call, and make none once it is `closed`."""

    def __init__(self, launcher: Launcher, mirror: str, descriptors: Sequence[int]) -> None:
        self.mirror = mirror
        self.lock = threading.RLock()
        self.closed = False
        self._launcher, self._descriptors = launcher, descriptors
        self._outside, self._inside, self._table, processes = descriptors
        self.proc = f"/proc/self/fd/{processes}"
        self._events = select.poll()
        self._events.register(self._table, select.POLLPRI)

    def close(self) -> None:
        self.closed = True
        close_all(self._descriptors)

    def take_event(self) -> bool:
        """Whether a mount came or went since the last call."""
        return bool(self._events.poll(0))

    def table(self) -> bytes:
        os.lseek(self._table, 0, os.SEEK_SET)
        with open(self._table, "rb", closefd=False) as table:
            return table.read()

    def tree(self) -> MountTree:
        return MountTree(parse(self.table()))

    def add(self, binds: Sequence[mounts.Bind], writable: Sequence[str] = ()) -> None:
        """`writable` are the roots of read-only mounts that are no longer to be so."""
        job = {"binds": binds, "writable": writable}
        self._launcher.run_job(ADD_MOUNTS, job, [self._outside, self._inside])

    def replace(self, binds: Sequence[mounts.Bind], carried: Sequence[str], *, swap: bool) -> bool:
        job = {"binds": binds, "carried": carried, "swap": swap, "parking": PARKING}
        return bool(self._launcher.run_job(REPLACE_MOUNT, job, [self._outside, self._inside]))
