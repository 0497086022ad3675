"""The find tool's patterns, which follow fd's.

A pattern with no slash matches a name at any depth, and one with a slash starts at the folder that
is searched. `*` stays within a name, `**` spans folders, `{a,b}` is a choice, and a pattern with no
capital ignores case.
"""

import re
from collections.abc import Iterable, Iterator

from ..errors import FileError
from .wildcards import GlobSet

MAX_PATTERN_LENGTH = 4096
MAX_ALTERNATIVES = 256

_CHOICE = re.compile(r"(?<!\\)\{([^{}]*)\}")


def matching(files: Iterable[str], pattern: str, root: str = "") -> Iterator[str]:
    """Those of `files`, and of the folders above them, that match. A folder ends in a slash.

    `files` are relative to `root`, with which a pattern may start.
    """
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise FileError(f"A pattern may have at most {MAX_PATTERN_LENGTH} characters.")
    anchored = "/" in pattern.rstrip("/")
    if root:
        pattern = pattern.removeprefix(root.rstrip("/") + "/")
    try:
        globs = GlobSet(map(_names, _alternatives(pattern)))
    except ValueError as error:
        raise FileError(f"That is not a pattern: {error}.") from None
    ignores_case = pattern == pattern.lower()
    for path in _with_folders(files):
        names = (path.lower() if ignores_case else path).rstrip("/").split("/")
        if globs.matches(names if anchored else names[-1:]):
            yield path


def _with_folders(files: Iterable[str]) -> Iterator[str]:
    seen: set[str] = set()
    for file in files:
        new = []
        folder = file
        while (folder := folder.rpartition("/")[0]) and folder not in seen:
            seen.add(folder)
            new.append(folder + "/")
        yield from reversed(new)
        yield file


def _alternatives(pattern: str) -> list[str]:
    waiting, done = [pattern], []
    while waiting:
        text = waiting.pop()
        if choice := _CHOICE.search(text):
            waiting += [text[: choice.start()] + part + text[choice.end() :] for part in choice[1].split(",")]
        else:
            done.append(text)
        if len(waiting) + len(done) > MAX_ALTERNATIVES or text.count("{") > MAX_ALTERNATIVES:
            raise FileError(f"A pattern may have at most {MAX_ALTERNATIVES} alternatives. Split it up.")
    return done


def _names(pattern: str) -> list[str]:
    return [name for name in pattern.split("/") if name not in ("", ".")] or ["*"]
