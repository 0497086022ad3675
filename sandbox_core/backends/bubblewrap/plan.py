"""What a sandbox mounts. This is pure: a policy and what was found on disk go in, and a plan comes out.

Every path in a sandbox, but for its private /tmp, is the same path on the host. Underneath lies the
mirror, which is the gate or, without FUSE, a tmpfs of blanks. What the policy allows outright is
bound natively over it, and what it hides inside that is the mirror again. `decide()` alone says
which is which: each path where the answer can change gets a mount if it differs from the mount
around it. Parents come first.
"""

import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from ...policy.decide import decide
from ...policy.model import Policy
from ...policy.network import shares_host_network
from ...policy.paths import DEVICES
from ...policy.patterns import PathRule, parents, within
from ...policy.types import Action, Decision, Ground, Request
from .features import Features

# Stands for whatever a folder may come to hold. No entry names it, but `*` matches it.
ANY_NAME = "\x01"
_PRIVATE = ("/proc", "/dev/pts", "/dev/fd", "/dev/ptmx", "/dev/console", *DEVICES)
_READ_AT_START = frozenset(
    f"/etc/{name}"
    for name in ("ld.so.cache", "nsswitch.conf", "passwd", "group", "locale.alias", "gitconfig")
)


class MountAccess(Enum):
    MIRROR = "mirror"
    READ = "read"
    WRITE = "write"


class Found(NamedTuple):
    """What `lstat` said of a path with no symlink before its last name."""

    kind: int
    device: int
    inode: int


@dataclass(frozen=True)
class Disk:
    found: Mapping[str, Found]
    # Symlinks, with their targets: those at the top, and those on the way to an allowed path.
    links: Mapping[str, str] = field(default_factory=dict)
    # Folders that could not be searched for what must be hidden in them.
    unsearched: frozenset[str] = frozenset()
    # The private temp roots, each with the folder that stands in for it.
    stand_ins: Mapping[str, str] = field(default_factory=dict)


class Mount(NamedTuple):
    path: str
    access: MountAccess
    found: Found
    # What it is mounted on. None is the sandbox's own root or /dev.
    over: MountAccess | None

    @property
    def folder(self) -> bool:
        return self.found.kind == stat.S_IFDIR

    @property
    def native(self) -> bool:
        return self.access is not MountAccess.MIRROR

    @property
    def restricts(self) -> bool:
        """Whether a command could do more if this mount were missing."""
        return not self.native or self.over is MountAccess.WRITE


class Copy(NamedTuple):
    """A file of ours that is mounted over one of the system's."""

    path: str
    found: Found
    # Named after its content, so a plan with an outdated copy differs from a new one.
    source: str
    names_proxy: bool


@dataclass(frozen=True)
class Plan:
    """Sandboxes with equal plans can stand in for each other."""

    mounts: tuple[Mount, ...]
    links: tuple[tuple[str, str], ...]
    features: Features
    private_network: bool
    unix_sockets: bool
    # Roots that `mounts` leaves to the mirror, each with the folder that is mounted over that.
    private: tuple[tuple[str, str, Found], ...] = ()
    copies: tuple[Copy, ...] = ()

    @cached_property
    def stand_ins(self) -> dict[str, str]:
        return {root: folder for root, folder, _ in self.private}

    @cached_property
    def by_path(self) -> dict[str, Mount]:
        return {mount.path: mount for mount in self.mounts}

    @cached_property
    def native_folders_and_parents(self) -> frozenset[str]:
        folders = [mount.path for mount in self.mounts if mount.native and mount.folder]
        return frozenset(folders).union(*map(parents, folders))

    @cached_property
    def movable_restrictions(self) -> frozenset[str]:
        """Where a restriction is mounted on one of the host's own names, which the host may change."""
        native = (MountAccess.READ, MountAccess.WRITE)
        return frozenset(mount.path for mount in self.mounts if mount.restricts and mount.over in native)

    def access_at(self, path: str) -> MountAccess:
        mount = self.by_path.get(path) or _around(self.by_path, path)
        return mount.access if mount else MountAccess.MIRROR


def with_copies(policy: Policy, plan: Plan, copies: tuple[Copy, ...]) -> Plan:
    """Only over what is bound read-only, so that a copy shows nothing hidden and swallows no write."""
    mounts, usable = dict(plan.by_path), []
    for copy in copies:
        if copy.names_proxy and not plan.private_network:
            continue
        access = plan.access_at(copy.path)
        if access is MountAccess.MIRROR and copy.path not in mounts and _around(mounts, copy.path):
            # A file that is allowed by itself would be left to the gate.
            access = _access(policy, copy.path, copy.found, MountAccess.MIRROR, plan.features)
            if access is MountAccess.READ:
                mounts[copy.path] = Mount(copy.path, access, copy.found, MountAccess.MIRROR)
        if access is MountAccess.READ:
            usable.append(copy)
    return replace(plan, mounts=tuple(mount for _, mount in sorted(mounts.items())), copies=tuple(usable))


def opening_rules(policy: Policy) -> Iterator[PathRule]:
    files = policy.files
    for rules in (files.allow_read, files.allow_write):
        yield from rules
    for rules in (files.host.runtime_read, files.host.runtime_write, files.host.agent_read):
        yield from rules
    for fence in files.fences:
        yield from fence.readable or ()
        yield from fence.writable or ()


def closing_anchors(policy: Policy, features: Features) -> Iterator[str]:
    files = policy.files
    lists = [files.deny_read, files.host.sealed, files.host.secrets, files.host.own]
    if not features.guarded:
        lists += [files.deny_write, files.host.protected]
    yield from (rule.anchor for rules in lists for rule in rules)
    yield from (fence.root for fence in files.fences)
    yield from (ignore.root for ignore in files.ignores)


def make_plan(policy: Policy, disk: Disk, features: Features) -> Plan:
    mounts: dict[str, Mount] = {}
    for path, found in sorted(disk.found.items()):
        if path in disk.stand_ins.values():
            continue
        around = _around(mounts, path)
        over = around.access if around else None
        access = (
            MountAccess.MIRROR if path in disk.unsearched else _access(policy, path, found, over, features)
        )
        mount = Mount(path, access, found, over)
        if path not in disk.stand_ins and _is_needed(mount, features):
            mounts[path] = mount
        elif path in disk.stand_ins or _shows_through(mount, disk):
            mounts[path] = mount._replace(access=MountAccess.MIRROR)
    if not features.guarded:
        _pin_parents(mounts, disk)
    links = [
        (path, target)
        for path, target in sorted(disk.links.items())
        if not within(path, "/dev") and not within(path, "/proc")
        if not (around := _around(mounts, path)) or not (features.gated or around.native)
    ]
    return Plan(
        mounts=tuple(mount for _, mount in sorted(mounts.items())),
        links=tuple(links),
        features=features,
        private_network=not shares_host_network(policy),
        unix_sockets=features.guarded or policy.network.all_unix_sockets,
        private=tuple((root, folder, disk.found[folder]) for root, folder in disk.stand_ins.items()),
    )


def _shows_through(mount: Mount, disk: Disk) -> bool:
    """A name of the host's in a private root needs a mount even to be left to the mirror."""
    return mount.path.rpartition("/")[0] in disk.stand_ins and mount.found.kind in (
        stat.S_IFDIR,
        stat.S_IFREG,
    )


def _around(mounts: Mapping[str, Mount], path: str) -> Mount | None:
    return next((mounts[parent] for parent in parents(path) if parent in mounts), None)


def _access(
    policy: Policy, path: str, found: Found, over: MountAccess | None, features: Features
) -> MountAccess:
    folder = found.kind == stat.S_IFDIR
    content = f"{path}/{ANY_NAME}" if folder else path

    def decided(action: Action, target: str) -> Decision:
        return decide(policy, Request(action, target, folder=folder and target == path))

    if policy.files.host.sealed.match(path):
        return MountAccess.MIRROR
    if not decided(Action.READ, path).allowed or (folder and not decided(Action.READ, content).allowed):
        return MountAccess.MIRROR
    write = decided(Action.WRITE, content)
    # The guard judges each write by itself, so it needs no mount to stop one.
    inherits = features.guarded and over is MountAccess.WRITE and write.ground is not Ground.OWN
    return MountAccess.WRITE if write.allowed or inherits else MountAccess.READ


def _is_needed(mount: Mount, features: Features) -> bool:
    path, access, found, over = mount
    if path in ("/", "/dev", "/dev/shm") or access is over or any(within(path, own) for own in _PRIVATE):
        return False
    if over in (MountAccess.READ, MountAccess.WRITE):
        # A symlink is mounted on only to hide it, or to keep it from being replaced.
        return found.kind != stat.S_IFLNK or access is not MountAccess.WRITE
    if found.kind == stat.S_IFLNK:
        return False
    if over is None:
        return mount.native or not within(path, "/dev")
    if mount.folder or not features.gated:
        return True
    # A bound file goes stale when it is replaced, as editors and git do. The gate never does, but is
    # too slow for what every program reads as it starts, and cannot be written without the guard.
    return path in _READ_AT_START if access is MountAccess.READ else not features.guarded


def _pin_parents(mounts: dict[str, Mount], disk: Disk) -> None:
    """A mount point cannot be renamed. Otherwise a command could move a closed path's folder away."""
    for mount in [mount for mount in mounts.values() if mount.over is MountAccess.WRITE]:
        for parent in parents(mount.path):
            if parent in mounts:
                break
            if parent in disk.found:
                mounts[parent] = Mount(parent, MountAccess.WRITE, disk.found[parent], MountAccess.WRITE)
