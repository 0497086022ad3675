"""Matching paths against many globs at once, in one step for each character of the path.

Every place in every glob is one bit of an integer, and a character moves all the bits together (the
shift-and algorithm). Nothing is tried twice, whatever the globs are. `re`, `fnmatch` and pathspec
backtrack, and RE2 has no build for every machine.

The syntax is git's: `*`, `?` and `[a-z]` stay within a name, a name that is `**` stands for any number
of folders, and a backslash makes the next character plain.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

_REMEMBERED_CHARACTERS = 256
# Each as pairs of a first and a last character.
_NAMED_CLASSES = {
    "alnum": "09AZaz", "alpha": "AZaz", "blank": "  \t\t", "cntrl": "\0\x1f\x7f\x7f", "digit": "09",
    "graph": "!~", "lower": "az", "print": " ~", "punct": "!/:@[`{~", "space": "  \t\r", "upper": "AZ",
    "xdigit": "09AFaf",
}  # fmt: skip
_MEMBER = re.compile(rf"\[:({'|'.join(_NAMED_CLASSES)}):\]|\\?(.)(?:-(?!\])\\?(.))?", re.DOTALL)


@dataclass(frozen=True)
class _Class:
    ranges: tuple[tuple[str, str], ...]
    negated: bool

    def __contains__(self, character: str) -> bool:
        return any(first <= character <= last for first, last in self.ranges) != self.negated


_ANY = _Class((), negated=True)
# None stands for `*`.
_Atom = str | _Class | None


class GlobSet:
    """A state is the places that the path so far has reached. It starts as `start`."""

    def __init__(self, globs: Iterable[Sequence[str]]) -> None:
        """Each glob is its names. Raises ValueError for a malformed one as soon as it is taken."""
        self._literals: dict[str, list[int]] = defaultdict(list)
        self._classes: dict[_Class, list[int]] = defaultdict(list)
        self._ends: list[int] = []
        starts, stars, spans = [], [], []
        place = 0
        for names in globs:
            starts.append(place)
            for number, name in enumerate(names, 1):
                last = number == len(names)
                if len(name) > 1 and not name.strip("*"):
                    spans.append(place)
                    if not last:
                        continue
                for atom in (*_atoms(name), *(() if last else "/")):
                    if atom is None:
                        stars.append(place)
                        continue
                    place += 1
                    (self._literals[atom] if isinstance(atom, str) else self._classes[atom]).append(place)
            self._ends.append(place)
            place += 1
        self._size = place
        self._numbers = {end: number for number, end in enumerate(self._ends)}
        self.start, self._stars, self._spans = map(self._bits, (starts, stars, spans))
        self._slashes = self._bits(self._literals["/"])
        self._all = self._bits(self._ends)
        self._accepting = lru_cache(_REMEMBERED_CHARACTERS)(self._places_accepting)

    def after(self, state: int, name: str) -> int:
        for character in name:
            state = (state << 1) & self._accepting(character) | state & self._stars
        return state

    def inside(self, before: int, after: int) -> int:
        """The state within a folder, from those before and after its name."""
        return (after << 1) & self._slashes | before & self._spans

    def subset(self, numbers: Iterable[int]) -> int:
        return self._bits(self._ends[number] for number in numbers)

    def last_match(self, state: int, among: int = -1) -> int | None:
        """The number of the last glob that matches all of the path so far. `among` is a `subset`."""
        return self._numbers.get((state & self._all & among).bit_length() - 1)

    def matches(self, names: Sequence[str]) -> bool:
        state = self.start
        for name in names[:-1]:
            state = self.inside(state, self.after(state, name))
        return self.last_match(self.after(state, names[-1])) is not None

    def _places_accepting(self, character: str) -> int:
        in_classes = (
            place for each, places in self._classes.items() if character in each for place in places
        )
        return self._bits((*self._literals.get(character, ()), *in_classes))

    def _bits(self, places: Iterable[int]) -> int:
        bits = bytearray(self._size // 8 + 1)
        for place in places:
            bits[place // 8] |= 1 << place % 8
        return int.from_bytes(bits, "little")


def _atoms(name: str) -> Iterator[_Atom]:
    at, may_close = 0, True
    while at < len(name):
        character = name[at]
        at += 1
        if character == "\\":
            if at == len(name):
                raise ValueError("a backslash has nothing after it")
            yield name[at]
            at += 1
        elif character == "[" and may_close and (found := _class_at(name, at)):
            members, at = found
            yield members
        else:
            # After one bracket that never closes, looking again from each later one would be quadratic.
            may_close &= character != "["
            yield None if character == "*" else _ANY if character == "?" else character


def _class_at(name: str, at: int) -> tuple[_Class, int] | None:
    """The class whose members start here, and where it ends. None if it does not."""
    negated = name.startswith(("!", "^"), at)
    at += negated
    ranges: list[tuple[str, str]] = []
    while member := _MEMBER.match(name, at):
        if name[at] == "]" and ranges:
            if any(first > last for first, last in ranges):
                raise ValueError("a range runs backwards")
            return _Class(tuple(ranges), negated), at + 1
        pairs = _NAMED_CLASSES[member[1]] if member[1] else member[2] + (member[3] or member[2])
        ranges += zip(pairs[::2], pairs[1::2], strict=True)
        at = member.end()
    return None
