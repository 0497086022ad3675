"""Sets of paths, in the terms of Seatbelt's profile language.

Paths and regular expressions travel as parameters, never in the profile's text, so no file name
can change what the profile says. The expressions keep to plain POSIX: Seatbelt rejects `(?i)`, and
is reported to match nothing, silently, for `(?:`.
"""

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from ...policy.patterns import PathRule, composed

_SPECIAL = frozenset(r"\.^$*+?()[]{}|")
# After a name: it, or anything below it.
AND_BELOW = "(/.*)?$"
# Seatbelt compiles a list of alternatives to one pattern, of at most 65,535 bytes. A character of an
# expression can take several of those.
_MAX_LIST_BYTES = 16 * 1024


@dataclass(frozen=True)
class Test:
    """`subpath`, `literal` or `regex`, with its text."""

    kind: str
    text: str


@dataclass(frozen=True)
class Fixed:
    """A filter that holds no path, written out."""

    text: str


@dataclass(frozen=True)
class Group:
    """`require-any`, `require-all` or `require-not`."""

    kind: str
    parts: tuple["Filter", ...]


Filter = Test | Fixed | Group

NOTHING = Group("require-any", ())
EVERYTHING = Group("require-all", ())
FOLDER = Fixed("(vnode-type DIRECTORY)")


def _joined(neutral: Group, absorbing: Group, parts: Iterable[Filter]) -> Filter:
    flat: dict[Filter, None] = {}
    for part in parts:
        same_kind = isinstance(part, Group) and part.kind == neutral.kind
        flat |= dict.fromkeys(part.parts if isinstance(part, Group) and same_kind else (part,))
    if absorbing in flat:
        return absorbing
    return next(iter(flat)) if len(flat) == 1 else Group(neutral.kind, tuple(flat))


def any_of(parts: Iterable[Filter]) -> Filter:
    return _joined(NOTHING, EVERYTHING, parts)


def either(*parts: Filter) -> Filter:
    return any_of(parts)


def both(*parts: Filter) -> Filter:
    return _joined(EVERYTHING, NOTHING, parts)


def but(wanted: Filter, *unwanted: Filter) -> Filter:
    return both(wanted, *map(_opposite, unwanted))


def _opposite(part: Filter) -> Filter:
    if part in (NOTHING, EVERYTHING):
        return EVERYTHING if part == NOTHING else NOTHING
    return Group("require-not", (part,))


@lru_cache(maxsize=4096)  # Each command's profile spells the same names again.
def escaped(text: str, fold_case: bool = False) -> str:
    """An expression for exactly this text, however its accents are stored."""
    return "".join(_character(character, fold_case) for character in composed(text))


def _character(character: str, fold_case: bool) -> str:
    cases = {character, character.lower(), character.upper()} if fold_case else {character}
    cases = {case for case in cases if case.lower() == character.lower()}
    if character.isascii():
        if len(cases) > 1:
            return f"[{character.upper()}{character.lower()}]"
        return "\\" + character if character in _SPECIAL else character
    # Seatbelt compares bytes, so a longer character cannot stand in brackets.
    spellings = sorted(cases | {unicodedata.normalize("NFD", case) for case in cases})
    spellings = ["".join("\\" + c if c in _SPECIAL else c for c in spelling) for spelling in spellings]
    return f"({'|'.join(spellings)})" if len(spellings) > 1 else spellings[0]


def one_of(names: Iterable[str], fold_case: bool = False) -> str:
    return "(" + "|".join(escaped(name, fold_case) for name in names) + ")"


def exactly(path: str, fold_case: bool = False) -> Filter:
    if path.isascii() and not fold_case:
        return Test("literal", path)
    return Test("regex", f"^{escaped(path, fold_case)}$")


def under(path: str, fold_case: bool = False) -> Filter:
    """`path`, and all that is below it."""
    if path == "/":
        return Test("regex", "^/")
    if path.isascii() and not fold_case:
        # `subpath` alone is reported to miss the creation of the path itself.
        return either(Test("literal", path), Test("subpath", path))
    return Test("regex", f"^{escaped(path, fold_case)}{AND_BELOW}")


def covered_by(rule: PathRule, fold_case: bool = False) -> Filter:
    if not rule.pieces:
        return under(rule.anchor, fold_case)
    expression = escaped(rule.head, fold_case)
    for piece in rule.pieces:
        # After `**/`, the piece's own slash is the last one of the folders, or the one before them.
        wildcard, text = ("(.*/)?", piece.text[1:]) if piece.after_folders else (".*", piece.text)
        expression += wildcard + escaped(text, fold_case)
    # The rule is matched against the path and a slash, with which its last piece ends.
    return Test("regex", f"^{expression.removesuffix('/')}{AND_BELOW}")


class Parameters:
    """Writes filters out, and collects the values that they refer to."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}

    @property
    def values(self) -> dict[str, str]:
        return {name: text for text, name in self._names.items()}

    def written(self, part: Filter) -> str:
        if isinstance(part, Fixed):
            return part.text
        if isinstance(part, Test):
            name = self._names.setdefault(part.text, f"P{len(self._names)}")
            return f'({part.kind} (param "{name}"))'
        if part.kind == "require-any" and len(lists := list(_short_lists(part.parts))) > 1:
            # "Not none of them", since a list of lists could be joined again.
            part = Group("require-not", (but(EVERYTHING, *lists),))
        return f"({part.kind} {' '.join(map(self.written, part.parts))})"


def _short_lists(parts: Iterable[Filter]) -> Iterator[Filter]:
    taken: list[Filter] = []
    size = 0
    for part in parts:
        length = len(part.text.encode(errors="replace")) if isinstance(part, Test) else 0
        if taken and size + length > _MAX_LIST_BYTES:
            yield any_of(taken)
            taken, size = [], 0
        taken.append(part)
        size += length
    yield any_of(taken)
