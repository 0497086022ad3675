"""How enforcement reaches the policy and the user.

The session gives one gatekeeper to each command or file-tool call. Backends, the proxy and the
file tools know nothing else of the session. Every method may be called from any thread.
"""

from concurrent.futures import Future
from typing import Protocol

from .changes.recorder import NO_RECORDER, Recorder
from .policy.decide import decide
from .policy.model import Policy
from .policy.types import Decision, Request


class Gatekeeper(Protocol):
    @property
    def policy(self) -> Policy:
        """The policy now. A grant, a revocation or a reload replaces it while a command runs."""

    def check(self, request: Request, program: str | None = None) -> Decision:
        """Decide without waiting, and note the result for the log and the footer.

        Repeats are folded, so this is cheap enough for every call. If the outcome is `ask` and
        `quiet` is None, nothing was noted: go on to `ask()`. Use `decide()` to look without noting.
        """

    def ask(
        self, request: Request, program: str | None = None, detail: str | None = None
    ) -> Future[Decision]:
        """`check()`, and put the request to the user if it needs that. Never blocks.

        The result is final: go on only if it is `allowed`. Cancel the future to withdraw the request.
        Its callbacks run on the answering thread, so they must not wait. `detail` is shown in the
        prompt, such as the diff of an edit.
        """

    def used(self, request: Request, decision: Decision, what: str, program: str | None = None) -> None:
        """Log one use of a credential that `ask()` allowed. `what` is a sentence with no secret in it."""

    def barred(self, request: Request, why: str) -> None:
        """Log a use of a credential that no answer could allow, and say why in the footer."""

    def noticed(self, request: Request) -> None:
        """Report an access that failed because it could not be held. The session asks afterwards."""

    def remark(self, sentence: str) -> None:
        """Add a line to the footer, such as why a connection that bypassed the proxy failed."""


def recorder_of(gatekeeper: Gatekeeper | None) -> Recorder:
    """What to call around each change to a file. Only a gatekeeper with a `recorder` has them kept."""
    return getattr(gatekeeper, "recorder", NO_RECORDER)


class UnattendedGatekeeper:
    """For Sandgate's own trial runs: it goes by one policy, asks nobody and records nothing."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy

    def check(self, request: Request, program: str | None = None) -> Decision:
        return decide(self.policy, request)

    def ask(
        self, request: Request, program: str | None = None, detail: str | None = None
    ) -> Future[Decision]:
        answer: Future[Decision] = Future()
        answer.set_result(self.check(request))
        return answer

    def used(self, request: Request, decision: Decision, what: str, program: str | None = None) -> None:
        pass

    def barred(self, request: Request, why: str) -> None:
        pass

    def noticed(self, request: Request) -> None:
        pass

    def remark(self, sentence: str) -> None:
        pass
