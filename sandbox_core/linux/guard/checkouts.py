"""git's writes to protected files that a repository tracks, such as `.husky/pre-commit`."""

import contextlib
import os
from concurrent.futures import Future, InvalidStateError

from ...policy.decide import decide
from ...policy.git_folder import is_gits_own
from ...policy.patterns import within
from ...policy.protected import protection
from ...policy.types import Decision, Ground, Outcome, Request
from ..syscalls import AT_FDCWD
from .call import TrappedCall, Wait
from .places import Place


def is_protected(call: TrappedCall, request: Request) -> bool:
    """Whether git is changing its work tree, and only the name's protection is against that."""
    policy, path = call.gatekeeper.policy, request.target
    if "/.git/" in f"{path}/" or not protection(policy, path) or call.caller.program() != "git":
        return False
    if decide(policy, request).ground is not Ground.PROTECTED or is_gits_own(policy, path):
        return False
    top = call.context.mounts.on_host(call.caller.path_of(AT_FDCWD))
    in_tree = within(path, top) and os.path.lexists(f"{top}/.git")
    return in_tree and policy.files.allow_write.match(path) is not None


def is_refused(call: TrappedCall, place: Place) -> bool:
    """Asks first, if need be. The footer names what was refused."""
    for request in place.requests() if protection(call.gatekeeper.policy, place.path) else ():
        if request in call.approved or not is_protected(call, request):
            continue
        if (decision := call.gatekeeper.check(request, "git")).outcome is not Outcome.ASK:
            return not decision.allowed
        for asked, answer in (each for each in call.approved if isinstance(each, tuple)):
            if asked == request:
                call.approved += (request,) * (allowed := answer.result().allowed)
                return not allowed
        answer = call.gatekeeper.ask(request, "git")
        raise Wait(_either_way(answer), (request, answer))
    return False


def _either_way(answer: Future[Decision]) -> Future[bool]:
    """Lets the call be tried again after a refusal too."""
    given: Future[bool] = Future()

    def pass_on(_: object) -> None:
        with contextlib.suppress(InvalidStateError):  # The caller has gone.
            given.set_result(not answer.cancelled())

    answer.add_done_callback(pass_on)
    given.add_done_callback(lambda _: answer.cancel())
    return given
