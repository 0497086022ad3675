"""Who made a call, and whether the policy lets them."""

import errno
import os
import re
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property

from ....linux.fuse.callers import program_of
from ....policy.decide import decide
from ....policy.model import Policy
from ....policy.patterns import within
from ....policy.types import Action, Decision, Ground, Outcome, Quiet, Request
from ..tags import Owner, Tags

_TAG = re.compile(rb"^Max resident set +\S+ +(\S+)", re.MULTILINE)
_HIDING = (Ground.DENIED, Ground.OWN, Ground.LOCKED)


class MustWait(Exception):
    """The call must wait for the user, and then starts again from the top."""

    def __init__(self, request: Request, answer: Future[Decision]) -> None:
        self.request = request
        self.answer = answer


def refusal(number: int = errno.EACCES) -> OSError:
    return OSError(number, os.strerror(number))


@dataclass(eq=False)
class ViewCaller:
    pid: int
    tags: Tags
    # What was approved while this call waited. An approval need not add a rule.
    approved: set[Request] = field(default_factory=set)

    @cached_property
    def owner(self) -> Owner | None:
        """None for a process with no tag, such as the engine or the user's own `docker exec`."""
        tag = _TAG.search(self._limits())
        if tag and tag[1] == b"unlimited":
            return None
        if tag and (owner := self.tags.owner(int(tag[1]) // 1024)):
            return owner
        raise refusal()

    @property
    def policy(self) -> Policy:
        if owner := self.owner or self.tags.latest:
            return owner.gatekeeper.policy
        raise refusal()

    def require(self, request: Request) -> None:
        """Return if the request may go ahead, and otherwise raise OSError or Held."""
        owner = self.owner
        decision = decide(self.policy, request)
        if owner is None:
            if decision.allowed and request.action is Action.READ:
                return
            raise refusal()
        if decision.outcome is Outcome.ASK and (request in self.approved or owner.was_approved(request)):
            return
        if owner.may_ask:
            program = None if decision.allowed else program_of(self.pid)
            decision = owner.gatekeeper.check(request, program)
            if decision.outcome is Outcome.ASK and decision.quiet is None:
                raise MustWait(request, owner.ask(request, program))
        if not decision.allowed:
            raise refusal(errno.ENOENT if decision.quiet is Quiet.ABSENT else errno.EACCES)

    def cannot_see(self, path: str, folder: bool) -> bool:
        policy = self.policy
        decision = decide(policy, Request(Action.READ, path, folder=folder))
        if decision.ground not in _HIDING and decision.quiet is not Quiet.ABSENT:
            return False
        if folder and decision.ground is Ground.DENIED:
            allows = (*policy.files.allow_read.below(path), *policy.files.allow_write.below(path))
            return not any(rule.anchor != path for rule in allows)
        return True

    def hides_nothing_in(self, path: str) -> bool:
        files = self.policy.files
        if files.deny_read.rules or files.ignores or files.fences or files.host.sealed.below(path):
            return False
        return not within(self.policy.home, self.policy.project)

    def _limits(self) -> bytes:
        try:
            with open(f"/proc/{self.pid}/limits", "rb", buffering=0) as file:
                return file.read(8192)
        except OSError:
            return b""
