"""What the two filters share: the command that they serve, and asking before a key is used."""

from collections.abc import Mapping
from concurrent.futures import CancelledError, Future
from typing import Protocol

from ..gatekeeper import Gatekeeper
from ..policy.types import Action, Decision, Request

# An agent may wait for a passphrase, or for a touch of a hardware key.
SECONDS_TO_SIGN = 600
SECONDS_TO_ANSWER = 10


class KeyUser(Protocol):
    """One command. `env` is its environment as it would have been outside the sandbox."""

    gatekeeper: Gatekeeper
    env: Mapping[str, str]
    ended: bool

    def ask(self, request: Request, program: str | None) -> Future[Decision]: ...


def refuse(user: KeyUser, kind: str, why: str) -> None:
    user.gatekeeper.barred(Request(Action.CREDENTIAL, f"{kind}:agent"), why)


def may_use(user: KeyUser, request: Request, what: str) -> bool:
    """Wait for the decision. A use is logged before the agent hears of it, so that none goes unrecorded."""
    try:
        decision = user.ask(request, None).result()
    except CancelledError:
        return False
    if not decision.allowed or user.ended:
        return False
    user.gatekeeper.used(request, decision, what)
    return True
