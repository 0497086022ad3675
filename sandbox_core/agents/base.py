"""What Sandgate needs of a coding agent. An agent carries calls to the session, and decides nothing."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..checks import Check
from ..locations import Locations

if TYPE_CHECKING:
    from ..session.server.call import Operations


@dataclass(frozen=True)
class SetupResult:
    """What `sandgate setup` did to a file of the agent's."""

    path: str
    changed: bool
    # What that means for the user.
    effect: str


class Agent(ABC):
    name: str
    # The shell command that installs the agent itself.
    install_command: str
    # Why one would make the sandbox permanent for it.
    setup_reason: str

    @abstractmethod
    def operations(self) -> Operations:
        """What the session serves for this agent, beyond docs/protocol.md. Import them only when called."""

    @abstractmethod
    def is_interactive(self, args: Sequence[str]) -> bool:
        """Whether these arguments start a conversation on the terminal, which wants a panel beside it."""

    @abstractmethod
    def confined_arguments(
        self, locations: Locations, flags: Sequence[str], args: Sequence[str]
    ) -> list[str]:
        """The user's arguments, with whatever puts this one run in the sandbox under the policy `flags`."""

    @abstractmethod
    def set_up(self, locations: Locations) -> SetupResult:
        """Put every run of the agent in the sandbox, however it is started."""

    @abstractmethod
    def remove_setup(self, locations: Locations) -> SetupResult: ...

    @abstractmethod
    def checks(self, locations: Locations) -> list[Check]:
        """For the doctor, once the agent's program has been found."""
