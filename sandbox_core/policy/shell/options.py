"""Two ways to judge a program's arguments: by all that is safe, or by all that is not."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from .words import Word

Arguments = Sequence[Word]


@dataclass(frozen=True, slots=True)
class Only:
    """Accepts the listed options alone. `switches` stand by themselves, and `valued` take a value."""

    switches: str = ""
    valued: str = ""
    # The most operands, or None for any number.
    most: int | None = None

    def __call__(self, arguments: Arguments) -> bool:
        return self.operands(arguments) is not None

    def operands(self, arguments: Arguments) -> list[str] | None:
        """None if anything is not accepted."""
        # A glob may become an option, or several operands.
        if any(word.may_become_option or not (word.exact or self.most is None) for word in arguments):
            return None
        found: list[str] = []
        words = iter(arguments)
        for word in words:
            if word.text == "--":
                found += (rest.text for rest in words)
            elif word.text == "-" or not word.text.startswith("-"):
                found.append(word.text)
            elif found and self.most is not None:
                return None  # GNU reads an option here, but BSD one more file
            else:
                values = self._values_after(word.text)
                if values is None or (values and not next(words, Word("", exact=False)).exact):
                    return None
        return found if self.most is None or len(found) <= self.most else None

    def _values_after(self, option: str) -> int | None:
        """How many of the next words belong to this option. None if it is not listed."""
        switches, valued = self.switches.split(), self.valued.split()
        if option.startswith("--"):
            name, equals, _ = option.partition("=")
            return 0 if name in switches else int(not equals) if name in valued else None
        if "-NUMBER" in switches and re.fullmatch(r"-[0-9]+", option):
            return 0
        for index, letter in enumerate(option[1:], start=2):
            if f"-{letter}" in valued:
                return int(index == len(option))
            if f"-{letter}" not in switches:
                return None
        return 0


@dataclass(frozen=True, slots=True)
class Without:
    """Accepts all but the listed options: in a cluster such as `-ao`, and abbreviated, too."""

    options: str

    def __call__(self, arguments: Arguments) -> bool:
        return not any(word.may_become_option or self._is_listed(word.text) for word in arguments)

    def _is_listed(self, text: str) -> bool:
        if text == "--" or not text.startswith("-"):
            return False
        if text.startswith("--"):
            return any(option.startswith(text.partition("=")[0]) for option in self.options.split())
        return any(f"-{letter}" in self.options.split() for letter in text[1:])
