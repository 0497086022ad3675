"""How a file tool waits for its answer, on the host or in a container."""

from ..errors import RefusedError
from ..gatekeeper import Gatekeeper
from ..policy.types import Request


def require(gatekeeper: Gatekeeper, request: Request, detail: str | None = None) -> None:
    decision = gatekeeper.ask(request, detail=detail).result()
    if not decision.allowed:
        raise RefusedError(decision.reason)
