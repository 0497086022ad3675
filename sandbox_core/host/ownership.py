"""Whether a file is the user's own work, so that the session may act on what it says."""

import os

from ..policy.decide import decide
from ..policy.model import Policy
from ..policy.patterns import parents
from ..policy.types import Action, Request


def is_beyond_commands(policy: Policy, path: str) -> bool:
    """No command may write it, or replace a symlink on the way to it."""
    if not os.path.isabs(path) or "\0" in path:
        return False
    links = filter(os.path.islink, (path, *parents(path)))
    named = (os.path.join(os.path.realpath(os.path.dirname(link)), os.path.basename(link)) for link in links)
    return not any(
        decide(policy, Request(Action.WRITE, one)).allowed for one in (os.path.realpath(path), *named)
    )
