"""How much one command may use, with all that it started."""

import re
from dataclasses import dataclass
from enum import StrEnum

# The kernel has no more pids than this.
MAX_PROCESSES = 4_194_304
_SIZE = re.compile(r"([0-9]{1,12}(?:\.[0-9]{1,9})?) *([kmgt])(?:i?b?)", re.IGNORECASE | re.ASCII)
_SMALLEST, _LARGEST = 1 << 20, 1 << 50


class Resource(StrEnum):
    """Each value is a key of `limits` in sandbox.json."""

    MEMORY = "memory"
    PROCESSES = "processes"


def size_in_bytes(text: str) -> int:
    """Raises ValueError with the end of a sentence that starts with the setting's name."""
    if not (match := _SIZE.fullmatch(text.strip())):
        raise ValueError('must be a size with its unit, such as "512m" or "4g". For no limit, leave it out')
    size = int(float(match[1]) * 1024 ** ("kmgt".index(match[2].lower()) + 1))
    if not _SMALLEST <= size <= _LARGEST:
        raise ValueError('must be from "1m" to "1024t". For no limit, leave it out')
    return size


def amount(value: str | int) -> int:
    """Either limit as a number, for comparing."""
    return size_in_bytes(value) if isinstance(value, str) else value


@dataclass(frozen=True)
class Limits:
    # As the user wrote it.
    memory: str | None = None
    # Threads count too, as they do for the kernel.
    processes: int | None = None

    def __bool__(self) -> bool:
        return bool(self.memory or self.processes)

    def __str__(self) -> str:
        parts = [self.memory and f"{self.memory} of memory", self.processes and f"{self.processes} processes"]
        return " and ".join(str(part) for part in parts if part)

    @property
    def memory_bytes(self) -> int | None:
        return size_in_bytes(self.memory) if self.memory else None
