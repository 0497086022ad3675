"""What every backend offers. All methods are safe to call from any thread.

A backend's package has a `declaration` module with its `KIND`, and a `backend` module with two functions:

    create(locations, settings) -> Backend     raises BackendError, naming the fix, if it cannot work here
    probe(locations, settings) -> list[Check]  really tries each mechanism, and needs no session

One that cannot enforce every policy also has `check_policy(policy)`, which raises BackendError.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass

from ..errors import BackendError, UsageError
from ..files.base import FileTools
from ..gatekeeper import Gatekeeper
from ..limits.meter import Meter
from ..network.base import Server, Traffic
from ..network.brokering import Broker
from ..policy.model import Policy
from ..policy.types import Request
from .denials import suspected_requests


@dataclass(frozen=True)
class Command:
    """The descriptors stay the caller's, who closes them once `start()` returns.

    `env` has had its credentials withheld and TMPDIR set. With `terminal`, the descriptors that
    are terminals belong to a pty made for this command, which becomes its controlling terminal.
    """

    argv: tuple[str, ...]
    cwd: str
    env: Mapping[str, str]
    stdin: int
    stdout: int
    stderr: int
    terminal: bool = False
    umask: int = 0o022
    # The soft limit on descriptors. None leaves the session's, which it has raised for itself.
    open_files: int | None = None
    # Open `cgroup.procs` files, through which it joins its cgroups before it runs.
    cgroups: tuple[int, ...] = ()
    # RLIMIT_NPROC, where that is lower than the session's.
    most_tasks: int | None = None
    # Puts in what the placeholders in `env` stand for. A container's command has none.
    broker: Broker | None = None

    @property
    def descriptors(self) -> list[int]:
        """What travels beside its order."""
        return [self.stdin, self.stdout, self.stderr, *self.cgroups]


@dataclass(frozen=True)
class Abilities:
    """What a backend claims. The conformance suite checks each claim.

    Where it cannot hold, the access fails, and the session asks afterwards and offers a rerun.
    """

    holds_reads: bool
    holds_writes: bool
    holds_connections: bool
    # Deny globs and protected paths also stop files that do not exist when the command starts.
    guards_new_names: bool
    # denyRead works inside an allowed folder.
    hides_inside_allowed: bool
    # Commands cannot see other processes.
    private_processes: bool
    # Commands have a loopback of their own.
    private_network: bool


class Process(ABC):
    """One command, and every process that it started."""

    def __init__(self) -> None:
        # The first process's exit status, or minus the signal that ended it. A program that cannot be
        # found gives 127, and one that cannot be run 126. If the sandbox broke, a BackendError.
        self.exited: Future[int] = Future()
        # Set after `exited`, once its background jobs are gone too.
        self.ended: Future[None] = Future()

    @abstractmethod
    def signal(self, number: int) -> None:
        """Send a signal to the command's process group."""

    @abstractmethod
    def kill(self) -> None:
        """End all of its processes at once, held or not."""

    def meter(self) -> Meter:
        """For measuring it against `limits`. The caller closes it. Every native backend has one."""
        raise BackendError("This backend cannot measure a command.")

    def outlived_access(self, policy: Policy) -> list[str]:
        """Sentences that name access which it still has, though `policy` no longer gives it."""
        return []


class Backend(ABC):
    name: str
    abilities: Abilities

    @abstractmethod
    def start(self, command: Command, gatekeeper: Gatekeeper) -> Process:
        """Run a command under `gatekeeper.policy`, or raise BackendError and run nothing."""

    @abstractmethod
    def close(self) -> None:
        """End every command, and leave no process, mount or file behind."""

    def prepare(self, policy: Policy) -> None:  # noqa: B027
        """Get ready for a command under this policy. Raise BackendError if it cannot be enforced."""

    def policy_changed(self) -> None:  # noqa: B027
        """Some gatekeeper's policy was replaced: cut what running commands may no longer use."""

    def weaknesses(self, policy: Policy) -> list[str]:
        """Sentences that say exactly which of this policy's rules are enforced less than fully."""
        return []

    def guess_refusals(self, policy: Policy, stderr: str, command: str, cwd: str) -> list[Request]:
        """What a command's error text suggests it was refused, as requests for the host's paths."""
        return suspected_requests(policy, stderr, command, cwd)

    def traffic(self) -> Traffic:
        return Traffic()

    def servers(self) -> list[Server]:
        """What listens on a loopback that is not the host's."""
        return []

    def publish(self, port: int, wanted: bool) -> None:
        """Let the host reach whatever listens on this port, now or later; or stop that."""
        raise UsageError(f"The {self.name} backend does not publish ports. Only bubblewrap does.")

    def details(self) -> dict[str, str]:
        """Labelled facts for the status. This must be quick."""
        return {}

    def agent_notes(self, policy: Policy) -> list[str]:
        """Sentences for the system prompt, where this backend changes what the agent sees."""
        return [
            "A command cannot signal an earlier command's background jobs. Each has a file "
            "$TMPDIR/sandgate-job-N that holds its command line: remove that file to stop the job."
        ]

    def shell(self) -> str | None:
        """The shell for a command line, where the host's is not there."""
        return None

    def file_tools(self, gatekeeper: Gatekeeper) -> FileTools | None:
        """File tools of its own, where the agent's files are not the host's."""
        return None

    def on_host(self, policy: Policy) -> Callable[[str], str] | None:
        """Where the host keeps a path that commands see, if they have a /tmp of their own."""
        return None

    def failure_notes(self, policy: Policy, command: str) -> list[str]:
        """Sentences for a command that failed, where its text names something that it could not see."""
        return []

    def actions(self) -> dict[str, str]:
        """What `perform()` accepts, each with a short description."""
        return {}

    def perform(self, action: str, progress: Callable[[str], None]) -> str:
        """Do one of `actions()`, and say how it went."""
        raise UsageError(f"The {self.name} backend has no action called {action!r}.")
