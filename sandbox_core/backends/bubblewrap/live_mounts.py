"""The mounts of a sandbox that has been built: noticing changes, and following the policy."""

import contextlib
import os
import select
import threading
from collections.abc import Iterable, Sequence

from ...errors import BackendError
from ...faults import logged
from ...linux import mount_table
from ...policy.model import Policy
from ...policy.patterns import parents, within
from . import bwrap, outlived
from .gate.server import Gate
from .helper import mounts
from .helper.channel import ADD_MOUNTS, close_all
from .launcher import Launcher
from .plan import Mount, MountAccess, Plan


class LiveMounts:
    def __init__(
        self,
        plan: Plan,
        launcher: Launcher,
        mirror: str,
        gate: Gate | None,
        descriptors: Sequence[int],
        *,
        complete: bool,
    ) -> None:
        """`complete` is false if something vanished, and was not mounted, while it was being built."""
        self._plan, self._launcher, self._mirror, self._gate = plan, launcher, mirror, gate
        self._descriptors = descriptors
        self._outside, self._inside, self._table, self._processes = descriptors
        self._table_events = select.poll()
        self._table_events.register(self._table, select.POLLPRI)
        self._lock = threading.RLock()
        self._closed = False
        self._last_table = self._read_table()
        complete = complete and self._restrictions_are_mounted()
        self._changed = not complete
        # The plan that the mounts were last found, or made, to satisfy.
        self._satisfied = plan if complete else None

    def close(self) -> None:
        with self._lock:
            self._closed = True
            close_all(self._descriptors)

    def has_changed(self) -> bool:
        """Replacing a file on the host takes the mount off it, and that shows here."""
        with self._lock:
            if self._closed or self._table_events.poll(0):
                self._changed, self._satisfied = True, None
            return self._changed

    def notice_renames(self) -> None:
        """A rename takes the mount along and raises no event. It shows only in the table's text."""
        with self._lock:
            # One that has changed may hold covers that its plan does not list.
            if not self._closed and (self._changed or self._plan.movable_restrictions):
                before, self._last_table = self._last_table, self._read_table()
                if before != self._last_table:
                    self._changed, self._satisfied = True, None

    def follow(self, wanted: Plan) -> None:
        """Cover what `wanted` hides.

        What it adds stays with the gate. A bind would change the device number under a running
        program, and `cp`, `du`, `grep` and `rm` take that for a swapped file and give up.
        """
        with self._lock:
            self.has_changed()
            self.notice_renames()
            if self._gate and not self._closed and wanted != self._satisfied:
                self._cover(self._exposed(wanted))
                self._satisfied = wanted

    def unbind(self, folder: str) -> None:
        """A bind would go on showing a folder that was removed or moved. The gate shows the truth."""
        if self._gate and folder in self._plan.native_folders_and_parents:
            with self._lock:
                bound = [mount for mount in self._plan.mounts if mount.native and within(mount.path, folder)]
                if not self._closed:
                    self._cover(self._still_native(bound))

    def show_terminal(self, streams: Iterable[int]) -> None:
        """`ttyname()` looks for the terminal under /dev. Without this it only lacks a name."""
        # A terminal from another namespace has no name here either.
        with self._lock, logged("naming a terminal", BackendError), contextlib.suppress(OSError):
            if (terminal := next(filter(os.isatty, streams), None)) is not None and not self._closed:
                self._add([(os.ttyname(terminal), "/dev/console", mounts.NO_SETUID, False)])

    def outlived_access(self, policy: Policy, wanted: Plan) -> list[str]:
        with self._lock:
            if self._closed:
                return []
            mirrors = {mount.device for mount in self._mounted() if _is_mirror(mount)}
            return [
                *outlived.through_mounts(self._plan, wanted, self._exposed(wanted)),
                *outlived.through_processes(policy, self._plan, f"/proc/self/fd/{self._processes}", mirrors),
            ]

    def _restrictions_are_mounted(self) -> bool:
        """The table was opened last, so no event tells of a mount that came off before that."""
        points = {mount.point for mount in mount_table.parse(self._last_table)}
        return self._plan.movable_restrictions <= points

    def _exposed(self, wanted: Plan) -> list[Mount]:
        """What is native here, though `wanted` leaves it to the mirror."""
        hidden = [mount for mount in wanted.mounts if not mount.native and mount.over]
        revoked = [
            m for m in self._plan.mounts if m.native and wanted.access_at(m.path) is MountAccess.MIRROR
        ]
        return self._still_native([*hidden, *revoked])

    def _still_native(self, candidates: list[Mount]) -> list[Mount]:
        """The outermost of those that the mirror does not cover."""
        if not candidates:
            return []
        # Of the mounts on and above a path, the latest is the one that shows.
        on_top = {mount.point: (order, _is_mirror(mount)) for order, mount in enumerate(self._mounted())}
        found: dict[str, Mount] = {}
        for mount in sorted(candidates, key=lambda mount: mount.path):
            way = [mount.path, *parents(mount.path)[:-1]]
            _, mirrored = max((on_top[point] for point in way if point in on_top), default=(0, True))
            if not mirrored and found.keys().isdisjoint(way):
                found[mount.path] = mount
        return list(found.values())

    def _mounted(self) -> list[mount_table.Mounted]:
        return list(mount_table.parse(self._read_table()))

    def _read_table(self) -> bytes:
        os.lseek(self._table, 0, os.SEEK_SET)
        with open(self._table, "rb", closefd=False) as table:
            return table.read()

    def _cover(self, exposed: list[Mount]) -> None:
        if exposed and self._gate:
            self._gate.keep_visible((mount.path, mount.folder) for mount in exposed)
            covers = [mount._replace(access=MountAccess.MIRROR) for mount in exposed]
            self._add([bwrap.bind_for(cover, self._mirror) for cover in covers])

    def _add(self, binds: list[mounts.Bind]) -> None:
        self._changed = True
        self._launcher.run_job(ADD_MOUNTS, {"binds": binds}, [self._outside, self._inside])


def _is_mirror(mount: mount_table.Mounted) -> bool:
    return mount.source == mounts.SOURCE and mount.kind != "proc"
