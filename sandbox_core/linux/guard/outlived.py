"""Finding files that a command still has open for writing after the rule that allowed them is gone."""

import contextlib
import os
from collections.abc import Iterable

from ...policy.decide import decide
from ...policy.model import Policy
from ...policy.types import Action, Request
from .opening import has_guards_flags
from .proc import descriptor_info, open_files

MAX_NAMED = 5


def outlived_writes(policy: Policy, processes: Iterable[int]) -> list[str]:
    paths = set()
    for process in processes:
        for link, path in open_files(process).items():
            with contextlib.suppress(OSError):
                flags = int(descriptor_info(process, int(os.path.basename(link)))[b"flags"], 8)
                if has_guards_flags(flags) and os.stat(link).st_nlink and not path.startswith("/dev/"):
                    paths.add(path)
    lost = sorted(path for path in paths if not decide(policy, Request(Action.WRITE, path)).allowed)
    sentences = [f"It still has {path} open for writing." for path in lost[:MAX_NAMED]]
    if len(lost) > MAX_NAMED:
        sentences.append(f"It has {len(lost) - MAX_NAMED} more such files open.")
    return sentences
