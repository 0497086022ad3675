"""Measuring a command, for machines on which the kernel cannot be asked to limit it."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from ..policy.limits import Limits, Resource

# About the fastest that a command grows. The next look comes before it could reach a limit at that rate.
_BYTES_A_SECOND = 4 << 30
_TASKS_A_SECOND = 20_000
_SHORTEST_PAUSE, LONGEST_PAUSE = 0.01, 0.25


class Member(NamedTuple):
    pid: int
    threads: int
    # Bytes, with shared pages counted in full. That is quick to learn, and never too little.
    most_memory: int


class Meter(ABC):
    """One command's processes, as its backend tells them from all others. It is for one thread."""

    @abstractmethod
    def members(self) -> Iterator[Member]: ...

    @abstractmethod
    def memory(self, member: Member) -> int:
        """Its bytes, with only its share of each shared page. This may be slow."""

    def kill_strays(self) -> None:  # noqa: B027
        """End the members that the backend's own `kill()` does not reach."""

    def close(self) -> None:  # noqa: B027
        pass


class Reading(NamedTuple):
    exceeded: Resource | None
    # Seconds until the next one is due.
    pause: float = LONGEST_PAUSE


def measure(meter: Meter, limits: Limits) -> Reading:
    started = time.thread_time()
    members, tasks, pause = [], 0, LONGEST_PAUSE
    for member in meter.members():
        members.append(member)
        tasks += member.threads
        # At once, since a fork bomb grows faster than it can be counted.
        if limits.processes and tasks > limits.processes:
            return Reading(Resource.PROCESSES)
    if limits.processes:
        pause = min(pause, (limits.processes - tasks) / _TASKS_A_SECOND)
    if most := limits.memory_bytes:
        used = sum(member.most_memory for member in members)
        if used > most:
            used = _settled_memory(meter, members, most)
        if used > most:
            return Reading(Resource.MEMORY)
        pause = min(pause, (most - used) / _BYTES_A_SECOND)
    # A large command that stays near its limit must not cost a whole core.
    affordable = min(4 * (time.thread_time() - started), LONGEST_PAUSE)
    return Reading(None, max(pause, affordable, _SHORTEST_PAUSE))


def _settled_memory(meter: Meter, members: list[Member], most: int) -> int:
    """An excess must show twice: shares shift as processes come and go, and vfork shows memory double."""
    first = [meter.memory(member) for member in members]
    if sum(first) <= most:
        return sum(first)
    time.sleep(_SHORTEST_PAUSE)
    return sum(map(min, first, map(meter.memory, members)))
