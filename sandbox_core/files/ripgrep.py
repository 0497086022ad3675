"""ripgrep's arguments and output, wherever it runs."""

import base64
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping

from .base import Line, Search

# Far more than the tools show of a line, and far less than a minified bundle holds.
MAX_LINE_CHARACTERS = 2000


def list_arguments(glob: str | None = None, *, require_git: bool = True) -> list[str]:
    """List the regular files below the working folder that git does not ignore, each ending in NUL."""
    arguments = ["--no-config", "--files", "--null", "--hidden", "--no-messages"]
    if glob:
        arguments.append("--glob=" + re.sub(r"^(!?)(?:\./)+", r"\1", glob))
    if not require_git:
        arguments.append("--no-require-git")
    return [*arguments, "--glob=!.git"]


def search_arguments(search: Search) -> list[str]:
    """Search the files that follow these arguments. `search.glob` belongs to `list_arguments`."""
    arguments = ["--no-config", "--json", "--threads=1", f"--max-count={search.limit}"]
    if search.ignore_case:
        arguments.append("--ignore-case")
    if search.literal:
        arguments.append("--fixed-strings")
    if search.context:
        arguments.append(f"--context={search.context}")
    return [*arguments, "--regexp", search.pattern, "--"]


def parse_matches(output: Iterable[bytes]) -> Iterator[Line]:
    """The lines in ripgrep's JSON, without those of binary files."""
    of_this_file: list[Line] = []
    for record in output:
        event = json.loads(record)
        kind, data = event["type"], event["data"]
        if kind in ("match", "context"):
            text = _bytes(data["lines"]).decode(errors="replace").removesuffix("\n").removesuffix("\r")
            path = os.fsdecode(_bytes(data["path"]))
            of_this_file.append(Line(path, data["line_number"], text[:MAX_LINE_CHARACTERS], kind == "match"))
        elif kind == "end":
            if data.get("binary_offset") is None:
                yield from of_this_file
            of_this_file = []


def first_matches(lines: Iterable[Line], limit: int, context: int) -> list[Line]:
    """Up to `limit` matches, and the context that follows the last of them."""
    kept: list[Line] = []
    matches = 0
    last = None
    for line in lines:
        if last and (line.matched or line.path != last.path or line.number > last.number + context):
            break
        kept.append(line)
        matches += line.matched
        if line.matched and matches == limit:
            last = line
            if not context:
                break
    return kept


def _bytes(field: Mapping[str, str]) -> bytes:
    return field["text"].encode() if "text" in field else base64.b64decode(field["bytes"])
