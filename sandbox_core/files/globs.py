"""The find tool's patterns, which follow fd's.

A pattern with no slash matches a name at any depth, and one with a slash starts at the folder that
is searched. `*` stays within a name, `**` spans folders, `{a,b}` is a choice, and a pattern with no
capital ignores case.
"""

import fnmatch
import re
from collections.abc import Iterable, Iterator

from ..errors import FileError

MAX_PATTERN_LENGTH = 4096
MAX_ALTERNATIVES = 256

_CHOICE = re.compile(r"(?<!\\)\{([^{}]*)\}")
_ESCAPE = re.compile(r"\\(.)")

# None stands for `**`.
_Segment = re.Pattern[str] | None


def matching(files: Iterable[str], pattern: str, root: str = "") -> Iterator[str]:
    """Those of `files`, and of the folders above them, that match. A folder ends in a slash.

    `files` are relative to `root`, with which a pattern may start.
    """
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise FileError(f"A pattern may have at most {MAX_PATTERN_LENGTH} characters.")
    anchored = "/" in pattern.rstrip("/")
    if root:
        pattern = pattern.removeprefix(root.rstrip("/") + "/")
    flags = re.IGNORECASE if pattern == pattern.lower() else re.NOFLAG
    globs = [_segments(choice, flags) for choice in _alternatives(pattern)]
    for path in _with_folders(files):
        names = path.rstrip("/").split("/")
        if any(_matches(glob, names if anchored else names[-1:]) for glob in globs):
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
        if len(waiting) + len(done) > MAX_ALTERNATIVES:
            raise FileError(f"A pattern may have at most {MAX_ALTERNATIVES} alternatives. Split it up.")
    return done


def _segments(pattern: str, flags: re.RegexFlag) -> list[_Segment]:
    names = [name for name in pattern.split("/") if name not in ("", ".")] or ["*"]
    if names[-1] == "**":
        names.append("*")
    # fnmatch's expressions do not backtrack, so no pattern can stall the session.
    return [
        None if name == "**" else re.compile(fnmatch.translate(_bracketed(name)), flags) for name in names
    ]


def _bracketed(name: str) -> str:
    """fnmatch has no backslash, and spells a literal star `[*]`."""
    return _ESCAPE.sub(lambda escape: f"[{escape[1]}]" if escape[1] in "*?[" else escape[1], name)


def _matches(glob: list[_Segment], names: list[str]) -> bool:
    reached = {0}
    for segment in glob:
        if segment is None:
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(names) and segment.match(names[at])}
        if not reached:
            return False
    return len(names) in reached
