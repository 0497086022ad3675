"""What a setting amounts to, where another one overrules it."""

from ..policy.types import Approval, NetworkMode
from ..protocol.replies import Status


def network_in_force(status: Status) -> NetworkMode:
    """Where nothing may ask, `ask` reaches the allowed hosts and no others, as `off` does."""
    cannot_ask = status.network is NetworkMode.ASK and status.approval is Approval.NEVER
    return NetworkMode.OFF if cannot_ask else status.network
