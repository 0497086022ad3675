"""Completing a path as it is typed."""

import asyncio
import os
from itertools import islice
from typing import Protocol

from textual.suggester import Suggester

from sandbox_core.locations import Locations
from sandbox_core.policy.text import visible

MAX_LISTED = 50_000


def completions(text: str, locations: Locations) -> list[str]:
    """Whole entries that begin with `text`. Folders end in a slash."""
    if text == "~":
        return ["~/"]
    folder, slash, start = text.rpartition("/")
    spelled = folder + slash
    base = (
        locations.home + spelled[1:] if spelled.startswith("~/") else os.path.join(locations.project, spelled)
    )
    try:
        with os.scandir(base) as entries:
            names = [
                entry.name + ("/" if entry.is_dir() else "")
                for entry in islice(entries, MAX_LISTED)
                if entry.name.startswith(start) and visible(entry.name) == entry.name
            ]
    except (OSError, ValueError):  # what is typed so far may name no folder
        return []
    return [spelled + name for name in sorted(names, key=lambda name: (name.startswith("."), name))]


class InProject(Protocol):
    @property
    def locations(self) -> Locations: ...


class PathSuggester(Suggester):
    def __init__(self, place: InProject) -> None:
        super().__init__(use_cache=False, case_sensitive=True)
        self._place = place

    async def get_suggestion(self, value: str) -> str | None:
        found = await asyncio.to_thread(completions, value, self._place.locations)
        # After a slash, guessing among many would make Tab pick a name that nobody asked for.
        return found[0] if len(found) == 1 or (found and not value.endswith("/")) else None
