"""The clients of a session."""

import contextlib
import os
import resource
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ...config.flags import Options
from ...policy.file_rules import Scratch
from ...policy.types import Action
from ...protocol.events import Event
from ...protocol.requests import Role
from .connection import Connection

# A process that is merely exiting closes its socket a moment before it is gone.
_DETACH_GRACE_SECONDS = 2.0


@dataclass(eq=False)
class Peer:
    connection: Connection
    role: Role
    name: str
    pid: int
    options: Options
    agent_paths: tuple[str, ...] = ()
    can_prompt: bool = False
    can_review: bool = False
    umask: int = 0o022
    open_files: int | None = None
    always_prompt: bool = False
    # An agent that says goodbye has moved on to another project, and has not detached.
    said_goodbye: bool = False
    status_turn: threading.Lock = field(default_factory=threading.Lock)
    # What an agent switched for itself alone, by the names of `Options`.
    switched: dict[str, Any] = field(default_factory=dict)
    # What its footers have said already: lapses, and how many entries the audit log had lost.
    lapses_told: frozenset[str] = frozenset()
    losses_told: int = 0
    # Those that it can be sent.
    actions: frozenset[str] = frozenset(Action)
    scratch: Scratch = field(default_factory=Scratch)
    # What an agent can do that Sandgate does not see.
    gaps: tuple[str, ...] = ()
    # pi's edit reads and then writes. By path, the row of the timeline that the write belongs in.
    edits: dict[str, str] = field(default_factory=dict)

    def tell(self, event: Event) -> None:
        self.connection.send(event.to_wire())


class Peers:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._connected: tuple[Peer, ...] = ()
        self._departed_agents: dict[int, tuple[Peer, float]] = {}
        self._last_seen = clock()
        self.detached: tuple[Peer, ...] = ()

    def __iter__(self) -> Iterator[Peer]:
        return iter(self._connected)

    def add(self, peer: Peer) -> None:
        with self._lock:
            self._connected += (peer,)
            if peer.role is Role.AGENT:
                self._departed_agents.pop(peer.pid, None)
                self.detached = tuple(gone for gone in self.detached if gone.pid != peer.pid)

    def remove(self, peer: Peer) -> None:
        with self._lock:
            self._connected = tuple(other for other in self._connected if other is not peer)
            self._last_seen = self._clock()
            still_here = any(other.pid == peer.pid for other in self.of(Role.AGENT))
            if peer.role is Role.AGENT and not (still_here or peer.said_goodbye):
                self._departed_agents[peer.pid] = (peer, self._clock())

    def of(self, *roles: Role) -> list[Peer]:
        return [peer for peer in self._connected if peer.role in roles]

    def tell(self, roles: tuple[Role, ...], event: Event) -> None:
        for peer in self.of(*roles):
            peer.tell(event)

    def idle_seconds(self) -> float:
        return 0 if self._connected else self._clock() - self._last_seen

    def look_for_detached(self) -> bool:
        """Update `detached`: the agents that left but still run. True if it changed."""
        with self._lock:
            self._departed_agents = {
                pid: gone for pid, gone in self._departed_agents.items() if is_running(pid)
            }
            cutoff = self._clock() - _DETACH_GRACE_SECONDS
            before = self.detached
            self.detached = tuple(peer for peer, left in self._departed_agents.values() if left < cutoff)
            return self.detached != before


def umask_of(pid: int, default: int) -> int:
    """A client's umask, where the system shows it. Its commands inherit it."""
    with (
        contextlib.suppress(FileNotFoundError, ProcessLookupError, PermissionError),
        open(f"/proc/{pid}/status", "rb") as status,
    ):
        for line in status:
            if line.startswith(b"Umask:"):
                return int(line.split()[1], 8)
    return default


def open_files_of(pid: int) -> int | None:
    """A client's limit on descriptors, where the system shows it. Its commands inherit it."""
    if sys.platform == "linux":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            return resource.prlimit(pid, resource.RLIMIT_NOFILE)[0]
    return None


def is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    try:
        with open(f"/proc/{pid}/stat", "rb") as status:
            return status.read().rpartition(b") ")[2][:1] != b"Z"
    except OSError:
        return True
