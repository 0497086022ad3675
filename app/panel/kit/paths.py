"""Looking at the disk on the user's behalf: completing a path, and finding what an entry matches."""

import asyncio
import os
from collections import deque
from itertools import islice

from textual.suggester import Suggester

from sandbox_core.locations import Locations
from sandbox_core.policy.patterns import PathRule

from ...text import counted, visible
from .text import shorten

# Enough for most projects, and it keeps a glob on `/` to a fraction of a second.
MAX_VISITED = 50_000
EXAMPLES = 3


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
                for entry in islice(entries, MAX_VISITED)
                if entry.name.startswith(start) and visible(entry.name) == entry.name
            ]
    except (OSError, ValueError):
        return []
    return [spelled + name for name in sorted(names, key=lambda name: (name.startswith("."), name))]


class PathSuggester(Suggester):
    def __init__(self, locations: Locations) -> None:
        super().__init__(use_cache=False, case_sensitive=True)
        self._locations = locations

    async def get_suggestion(self, value: str) -> str | None:
        found = await asyncio.to_thread(completions, value, self._locations)
        # After a slash, guessing among many would make Tab pick a name that nobody asked for.
        return found[0] if len(found) == 1 or (found and not value.endswith("/")) else None


def what_matches(text: str, deny: bool, locations: Locations) -> str:
    """A sentence on what an entry matches now. Raises UsageError if it is no entry."""
    rule = PathRule.parse(text, "", base=locations.project, home=locations.home, deny=deny)

    def short(path: str) -> str:
        return shorten(path, locations.project, locations.home)

    if not rule.pieces:
        if not os.path.lexists(rule.anchor):
            return f"{short(rule.anchor)} does not exist. The entry applies once it does."
        real = os.path.realpath(rule.anchor)
        link = f" It leads to {short(real)}." if real != rule.anchor else ""
        if os.path.isdir(rule.anchor):
            return f"Matches the folder {short(rule.anchor)} and all in it.{link}"
        return f"Matches the file {short(rule.anchor)}.{link}"
    found, complete = _walk(rule)
    if not found:
        return "Matches nothing now." if complete else f"Matches none of the first {MAX_VISITED:,} paths."
    count = ("" if complete else "at least ") + counted(len(found), "path")
    return (
        f"Matches {count} now: {', '.join(map(short, found[:EXAMPLES]))}{', …' if found[EXAMPLES:] else ''}"
    )


def _walk(rule: PathRule) -> tuple[list[str], bool]:
    found: list[str] = []
    folders, budget = deque([rule.anchor]), MAX_VISITED
    while folders and budget > 0:
        try:
            with os.scandir(folders.popleft()) as listing:
                entries = sorted(islice(listing, budget), key=lambda entry: entry.name)
        except OSError:
            continue
        budget -= len(entries)
        for entry in entries:
            if rule.covers(entry.path):
                found.append(entry.path)
            elif entry.is_dir(follow_symlinks=False):
                folders.append(entry.path)
    return found, budget > 0
