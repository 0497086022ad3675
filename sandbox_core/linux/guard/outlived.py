"""Finding files that a command still has open for writing after the rule that allowed them is gone."""

import contextlib
import os
from collections.abc import Iterable

from ...faults import logged
from ...policy.decide import decide
from ...policy.model import Policy
from ...policy.types import Action, Request
from .opening import has_guards_flags
from .proc import descriptor_info, open_files

MAX_NAMED = 5


def for_each(sentence: str, paths: Iterable[str]) -> list[str]:
    """The sentence for each of the first few paths, and once for all the rest."""
    named = sorted(paths)
    if len(named) > MAX_NAMED:
        named[MAX_NAMED:] = [f"{len(named) - MAX_NAMED} more paths"]
    return [sentence.format(path) for path in named]


def outlived_writes(policy: Policy, processes: Iterable[int]) -> list[str]:
    paths = set()
    with logged("looking for files that are open for writing", OSError):
        for process in processes:
            for link, path in open_files(process).items():
                with contextlib.suppress(OSError):  # It was closed, or has gone stale.
                    flags = int(descriptor_info(process, int(os.path.basename(link)))[b"flags"], 8)
                    if has_guards_flags(flags) and os.stat(link).st_nlink and not path.startswith("/dev/"):
                        paths.add(path)
    lost = (path for path in paths if not decide(policy, Request(Action.WRITE, path)).allowed)
    return for_each("It still has {} open for writing.", lost)
