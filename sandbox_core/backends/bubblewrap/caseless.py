"""Folders that cannot be bound natively, since they ignore case and hold something to hide.

A mount covers one spelling. FUSE and 9p, and so NTFS and WSL's drives, look each spelling up anew,
and `.ENV` would get past a mount on `.env`. The gate decides by name, whatever the spelling.
"""

from collections.abc import Iterable
from functools import cache

from ...host.volumes import folder_ignores_case
from ...policy.model import Policy
from ...policy.patterns import parents, within
from .plan import MountAccess, Plan
from .searches import FolderSearch


def caseless_folders(policy: Policy, plan: Plan, searches: Iterable[FolderSearch]) -> set[str]:
    """For each place where something is or may come to be hidden, the topmost such folder in its bind."""
    files = policy.files
    hidden = (mount.path for mount in plan.mounts if not mount.native and mount.over is not None)
    anchors = (rule.anchor for rule in files.deny_read if not rule.pieces)
    holders = {parents(path)[0] for path in (*hidden, *anchors) if path != "/"}
    ignores_case, found = cache(folder_ignores_case), set()
    for holder in holders | {search.root for search in searches}:
        if plan.access_at(holder) is MountAccess.MIRROR or within(holder, "/dev"):
            continue
        way = [holder, *parents(holder)]
        top = next(index for index, folder in enumerate(way) if folder in plan.by_path)
        if caseless := next(filter(ignores_case, way[top::-1]), None):
            found.add(caseless)
    return found
