"""Binding what was granted into a running sandbox, so that a file has one identity there.

A process can be moved into the new mount only if its working folder is a mount's root. So each
folder of the gate's that a process enters is first pinned: the gate is mounted on it once more.
"""

import stat

from ...linux.mount_table import MountTree
from ...policy.decide import decide
from ...policy.model import Policy
from ...policy.patterns import parents, within
from ...policy.types import Action, Request
from . import bwrap
from .gate.server import Gate
from .layout import look_at
from .mount_space import MountSpace, is_mirror
from .plan import Found, Mount, MountAccess, Plan

# A process that enters more folders than this stays with the gate there.
MAX_PINS = 64

_ANY_FOLDER = Found(stat.S_IFDIR, 0, 0)


class LiveBinds:
    """Hold the space's lock for every call. The public attributes may be read without it."""

    def __init__(self, plan: Plan, space: MountSpace, gate: Gate) -> None:
        # Granted folders that the gate still shows.
        self.pending: tuple[str, ...] = ()
        self.bound: dict[str, Mount] = {}
        self.ever: set[Mount] = set()
        self._plan = self._wanted = plan
        self._space, self._gate = space, gate
        self._pins: set[str] = set()

    def folders(self) -> list[Mount]:
        """Each folder that may have been made native."""
        roots = self._pins.union(path for path, mount in self.bound.items() if mount.folder)
        return [Mount(path, MountAccess.READ, _ANY_FOLDER, MountAccess.MIRROR) for path in roots]

    def outdated(self, policy: Policy) -> list[Mount]:
        """Binds of what has been replaced on the host, and of single files that are no longer allowed."""
        now = look_at(self.bound)
        return [
            mount
            for path, mount in self.bound.items()
            if now.get(path) != mount.found
            or not (mount.folder or decide(policy, Request(Action.READ, path)).allowed)
        ]

    def follow(self, wanted: Plan, covered: list[Mount]) -> None:
        for mount in covered:
            self.bound.pop(mount.path, None)
        tree = self._space.tree()
        native = [m.path for m in wanted.mounts if m.native and m.folder and not within(m.path, "/dev")]
        gated = {path for path in native if is_mirror(tree.showing(path))}
        self._wanted = wanted
        self.pending = tuple(path for path in gated if gated.isdisjoint(parents(path)))
        # The guard writes there either way, but `access()` would go on saying that nobody can.
        read_only = (path for path in self._roots() if _is_read_only_root(tree, path))
        if writable := [path for path in read_only if self._is_all_writable(path)]:
            self._space.add([], writable)

    def bind_folder(self, root: str, process: int | None) -> None:
        """Unless a process has a folder open in it, which would take the change for tampering.

        `process` asks for it, and is not waited for.
        """
        with self._gate.open_folders.held_off(root, process) as free:
            if not free:
                return
            self.pending = tuple(path for path in self.pending if path != root)
            if not self._replace(root, self._wanted.access_at(root)):
                return
            self.bound[root] = self._wanted.by_path[root]
            for pin in sorted(pin for pin in self._pins if within(pin, root)):
                if (access := self._wanted.access_at(pin)) is not MountAccess.MIRROR and self.is_gated(pin):
                    self._replace(pin, access)
            self.ever.update(m for m in self._wanted.mounts if m.native and within(m.path, root))

    def bind_file(self, path: str) -> None:
        """For one that was granted by itself. The plan leaves those to the gate, as binds go stale."""
        found = look_at([path]).get(path)
        if found and found.kind == stat.S_IFREG and self.is_gated(path):
            mount = Mount(path, MountAccess.WRITE, found, MountAccess.MIRROR)
            self._gate.keep_visible([(path, False)])
            self._space.add([bwrap.bind_for(mount, self._space.mirror)])
            self.bound[path] = mount
            self.ever.add(mount)

    def pin(self, folder: str) -> None:
        shown = self._space.tree().showing(folder)
        if not is_mirror(shown) or len(self._pins) >= MAX_PINS or not self._gate.shows(folder):
            return
        with self._gate.open_folders.held_off(folder, None) as free:
            if shown.point == folder or (free and self._replace(folder, MountAccess.MIRROR)):
                self._pins.add(folder)

    def take_back(self, mount: Mount) -> bool:
        """Give a folder that was bound here back to the gate. False if a plain cover must do it."""
        was_ours = self.bound.pop(mount.path, None) or mount.path in self._pins
        if not (was_ours and mount.folder):
            return False
        self._pins.add(mount.path)
        with self._gate.open_folders.held_off(mount.path, None):
            return self._replace(mount.path, MountAccess.MIRROR)

    def is_gated(self, path: str) -> bool:
        return is_mirror(self._space.tree().showing(path))

    def _roots(self) -> set[str]:
        """Mounts that a process may work in, and whose removal would uncover nothing."""
        started = (m.path for m in self._plan.mounts if m.native and m.folder and not m.restricts)
        return {*started, *self._plan.stand_ins, *(mount.path for mount in self.folders())}

    def _is_all_writable(self, root: str) -> bool:
        inside = (mount.access for mount in self._wanted.mounts if within(mount.path, root))
        return self._wanted.access_at(root) is MountAccess.WRITE and MountAccess.READ not in inside

    def _replace(self, point: str, access: MountAccess) -> bool:
        new = [Mount(point, access, _ANY_FOLDER, MountAccess.MIRROR)]
        if access is not MountAccess.MIRROR:
            new += [m for m in self._wanted.mounts if m.path != point and within(m.path, point)]
        tree = self._space.tree()
        below = {p for p in self._roots() if p != point and within(p, point) and tree.showing(p).point == p}
        # Left beneath, they would miss the covers that come later, with processes still in them.
        carried = [path for path in below if below.isdisjoint(parents(path))]
        self._gate.keep_visible((mount.path, mount.folder) for mount in new)
        binds = [bwrap.bind_for(mount, self._space.mirror) for mount in new]
        return self._space.replace(binds, carried, swap=tree.showing(point).point == point)


def _is_read_only_root(tree: MountTree, path: str) -> bool:
    shown = tree.showing(path)
    return shown.read_only and shown.point == path
