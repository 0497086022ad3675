"""What Sandgate needs of a coding agent. An agent carries calls to the session, and decides nothing."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..checks import Check
from ..config.flag_table import split_flags
from ..locations import Locations

if TYPE_CHECKING:
    from ..session.server.call import Operations


@dataclass(frozen=True)
class Start:
    """How to run the agent's program."""

    arguments: list[str]
    # On top of the user's.
    variables: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class FileChange:
    """None stands for no file."""

    path: str
    before: bytes | None
    after: bytes | None


@dataclass(frozen=True)
class SetupResult:
    """What `sandgate setup` did to a file of the agent's."""

    path: str
    changed: bool
    # What that means for the user.
    effect: str


class Agent(ABC):
    name: str
    # The npm package of the agent itself, and the release that the tests run.
    package: str
    tested_version: str
    # Why one would make the sandbox permanent for it.
    setup_reason = ""
    # Whether it shows prompts itself while no panel is open.
    can_prompt = False

    @property
    def install_command(self) -> str:
        return f"npm install -g {self.package}"

    @abstractmethod
    def operations(self) -> Operations:
        """What the session serves for this agent, beyond docs/protocol.md. Import them only when called."""

    def split_arguments(self, args: Sequence[str]) -> tuple[list[str], list[str]]:
        """Sandgate's policy flags, and the agent's own arguments."""
        return split_flags(list(args))

    def take_project(self, args: Sequence[str]) -> tuple[str | None, list[str]]:
        """The folder that its own arguments tell it to work in, and the rest of them."""
        return None, list(args)

    @abstractmethod
    def is_interactive(self, args: Sequence[str]) -> bool:
        """Whether these arguments start a conversation on the terminal, which wants a panel beside it."""

    @abstractmethod
    def confine(self, locations: Locations, program: str, flags: Sequence[str], args: Sequence[str]) -> Start:
        """What puts one run in the sandbox under the policy `flags`. This process becomes that run."""

    def plan_setup(self, locations: Locations, remove: bool) -> list[FileChange]:
        """What `set_up` or `remove_setup` would do to files that the user wrote."""
        return []

    @abstractmethod
    def set_up(self, locations: Locations, plan: Sequence[FileChange]) -> SetupResult:
        """Put every run of the agent in the sandbox, however it is started."""

    @abstractmethod
    def remove_setup(self, locations: Locations, plan: Sequence[FileChange]) -> SetupResult: ...

    @abstractmethod
    def checks(self, locations: Locations) -> list[Check]:
        """For the doctor, once the agent's program has been found."""
