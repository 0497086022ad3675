"""Path entries, and what they match.

An entry covers the path that it names and everything below it. `*` matches any run of characters,
`/` included, and `**/` any number of folders; `\\*` is a plain star, and nothing else is special.
Matching is a left-to-right search with no backtracking, so no entry can make it slow.
"""

import posixpath
import re
import unicodedata
from dataclasses import dataclass, replace

from ..errors import UsageError

MAX_ENTRY_LENGTH = 4096

_HOME = re.compile(r"(~|\$HOME|\$\{HOME\})(?=/|$)")
_WILDCARD = re.compile(r"(/(?:\*\*+/)+|(?<!\\)\*+)")
# Unicode's default ignorable code points, which ext4 and HFS+ skip when they compare names.
_IGNORABLE = re.compile(
    "[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f"
    "\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a"
    "\U000e0000-\U000e0fff]"
)
# FAT and Windows drop them.
_FINAL_DOTS = re.compile(r"(?<=[^/.])\.++(?=/|\Z)")


def within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies below it."""
    return path == folder or path.startswith(folder if folder == "/" else folder + "/")


def parents(path: str) -> list[str]:
    """The folders above `path`, nearest first."""
    found = []
    while len(path) > 1:
        path = path[: path.rfind("/")] or "/"
        found.append(path)
    return found


def composed(text: str) -> str:
    """One spelling for accents, which editors and file systems store in two."""
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def folded(text: str) -> str:
    """One spelling for all that some volume takes for the same name. Its length may differ."""
    if text.isascii():
        return text.lower()
    # FAT and NTFS compare in upper case, where a dotless i is an I.
    return composed(unicodedata.normalize("NFD", _IGNORABLE.sub("", text)).casefold().upper().casefold())


def without_final_dots(path: str) -> str:
    return _FINAL_DOTS.sub("", path) if "./" in path or path.endswith(".") else path


def same_depth(path: str, folder: str) -> str:
    """As many names of `path` as `folder` has: that folder, as the path spells it."""
    return "/".join(path.split("/")[: folder.count("/") + 1]) if folder != "/" else folder


@dataclass(frozen=True, slots=True)
class Piece:
    """Plain text that follows a wildcard. After `**/` it starts with the slash before it."""

    text: str
    after_folders: bool


@dataclass(frozen=True, slots=True)
class PathRule:
    """One entry, made absolute.

    `anchor` is the whole path of a plain entry, and the deepest plain folder of a glob.
    A glob matches `path + "/"` if that starts with `head` and then holds each piece in turn.
    """

    text: str
    source: str
    anchor: str
    head: str = ""
    pieces: tuple[Piece, ...] = ()
    # Written as a glob or a bare name. `secrets/**` is one, though it needs no pieces.
    wild: bool = False
    # What a built-in rule is for, in a few words.
    note: str = ""

    @classmethod
    def literal(cls, path: str, source: str, note: str = "") -> "PathRule":
        return cls(path, source, path, note=note)

    @classmethod
    def parse(
        cls, text: str, source: str, *, base: str, home: str, deny: bool = False, note: str = ""
    ) -> "PathRule":
        """Read an entry. Relative ones start at `base`; a bare name in a deny list floats below it."""
        if not text.strip() or "\0" in text or len(text) > MAX_ENTRY_LENGTH:
            raise UsageError(f"A path entry needs 1 to {MAX_ENTRY_LENGTH} characters, and no NUL.")
        rest = text
        if home_mark := _HOME.match(text):
            base, rest = home, text[home_mark.end() :]
        elif text.startswith("/"):
            base = "/"
        elif deny and "/" not in text.rstrip("/") and text.rstrip("/") not in (".", ".."):
            rest = "**/" + text
        if "*" not in rest:
            return cls(text, source, posixpath.normpath(posixpath.join(base, rest.strip("/"))), note=note)
        names = posixpath.normpath(rest.strip("/")).split("/")
        wild = any(_WILDCARD.search(name) for name in names)
        while names and names[-1] == "**":
            names.pop()
        plain = next((i for i, name in enumerate(names) if _WILDCARD.search(name)), len(names))
        anchor = posixpath.normpath(posixpath.join(base, *map(_unescaped, names[:plain])))
        if plain == len(names):
            return cls(text, source, anchor, wild=wild, note=note)
        head, pieces = _split_glob("/" + "/".join(names[plain:]) + "/")
        return cls(text, source, anchor, anchor.rstrip("/") + head, pieces, True, note)

    def moved_to(self, anchor: str) -> "PathRule":
        """The same entry under another spelling of its anchor, such as a symlink's target."""
        head = anchor.rstrip("/") + self.head[len(self.anchor.rstrip("/")) :] if self.pieces else ""
        return replace(self, anchor=anchor, head=head)

    def respelled(self, fold_case: bool) -> "PathRule":
        """This rule as `RuleSet` compares it."""
        if not fold_case and self.anchor.isascii() and self.text.isascii():
            return self
        pieces = tuple(Piece(spelling(p.text, fold_case), p.after_folders) for p in self.pieces)
        anchor, head = spelling(self.anchor, fold_case), spelling(self.head, fold_case)
        return replace(self, anchor=anchor, head=head, pieces=pieces)

    def covers(self, path: str) -> bool:
        return self.matched_length(path) is not None

    def matched_length(self, path: str) -> int | None:
        """The length of the shortest leading part of `path` that this entry matches."""
        if not self.pieces:
            return len(self.anchor) if within(path, self.anchor) else None
        subject = path + "/"
        if not subject.startswith(self.head):
            return None
        position = len(self.head)
        for piece in self.pieces:
            position = subject.find(piece.text, position - piece.after_folders)
            if position < 0:
                return None
            position += len(piece.text)
        return position - 1


def spelling(path: str, fold_case: bool) -> str:
    return folded(path) if fold_case else composed(path)


def escape_glob(path: str) -> str:
    """A path as an entry that matches nothing else."""
    return path.replace("*", "\\*")


def as_entry(path: str, *, project: str, home: str) -> str:
    """The entry that a person would write for exactly this path."""
    if within(path, project) and project not in ("/", home):
        text = "." + path[len(project) :]
    elif within(path, home) and home != "/":
        text = "~" + path[len(home) :]
    else:
        text = path
    return escape_glob(text)


def _unescaped(text: str) -> str:
    return text.replace("\\*", "*")


def _split_glob(glob: str) -> tuple[str, tuple[Piece, ...]]:
    texts = _WILDCARD.split(glob)
    plain, wildcards = [_unescaped(text) for text in texts[::2]], texts[1::2]
    spans_folders = [wildcard.startswith("/") for wildcard in wildcards]
    for index in range(len(wildcards)):
        if spans_folders[index]:
            # Both neighbours get the slash, and may share it when there is no folder between them.
            plain[index] += "/"
            plain[index + 1] = "/" + plain[index + 1]
    return plain[0], tuple(map(Piece, plain[1:], spans_folders))
