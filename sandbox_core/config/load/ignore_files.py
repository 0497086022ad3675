"""Ignore files, read as git reads a `.gitignore`."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice

from ...errors import ConfigError
from ...files.wildcards import GlobSet
from ...policy.lapse import Lapse
from ...policy.patterns import spelling
from ...policy.text import shortened
from ...policy.types import Entry
from ..jsonc.text import LINE_BREAK, decode, shown
from ..schema.idle_entries import ignore_line_doubt

MAX_LINES = 10_000

_MAX_LAPSES = 3
_REMEMBERED_PATHS = 8192
_REMEMBERED_FOLDERS = 256
# A bracket takes all that follows, since only the whole parser can tell where a class ends.
_NOT_PLAIN = re.compile(r"[*?\\]|\[.*", re.DOTALL)

# A file's lines, without comments and blank ones.
Patterns = tuple[str, ...]


@dataclass(frozen=True)
class _Line:
    number: int
    text: str
    only_folders: bool


class IgnoreFile:
    """One file's lines. Each file stands alone, so a `!` line cannot undo another file's rule."""

    def __init__(self, path: str, content: bytes | None, fold_case: bool = False) -> None:
        """`content` is None if there is no such file."""
        self.path = path
        self.root, name = os.path.split(path)
        self.exists = content is not None
        self.content = content or b""
        self._fold_case = fold_case
        self._itself = spelling(name, fold_case), Entry(f"its own name, {name}", path)
        self._lines: list[_Line] = []
        try:
            self._globs = GlobSet(self._read(decode(self.content, path)[0]))
        except ValueError as error:
            line = self._lines[-1]
            problem = f"{shortened(shown(line.text), 200)} is not a gitignore pattern: {error}."
            raise ConfigError(f"{problem} Fix it, or remove it.", path, line.number, 1) from None
        self._for_files = self._globs.subset(n for n, line in enumerate(self._lines) if not line.only_folders)
        self._hiding = lru_cache(_REMEMBERED_PATHS)(self._hiding_line)
        self._entered = lru_cache(_REMEMBERED_FOLDERS)(self._enter)
        self.patterns: Patterns = tuple(line.text for line in self._lines)
        self._earlier: tuple[IgnoreFile, ...] = ()

    @classmethod
    def of(cls, path: str, patterns: Iterable[str], fold_case: bool = False) -> "IgnoreFile":
        # The comment keeps an odd first pattern from being taken for a sign of the encoding.
        return cls(path, "\n".join(["# kept", *patterns]).encode(errors="replace"), fold_case)

    def keep(self, earlier: Iterable[Patterns]) -> None:
        """Go on hiding what these versions of the file hid."""
        self._earlier = tuple(self.of(self.path, patterns, self._fold_case) for patterns in earlier)

    @property
    def versions(self) -> tuple[Patterns, ...]:
        """All that apply, with the present one last."""
        return tuple(file.patterns for file in (*self._earlier, self))

    def match(self, path: str, folder: bool) -> Entry | None:
        relative = spelling(path[len(self.root) :].strip("/"), self._fold_case)
        if relative == self._itself[0]:
            return self._itself[1]
        for file in (self, *self._earlier) if relative else ():
            if file._lines and (line := file._hiding(relative, folder)):
                return line
        return None

    @property
    def telltales(self) -> list[str]:
        texts = dict.fromkeys(text for version in self.versions for text in version)
        hiding = (f"/{text.strip('/')}/" for text in texts if not text.startswith("!"))
        return [f"/{os.path.basename(self.path)}/", *map(_longest_plain_text, hiding)]

    @cached_property
    def lapses(self) -> list[Lapse]:
        """The first lines that look as if they hide something, and may not."""
        found = (
            Lapse(f"{self.path}:{line.number}: {shortened(shown(line.text), 200)} {doubt}.")
            for line in self._lines
            if not line.text.startswith("!")
            and (doubt := ignore_line_doubt(line.text) or self._absolute(line.text))
            and not self._names_a_file(line.text)
        )
        return list(islice(found, _MAX_LAPSES))

    def _names_a_file(self, text: str) -> bool:
        path = os.path.normpath(f"{self.root}/{text}")
        return os.path.lexists(path) and self.match(path, os.path.isdir(path)) is not None

    def _absolute(self, text: str) -> str | None:
        whole = text.startswith(self.root + "/")
        return "is a full path, but patterns start at the file's own folder" if whole else None

    def _hiding_line(self, relative: str, folder: bool) -> Entry | None:
        above, _, name = relative.rpartition("/")
        state, line = self._entered(above)
        return line or self._deciding(self._globs.after(state, name), folder)

    def _enter(self, folder: str) -> tuple[int, Entry | None]:
        """Nothing below a hidden folder can be brought back, so the first line to hide one is final."""
        state = self._globs.start
        for name in folder.split("/") if folder else ():
            after = self._globs.after(state, name)
            if line := self._deciding(after, folder=True):
                return 0, line
            state = self._globs.inside(state, after)
        return state, None

    def _deciding(self, state: int, folder: bool) -> Entry | None:
        """The last line that matches this very name decides."""
        number = self._globs.last_match(state) if folder else self._globs.last_match(state, self._for_files)
        if number is None or (text := self._lines[number].text).startswith("!"):
            return None
        return Entry(text.strip(), self.path)

    def _read(self, text: str) -> Iterator[list[str]]:
        """The names of each pattern, whose line is by then the last of `_lines`."""
        lines = LINE_BREAK.split(text)
        if len(lines) > MAX_LINES + 1:
            raise ConfigError(f"It has more than the limit of {MAX_LINES:,} lines. Shorten it.", self.path)
        for number, line in enumerate(lines, 1):
            pattern = line.rstrip()
            if pattern.endswith("\\") and line.startswith(" ", len(pattern)):
                pattern += " "
            if not pattern.removeprefix("!").strip("/") or pattern.startswith("#"):
                continue
            self._lines.append(_Line(number, pattern, pattern.endswith("/")))
            pattern = spelling(pattern.removeprefix("!").rstrip("/"), self._fold_case)
            yield pattern.removeprefix("/").split("/") if "/" in pattern else ["**", pattern]


def _longest_plain_text(pattern: str) -> str:
    after_classes = pattern.rpartition("]")[2]
    return max((*_NOT_PLAIN.split(pattern), *_NOT_PLAIN.split(after_classes)), key=len)
