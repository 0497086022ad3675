"""Which paths are recorded: all but temp files and package caches."""

from ..policy.model import Policy
from ..policy.scratch import TEMP_ROOTS, scratch_folders
from .ledger import Scope

EVERYTHING: Scope = (("/", True),)


def scope_of(policy: Policy) -> Scope:
    """The deepest folder decides, so a project or a granted folder inside /tmp is recorded."""
    files = policy.files
    writable = {rule.anchor for rule in files.allow_write}
    skipped = [
        "/dev",
        *scratch_folders(policy.private_temp),
        *(rule.anchor for rule in files.host.caches),
        *(root for root in TEMP_ROOTS if root in writable),
        *(rule.anchor for rule in files.allow_write if rule.note == "allowSystemTemp"),
    ]
    areas = dict.fromkeys(skipped, False) | {policy.project: True, "/": True}
    for folder in writable:
        if folder.startswith(tuple(f"{root}/" for root in ("/dev/shm", *TEMP_ROOTS))):
            areas.setdefault(
                folder, not any(folder.startswith(f"{cache.anchor}/") for cache in files.host.caches)
            )
    prefixes = ((folder.rstrip("/") + "/", recorded) for folder, recorded in areas.items())
    return tuple(sorted(prefixes, reverse=True))
