"""Who made a call, and whether the policy lets them."""

import errno
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

from ....linux.fuse.callers import program_of
from ....linux.fuse.protocol import FuseCall
from ....linux.fuse.server import MustWait
from ....linux.syscalls import failure
from ....policy.decide import decide
from ....policy.model import Policy
from ....policy.patterns import within
from ....policy.types import Action, Decision, Ground, Outcome, Quiet, Request
from ..tags import Owner, Tags
from .threads import ThreadTags

_HIDING = (Ground.DENIED, Ground.OWN, Ground.LOCKED)


@dataclass(eq=False)
class ViewCaller:
    call: FuseCall
    tags: Tags
    threads: ThreadTags
    # Answers the call. After a wait for the user it starts again from the top, as paths may have changed.
    attempt: Callable[["ViewCaller"], bytes]
    # What was approved while this call waited. An approval need not add a rule.
    approved: set[Request] = field(default_factory=set)

    @cached_property
    def owner(self) -> Owner | None:
        """None for a process with no tag, such as the engine or the user's own `docker exec`."""
        if (tag := self.threads.tag_of(self.call.thread)) is None:
            return None
        if owner := self.tags.owner(tag):
            return owner
        raise failure(errno.EACCES)

    @property
    def policy(self) -> Policy:
        if owner := self.owner or self.tags.latest:
            return owner.gatekeeper.policy
        raise failure(errno.EACCES)

    def require(self, request: Request) -> None:
        """Return if the request may go ahead, and otherwise raise OSError or `MustWait`."""
        owner = self.owner
        decision = decide(self.policy, request)
        if owner is None:
            if decision.allowed and request.action is Action.READ:
                return
            raise failure(errno.EACCES)
        if decision.outcome is Outcome.ASK and (request in self.approved or owner.was_approved(request)):
            return
        if owner.may_ask:
            program = None if decision.allowed else program_of(self.call.thread)
            decision = owner.gatekeeper.check(request, program)
            if decision.outcome is Outcome.ASK and decision.quiet is None:
                raise MustWait(owner.ask(request, program), partial(self._go_on, request))
        if not decision.allowed:
            raise failure(errno.ENOENT if decision.quiet is Quiet.ABSENT else errno.EACCES)

    def _go_on(self, request: Request, decision: Decision) -> bytes:
        if not decision.allowed:
            raise failure(errno.EACCES)
        self.approved.add(request)
        return self.attempt(self)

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
