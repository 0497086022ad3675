"""Ignore files, read as git reads a `.gitignore`."""

import os
import re
from functools import lru_cache

from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

from ...errors import ConfigError
from ...policy.patterns import spelling
from ...policy.types import Entry
from ..jsonc.text import LINE_BREAK, decode, shown

MAX_LINES = 10_000
# pathspec matches with backtracking, whose time grows by a power for each wildcard.
MAX_WILDCARDS = 6

_REMEMBERED_PATHS = 8192


class IgnoreFile:
    """One file's lines. Each file stands alone, so a `!` line cannot undo another file's rule."""

    def __init__(self, path: str, content: bytes, fold_case: bool = False) -> None:
        self.path = path
        self.root, name = os.path.split(path)
        self.content = content
        self._fold_case = fold_case
        self._itself = spelling(name, fold_case), Entry(f"its own name, {name}", path)
        self._last_first = list(reversed(self._compile(decode(content, path)[0])))
        self._hiding = lru_cache(_REMEMBERED_PATHS)(self._hiding_line)

    def match(self, path: str, folder: bool) -> Entry | None:
        relative = spelling(path[len(self.root) :].lstrip("/"), self._fold_case)
        if relative == self._itself[0]:
            return self._itself[1]
        # Nothing below a hidden folder can be brought back, so the folders above go first.
        end = 0
        while end := relative.find("/", end) + 1:
            if line := self._hiding(relative[:end]):
                return line
        return self._hiding(relative + "/" if folder else relative) if relative else None

    def _hiding_line(self, relative: str) -> Entry | None:
        """The last line that matches this very name decides. A folder's name ends in a slash."""
        is_folder = relative.endswith("/")
        name = relative.rstrip("/").replace("\n", "\0")
        for regex, only_folders, line in self._last_first:
            if (is_folder or not only_folders) and regex.search(name):
                return line
        return None

    def _compile(self, text: str) -> list[tuple[re.Pattern[str], bool, Entry | None]]:
        lines = LINE_BREAK.split(text)
        if len(lines) > MAX_LINES + 1:
            raise ConfigError(f"It has more than the limit of {MAX_LINES:,} lines. Shorten it.", self.path)
        compiled = []
        for number, line in enumerate(lines, 1):
            if not line.strip() or line.startswith("#"):
                continue
            if len(re.findall(r"(?<!\\)\*+", line)) > MAX_WILDCARDS:
                problem = f"This line has more than the limit of {MAX_WILDCARDS} wildcards. Simplify it."
                raise ConfigError(problem, self.path, number, 1)
            only_folders = line.rstrip().endswith("/")
            try:
                found = _regex(spelling(line.rstrip()[:-1] if only_folders else line, self._fold_case))
            except (ValueError, re.error):
                problem = f"{shown(line)} is not a gitignore pattern. Fix it, or remove it."
                raise ConfigError(problem, self.path, number, 1) from None
            if found:
                regex, hides = found
                compiled.append((regex, only_folders, Entry(line.strip(), self.path) if hides else None))
        return compiled


def _regex(pattern: str) -> tuple[re.Pattern[str], bool] | None:
    """A search for the names that the pattern matches, and whether it hides them."""
    source, hides = GitIgnoreBasicPattern.pattern_to_regex(pattern)
    if source is None or hides is None:
        return None
    # pathspec's pattern also matches all that is below a folder, so `!folder` would unhide too much.
    return re.compile(source.replace("(?:/|$)", "$")), hides
