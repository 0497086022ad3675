"""A list of path rules, indexed so that a look-up costs about the same for ten or ten thousand."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from .patterns import PathRule, composed, folded, parents, same_depth, within, without_final_dots

_FEW_ANCHORS = 100
_FEW_GLOBS = 24

# A rule as it is compared, and as it was given.
_Pair = tuple[PathRule, PathRule]
# Four characters in a row.
_Gram = tuple[str, str, str, str]


class RuleSet:
    """For rules that restrict, other spellings of a name count too.

    With `fold_case` they always do. Otherwise `ignores_case` says whether they do for a path. It may
    look at the disk, and is asked only when the spelling makes the difference.
    """

    def __init__(
        self,
        rules: Iterable[PathRule] = (),
        *,
        fold_case: bool = False,
        ignores_case: Callable[[str], bool] | None = None,
    ) -> None:
        self.rules = tuple(rules)
        self.fold_case = fold_case
        self.ignores_case = ignores_case
        self._folds = fold_case or ignores_case is not None
        self._plain: dict[str, list[PathRule]] = {}
        globs: list[_Pair] = []
        for rule in self.rules:
            compared = rule.respelled(self._folds)
            if rule.pieces:
                globs.append((compared, rule))
            else:
                self._plain.setdefault(compared.anchor, []).append(rule)
        self._anchor_lengths = {len(anchor) for anchor in self._plain}
        # One `startswith` rules out a short list, which is what most requests need of the built-in ones.
        self._starts = tuple(self._plain) if len(self._plain) <= _FEW_ANCHORS else ("",)
        # What every glob starts with, usually the project's path, tells none of them apart.
        self._shared_head = posixpath.commonprefix([compared.head for compared, _ in globs])
        self._skipped = max(0, len(self._shared_head) - 3)
        self._always_tried, self._by_gram = _index_globs(globs, self._skipped)

    def __iter__(self) -> Iterator[PathRule]:
        return iter(self.rules)

    def __len__(self) -> int:
        return len(self.rules)

    def plus(self, *rules: PathRule) -> "RuleSet":
        return RuleSet((*self.rules, *rules), fold_case=self.fold_case, ignores_case=self.ignores_case)

    def matches(self, path: str) -> list[PathRule]:
        """Every rule that covers `path`: plain ones first, deepest first."""
        if not self.rules:
            return []
        if not self._folds:
            return self._matches(composed(path))
        found = self._matches(compared := folded(path))
        if (trimmed := without_final_dots(compared)) != compared:
            found += [rule for rule in self._matches(trimmed) if rule not in found]
        if not path.isascii():
            # Folding can join a letter to the accent after it, and so part a name from its own glob.
            found += [rule for rule in self._as_written.matches(path) if rule not in found]
        if not found or self.fold_case:
            return found
        exact = [rule for rule in found if rule.respelled(False).covers(composed(path))]
        return found if len(exact) == len(found) or self.folds_at(path) else exact

    def folds_at(self, path: str) -> bool:
        return self.fold_case or (self.ignores_case is not None and self.ignores_case(path))

    def spelled_under(self, path: str, folder: str) -> str | None:
        """If `path` lies in `folder` under a spelling that counts here: the path with the folder's own."""
        if within(path, folder):
            return path
        if not self._folds:
            return None
        start = same_depth(path, folder)
        same = without_final_dots(folded(start)) == without_final_dots(folded(folder))
        return folder + path[len(start) :] if same and self.folds_at(start) else None

    @cached_property
    def _as_written(self) -> "RuleSet":
        return RuleSet(self.rules)

    def _matches(self, path: str) -> list[PathRule]:
        found: list[PathRule] = []
        if path.startswith(self._starts):
            plain, lengths, end = self._plain, self._anchor_lengths, len(path)
            while end > 1:
                if end in lengths and (rules := plain.get(path[:end])):
                    found += rules
                end = path.rfind("/", 0, end)
            if "/" in plain:
                found += plain["/"]
        subject = path + "/"
        if not subject.startswith(self._shared_head):
            return found
        candidates = self._always_tried
        if self._by_gram and (grams := self._by_gram.keys() & _grams(subject[self._skipped :])):
            candidates = candidates + [pair for gram in sorted(grams) for pair in self._by_gram[gram]]
        for compared, rule in candidates:
            if compared.matched_length(path) is not None:
                found.append(rule)
        return found

    def match(self, path: str) -> PathRule | None:
        """The most specific rule that covers `path`."""
        found = self.matches(path)
        if len(found) < 2:
            return found[0] if found else None
        return max(found, key=lambda rule: len(rule.anchor))

    def below(self, folder: str) -> list[PathRule]:
        """The rules anchored at or below `folder`. Globs anchored above it may match there too."""
        found = self._by_folder.get(self._folder_key(folder), [])
        if not found or self.fold_case or not self._folds:
            return found
        exact = self._as_written.below(folder)
        return found if len(exact) == len(found) or self.folds_at(folder) else exact

    def _folder_key(self, folder: str) -> str:
        return without_final_dots(folded(folder)) if self._folds else composed(folder)

    @cached_property
    def _by_folder(self) -> dict[str, list[PathRule]]:
        index: dict[str, list[PathRule]] = {}
        for rule in self.rules:
            anchor = self._folder_key(rule.anchor)
            for folder in (anchor, *parents(anchor)):
                index.setdefault(folder, []).append(rule)
        return index


def _grams(text: str) -> Iterator[_Gram]:
    # Tuples from `zip` are twice as quick to make as slices.
    return zip(text, text[1:], text[2:], text[3:], strict=False)


def _index_globs(globs: list[_Pair], skipped: int) -> tuple[list[_Pair], dict[_Gram, list[_Pair]]]:
    """File each glob under its least used run of characters, which a matching path must contain."""
    if len(globs) <= _FEW_GLOBS:
        return globs, {}
    always_tried: list[_Pair] = []
    by_gram: dict[_Gram, list[_Pair]] = defaultdict(list)
    uses: dict[_Gram, int] = defaultdict(int)
    options = []
    for compared, _ in globs:
        texts = (compared.head[skipped:][-16:], *(piece.text for piece in compared.pieces))
        options.append([gram for text in texts for gram in _grams(text)])
        for gram in options[-1]:
            uses[gram] += 1
    for pair, grams in zip(globs, options, strict=True):
        # Later text is further from the project's own path, which every request shares.
        (by_gram[min(reversed(grams), key=uses.__getitem__)] if grams else always_tried).append(pair)
    return always_tried, dict(by_gram)
