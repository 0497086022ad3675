"""What a running command can still reach after its policy has narrowed."""

import contextlib
import os
import stat
from collections.abc import Iterable, Iterator

from ...faults import logged
from ...linux.guard.outlived import for_each
from ...linux.guard.proc import UNREADABLE, open_files, processes_with_root
from ...policy.decide import decide
from ...policy.model import Policy
from ...policy.patterns import parents
from ...policy.types import Action, Request
from .plan import Mount, MountAccess, Plan


def through_mounts(built: Plan, wanted: Plan, exposed: Iterable[Mount]) -> list[str]:
    sentences = for_each("It can still read {}.", (mount.path for mount in exposed))
    if not built.features.guarded:
        paths = {mount.path for mount in (*built.mounts, *wanted.mounts)}
        lost = {p for p in paths if built.access_at(p) is MountAccess.WRITE is not wanted.access_at(p)}
        sentences += for_each("It can still write {}.", (p for p in lost if lost.isdisjoint(parents(p))))
    if wanted.private_network and not built.private_network:
        sentences.append("It still shares the host's network, so no network rule applies to it.")
    if built.unix_sockets and not wanted.unix_sockets:
        sentences.append("It can still connect to unix sockets in the folders that it may read.")
    return sentences


def through_processes(policy: Policy, built: Plan, proc: str, mirrors: set[int], root: int) -> list[str]:
    """`proc` and `root` are the sandbox's. The gate checks each read itself, so its files are left out."""

    def is_lost(path: str, folder: bool = False) -> bool:
        return not decide(policy, Request(Action.READ, path, folder=folder)).allowed

    # From a native folder, `..` and plain names lead all over the old mount, under any cover.
    lost_mounts = {mount.path for mount in built.mounts if mount.native and is_lost(mount.path, mount.folder)}
    files, folders, mapped = set(), set(), set()
    opened: list[tuple[str, os.stat_result]] = []
    with logged("looking for files that are open", OSError):
        for pid in processes_with_root(root, proc):
            mapped |= {path for path in _mapped(pid, proc) if os.path.exists(path)}
            opened += _open_paths(pid, proc)
    for path, found in opened:
        if found.st_dev in mirrors or built.access_at(path) is MountAccess.MIRROR:
            continue
        if not stat.S_ISDIR(found.st_mode):
            files.add(path)
        elif is_lost(path, folder=True):
            folders.add(path)
        else:
            folders |= lost_mounts.intersection(parents(path))
    return [
        *for_each("It still has a way into {}, through a folder that it has open or works in.", folders),
        *for_each("It still has {} open.", filter(is_lost, files)),
        *for_each("It still has {} mapped into memory.", filter(is_lost, mapped - files)),
    ]


def _open_paths(pid: int, proc: str) -> Iterator[tuple[str, os.stat_result]]:
    for link in (f"{proc}/{pid}/cwd", *open_files(pid, proc)):
        with contextlib.suppress(OSError):  # It was closed, or has gone stale.
            if (path := os.readlink(link)).startswith("/"):
                yield path, os.stat(link)


def _mapped(pid: int, proc: str) -> set[str]:
    try:
        with open(f"{proc}/{pid}/maps", "rb") as lines:
            names = {os.fsdecode(line.rstrip(b"\n").split(None, 5)[-1]) for line in lines}
    except UNREADABLE:
        return set()
    return {name for name in names if name.startswith("/") and not name.startswith("/dev/")}
