"""What an entry of a list covers now: which paths on the disk, or which hosts."""

import os
from collections import deque
from itertools import islice

from sandbox_core.config.schema.declaration import Setting
from sandbox_core.config.schema.fields import bare_host
from sandbox_core.locations import Locations
from sandbox_core.policy.network import connect_warning
from sandbox_core.policy.network_hosts import parse_host_entry
from sandbox_core.policy.patterns import PathRule

from ...text import counted
from ..kit.sheet import Row, bullet, warning_row
from ..state.short_paths import shorten

# Enough for most projects, and it keeps a glob on `/` to a fraction of a second.
MAX_VISITED = 50_000
EXAMPLES = 3
PATH_FORMATS = ("path", "deny-path")


def coverage_rows(field: Setting, text: str, locations: Locations) -> list[Row]:
    """This may search the disk."""
    kind = field.hints.get("format")
    if kind in PATH_FORMATS:
        return [bullet("✓", what_matches(text, kind == "deny-path", locations), "$success")]
    if kind == "host":
        entry = parse_host_entry(bare_host(text))
        hosts = {"*": "every host"}.get(entry.pattern, entry.pattern.replace("*.", "every name under "))
        rows = [
            bullet(
                "✓", f"Matches {hosts}, on {f'port {entry.port}' if entry.port else 'any port'}.", "$success"
            )
        ]
        warning = connect_warning(str(entry))
        return [*rows, warning_row(warning)] if warning else rows
    return []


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
        except OSError:  # it has gone, or is not ours to list
            continue
        budget -= len(entries)
        for entry in entries:
            if rule.covers(entry.path):
                found.append(entry.path)
            elif entry.is_dir(follow_symlinks=False):
                folders.append(entry.path)
    return found, budget > 0
