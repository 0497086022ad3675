"""The pieces of a parsed command line."""

import shlex
from dataclasses import dataclass

_SYSTEM_FOLDERS = ("/usr/bin/", "/bin/")


class NotUnderstood(Exception):
    """The line holds something whose effect cannot be read off it. The argument names that thing."""


@dataclass(frozen=True, slots=True)
class Word:
    """One argument, with its quotes removed."""

    text: str
    # False if the shell will expand it: a glob, braces or a tilde.
    exact: bool = True

    @property
    def may_become_option(self) -> bool:
        """`*` expands to `-o` once a file has that name, but `src/*` cannot."""
        return not self.exact and self.text[0] in "-*?[{"


@dataclass(frozen=True, slots=True)
class Stage:
    """One program with its arguments."""

    words: tuple[Word, ...]
    # Its stdin is the stage before it.
    piped: bool = False

    def __str__(self) -> str:
        return " ".join(shlex.quote(word.text) if word.exact else word.text for word in self.words)

    @property
    def program(self) -> str:
        """`/bin/ls` is `ls`, but `./ls` could be anything."""
        text = self.words[0].text
        return next((text.removeprefix(f) for f in _SYSTEM_FOLDERS if text.startswith(f)), text)

    @property
    def fixed(self) -> tuple[str, ...]:
        """The words before the first that the shell will expand."""
        count = next((index for index, word in enumerate(self.words) if not word.exact), len(self.words))
        return tuple(word.text for word in self.words[:count])

    def starts_with(self, prefix: tuple[str, ...]) -> bool:
        return bool(prefix) and self.fixed[: len(prefix)] == prefix
