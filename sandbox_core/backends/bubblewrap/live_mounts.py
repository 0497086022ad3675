"""The mounts of a sandbox that has been built: noticing changes, and hiding what the policy withdraws."""

import contextlib
import os
from collections.abc import Iterable
from dataclasses import replace

from ...errors import BackendError
from ...faults import logged
from ...linux import mount_table
from ...policy.model import Policy
from ...policy.patterns import parents, within
from . import bwrap, outlived
from .gate.server import Gate
from .helper import mounts
from .live_binds import LiveBinds
from .mount_space import MountSpace, is_mirror
from .plan import Mount, MountAccess, Plan


class LiveMounts:
    def __init__(self, plan: Plan, space: MountSpace, gate: Gate | None, *, complete: bool) -> None:
        """`complete` is false if something vanished, and was not mounted, while it was being built."""
        self._plan, self._space, self._gate = plan, space, gate
        # Only the guard can tell in time where a command works and what it writes.
        self.binds = LiveBinds(plan, space, gate) if gate and plan.features.guarded else None
        self._last_table = space.table()
        complete = complete and self._restrictions_are_mounted()
        self._changed = not complete
        # The plan that the mounts were last found, or made, to satisfy.
        self._satisfied = plan if complete else None

    def close(self) -> None:
        with self._space.lock:
            self._space.close()

    def has_changed(self) -> bool:
        """Replacing a file on the host takes the mount off it, and that shows here."""
        with self._space.lock:
            if self._space.closed or self._space.take_event():
                self._changed, self._satisfied = True, None
            return self._changed

    def notice_renames(self) -> None:
        """A rename takes the mount along and raises no event. It shows only in the table's text."""
        with self._space.lock:
            # One that has changed may hold covers that its plan does not list.
            if not self._space.closed and (self._changed or self._plan.movable_restrictions):
                before, self._last_table = self._last_table, self._space.table()
                if before != self._last_table:
                    self._changed, self._satisfied = True, None

    def follow(self, policy: Policy, wanted: Plan) -> None:
        """Cover what `wanted` hides. What it adds is bound when the command next reaches for it."""
        with self._space.lock:
            self.has_changed()
            self.notice_renames()
            if not self._gate or self._space.closed:
                return
            outdated = self.binds.outdated(policy) if self.binds else []
            if outdated or wanted != self._satisfied:
                self._cover([*outdated, *self._unwanted(wanted), *self._new_tops(wanted)])
                if self.binds:
                    self.binds.follow(wanted, outdated)
                self._satisfied = wanted

    def unbind(self, folder: str) -> None:
        """A bind would go on showing a folder that was removed or moved. The gate shows the truth."""
        if self._gate and folder in self._plan.native_folders_and_parents:
            with self._space.lock:
                if not self._space.closed:
                    self._cover([m for m in self._plan.mounts if m.native and within(m.path, folder)])

    def show_terminal(self, streams: Iterable[int]) -> None:
        """`ttyname()` looks for the terminal under /dev. Without this it only lacks a name."""
        # A terminal from another namespace has no name here either.
        with self._space.lock, logged("naming a terminal", BackendError), contextlib.suppress(OSError):
            if (terminal := next(filter(os.isatty, streams), None)) is not None and not self._space.closed:
                self._space.add([(os.ttyname(terminal), "/dev/console", mounts.NO_SETUID, False)])

    def outlived_access(self, policy: Policy, wanted: Plan) -> list[str]:
        with self._space.lock:
            if self._space.closed:
                return []
            tree = self._space.tree()
            mirrors = {mount.device for mount in tree.mounts if is_mirror(mount)}
            ever = replace(self._plan, mounts=(*self._plan.mounts, *(self.binds.ever if self.binds else ())))
            return [
                *outlived.through_mounts(self._plan, wanted, self._still_native(self._unwanted(wanted))),
                *outlived.through_processes(policy, ever, self._space.proc, mirrors, tree.root.number),
            ]

    def _restrictions_are_mounted(self) -> bool:
        """The table was opened last, so no event tells of a mount that came off before that."""
        points = {mount.point for mount in mount_table.parse(self._last_table)}
        return self._plan.movable_restrictions <= points

    def _unwanted(self, wanted: Plan) -> list[Mount]:
        """What may be native here, though `wanted` leaves it to the mirror."""
        hidden = [mount for mount in wanted.mounts if not mount.native and mount.over]
        bound = [*self._plan.mounts, *(self.binds.folders() if self.binds else ())]
        revoked = [m for m in bound if m.native and wanted.access_at(m.path) is MountAccess.MIRROR]
        return [*hidden, *revoked]

    def _new_tops(self, wanted: Plan) -> list[Mount]:
        """Names of the host's in a private root that show only their placeholders yet."""
        tree, roots = self._space.tree(), self._plan.stand_ins
        tops = (mount for mount in wanted.mounts if os.path.dirname(mount.path) in roots)
        return [mount for mount in tops if tree.showing(mount.path).point in roots]

    def _still_native(self, candidates: list[Mount]) -> list[Mount]:
        """The outermost of those that the mirror does not cover."""
        if not candidates:
            return []
        tree = self._space.tree()
        found: dict[str, Mount] = {}
        for mount in sorted(candidates, key=lambda mount: mount.path):
            shown = tree.showing(mount.path)
            private = shown.point in self._plan.stand_ins and shown.point != os.path.dirname(mount.path)
            native = not (private or shown.point == "/" or is_mirror(shown))
            if native and found.keys().isdisjoint(parents(mount.path)):
                found[mount.path] = mount
        return list(found.values())

    def _cover(self, candidates: list[Mount]) -> None:
        """A live bind's cover takes the mounts in it along, so those may need their own."""
        while self._gate and (exposed := self._still_native(candidates)):
            self._changed = True
            self._gate.keep_visible((mount.path, mount.folder) for mount in exposed)
            plain = [mount for mount in exposed if not (self.binds and self.binds.take_back(mount))]
            covers = [mount._replace(access=MountAccess.MIRROR) for mount in plain]
            if covers:
                self._space.add([bwrap.bind_for(cover, self._space.mirror) for cover in covers])
            done = {mount.path for mount in exposed}
            candidates = [mount for mount in candidates if mount.path not in done]
