"""What the file tools do, on the host or in a container.

Paths are absolute, as the agent wrote them. A method waits while the user decides. It raises
RefusedError if the answer is no, and FileError for an ordinary failure.
"""

from dataclasses import dataclass
from typing import Protocol

MAX_FILE_BYTES = 32 * 1024 * 1024


@dataclass(frozen=True)
class Listed:
    name: str
    folder: bool


@dataclass(frozen=True)
class Search:
    pattern: str
    glob: str | None = None
    ignore_case: bool = False
    literal: bool = False
    context: int = 0
    limit: int = 100


@dataclass(frozen=True)
class Line:
    """A line that matched, or one of its neighbours."""

    path: str
    number: int
    text: str
    matched: bool


class FileTools(Protocol):
    def is_folder(self, path: str) -> bool | None:
        """None if nothing is there. This never asks."""

    def read(self, path: str) -> bytes: ...

    def write(self, path: str, data: bytes) -> None:
        """Create missing folders too, but only once the file itself is allowed."""

    def entries(self, path: str) -> list[Listed]:
        """A folder's entries, without the denied ones."""

    def find(self, root: str, pattern: str, limit: int) -> list[str]:
        """Absolute paths below `root` that match a glob, without the denied ones."""

    def grep(self, root: str, search: Search) -> list[Line]:
        """Up to `search.limit` matches with their context, from files that may be read."""
