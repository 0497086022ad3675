"""Whether a file is the user's own work, so that the session may act on what it says."""

import os

from ..policy.decide import decide
from ..policy.model import Policy
from ..policy.patterns import parents
from ..policy.types import Action, Request
from .requests import path_request


def is_beyond_commands(policy: Policy, path: str) -> bool:
    """No command may write it, or replace a symlink on the way to it."""
    if not os.path.isabs(path) or "\0" in path:
        return False
    links = filter(os.path.islink, (path, *parents(path)))
    named = (os.path.join(os.path.realpath(os.path.dirname(link)), os.path.basename(link)) for link in links)
    target = path_request(Action.WRITE, path, by_shell=False).target
    return not any(decide(policy, Request(Action.WRITE, one)).allowed for one in (target, *named))
