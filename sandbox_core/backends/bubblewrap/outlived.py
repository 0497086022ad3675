"""What a running command can still reach after its policy has narrowed."""

import contextlib
import os
import stat
from collections.abc import Iterable, Iterator

from ...policy.decide import decide
from ...policy.model import Policy
from ...policy.patterns import parents
from ...policy.types import Action, Request
from .plan import Mount, MountAccess, Plan

MAX_NAMED = 5


def through_mounts(built: Plan, wanted: Plan, exposed: Iterable[Mount]) -> list[str]:
    sentences = _listed("It can still read {}.", (mount.path for mount in exposed))
    if not built.features.guarded:
        paths = {mount.path for mount in (*built.mounts, *wanted.mounts)}
        lost = {p for p in paths if built.access_at(p) is MountAccess.WRITE is not wanted.access_at(p)}
        sentences += _listed("It can still write {}.", (p for p in lost if lost.isdisjoint(parents(p))))
    if wanted.private_network and not built.private_network:
        sentences.append("It still shares the host's network, so no network rule applies to it.")
    if built.unix_sockets and not wanted.unix_sockets:
        sentences.append("It can still connect to unix sockets in the folders that it may read.")
    return sentences


def through_processes(policy: Policy, built: Plan, processes: str, mirrors: set[int]) -> list[str]:
    """`processes` is the sandbox's own /proc. The gate checks each read itself, so its files are left out."""

    def is_lost(path: str, folder: bool = False) -> bool:
        return not decide(policy, Request(Action.READ, path, folder=folder)).allowed

    # From a native folder, `..` and plain names lead all over the old mount, under any cover.
    lost_mounts = {mount.path for mount in built.mounts if mount.native and is_lost(mount.path, mount.folder)}
    files, folders, mapped = set(), set(), set()
    for process in filter(str.isdigit, _names(processes)):
        mapped |= {path for path in _mapped(f"{processes}/{process}") if os.path.exists(path)}
        for path, found in _open_paths(f"{processes}/{process}"):
            if found.st_dev in mirrors or built.access_at(path) is MountAccess.MIRROR:
                continue
            if not stat.S_ISDIR(found.st_mode):
                files.add(path)
            elif is_lost(path, folder=True):
                folders.add(path)
            else:
                folders |= lost_mounts.intersection(parents(path))
    return [
        *_listed("It still has a way into {}, through a folder that it has open or works in.", folders),
        *_listed("It still has {} open.", filter(is_lost, files)),
        *_listed("It still has {} mapped into memory.", filter(is_lost, mapped - files)),
    ]


def _listed(sentence: str, paths: Iterable[str]) -> list[str]:
    named = sorted(paths)
    if len(named) > MAX_NAMED:
        named[MAX_NAMED:] = [f"{len(named) - MAX_NAMED} more paths"]
    return [sentence.format(path) for path in named]


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _open_paths(process: str) -> Iterator[tuple[str, os.stat_result]]:
    if process.endswith("/1"):
        return
    for link in (f"{process}/cwd", *(f"{process}/fd/{name}" for name in _names(f"{process}/fd"))):
        with contextlib.suppress(OSError):
            if (path := os.readlink(link)).startswith("/"):
                yield path, os.stat(link)


def _mapped(process: str) -> set[str]:
    if process.endswith("/1"):
        return set()
    try:
        with open(f"{process}/maps", "rb") as lines:
            names = {os.fsdecode(line.rstrip(b"\n").split(None, 5)[-1]) for line in lines}
    except OSError:
        return set()
    return {name for name in names if name.startswith("/") and not name.startswith("/dev/")}
