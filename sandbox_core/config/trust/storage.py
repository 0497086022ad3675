"""The JSON files that Sandgate keeps about a project, each marked with its format and its project."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ...errors import ConfigError, SaveError
from ...locations import Locations
from ..jsonc.text import MAX_FILE_BYTES
from ..saving import replace_file


class Unusable(Exception):
    """Its text names the file, and says what is wrong with it."""


@contextmanager
def stored_json(
    path: str, version: int, locations: Locations, read: Callable[[str], bytes | None]
) -> Iterator[Any]:
    """The content, or None if the project has none. A wrong shape that the caller meets is `Unusable` too."""
    try:
        content = read(path)
        stored: Any = None if content is None else json.loads(content)
        if content is not None and stored["version"] != version:
            raise Unusable(f"{path} is from a newer Sandgate")
        yield stored if stored and stored["project"] == locations.project else None
    except (ConfigError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise Unusable(f"{path} is damaged") from None


def save_json(path: str, stored: dict[str, Any]) -> None:
    content = json.dumps(stored).encode() + b"\n"
    if len(content) > MAX_FILE_BYTES:
        raise SaveError("The project's files have too many entries to record. Name fewer, wider ones.")
    replace_file(path, content, private=True)
