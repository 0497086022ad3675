"""What `decide()` allows a command to read and write, as Seatbelt filters.

Each function mirrors a step of `policy/paths.py`. Property tests keep the two in agreement.
"""

from collections.abc import Iterable, Iterator, Sequence

from ...policy.dependencies import INSTALL_FOLDERS, spares_dependencies
from ...policy.file_rules import Fence
from ...policy.model import Policy
from ...policy.patterns import PathRule, parents, spelling, within
from ...policy.quiet import SEARCHED_UPWARDS, SEARCHED_UPWARDS_STEMS
from ...policy.rule_set import RuleSet
from ...policy.types import Level
from . import protected_names
from .filters import (
    AND_BELOW,
    FOLDER,
    NOTHING,
    Filter,
    Test,
    any_of,
    both,
    but,
    covered_by,
    either,
    escaped,
    exactly,
    one_of,
    under,
)

# `git_folder`'s own names, spelled without the counts that Seatbelt's expressions lack.
_GITS_OWN = (
    r"/\.git/(([A-Z_]+|objects|refs|reftable|logs|info|branches|modules|worktrees|lfs|rr-cache|sequencer"
    r"|description|rebase-(merge|apply)|packed-refs(\.new)?|shallow|commondir|config(\.worktree)?"
    r"|gc\.(pid|log)|index(\.stash\.[0-9]+)?|next-index-[0-9]+|sharedindex[._][A-Za-z0-9_]+)(\.lock)?(/.*)?"
    r"|hooks(/[^/]+\.sample)?)$"
)
_GIT_IN_GIT = Test("regex", r"^.*/\.git/(.*/)?\.git/")
_GIT_CONFIG = Test("regex", r"^.*/\.git/config(\.worktree)?$")


class PathSets:
    """`hidden` are the paths that ignore files match now, since their patterns are not translated."""

    def __init__(self, policy: Policy, hidden: Sequence[str] = (), scratch: Sequence[str] = ()) -> None:
        self._policy = policy
        self._files, self._host = policy.files, policy.files.host
        self._allows = (*self._files.allow_read, *self._files.allow_write)
        self._write_rules = (*self._files.allow_write, *self._host.runtime_write)
        self._scratch_folders = (policy.private_temp, *scratch)
        self.scratch = any_of(map(under, self._scratch_folders))
        self.sealed = _covered(self._host.sealed)
        denied, self._restated = self._read_denial()
        self.denied = but(either(denied, *map(under, hidden), self._fenced_reads()), self.scratch)

    def readable(self) -> Filter:
        provided = (*self._host.agent_read, *self._host.runtime_read, *self._host.runtime_write)
        granted = either(but(_any(self._allows), self._restated), _any(provided))
        secret = self._unless_named(self._host.secrets, self._allows, (*self._allows, *provided))
        return but(either(self.scratch, but(granted, self.denied, secret)), self.sealed)

    def writable(self) -> Filter:
        granted: Filter = NOTHING
        if self._policy.level is not Level.READ:
            allows = tuple(self._files.allow_write)
            granted = but(
                either(but(_any(allows), self._restated), _any(self._host.runtime_write)),
                any_of(
                    self._meant(rule, self._files.deny_write.fold_case) for rule in self._files.deny_write
                ),
                self.denied,
                self._fenced_writes(),
                self._unless_named(self._host.secrets, allows, self._write_rules),
                self._unless_named(self._host.protected, allows, self._write_rules),
                protected_names.protected(self._policy),
            )
        own = _any(_reaching(self._host.own, self._write_rules), self._host.own.fold_case)
        return but(either(self.scratch, granted), self.sealed, own)

    def immovable(self, pinned: Iterable[str]) -> Filter:
        """Folders that lead to something restricted.

        Seatbelt judges a rename by its two ends, as a removal and a creation, so neither is allowed.
        """
        files, host = self._files, self._host
        lists = (files.deny_write, files.deny_read, host.own, host.sealed, host.secrets, host.protected)
        anchors = [rule.anchor for rules in lists for rule in rules if not rule.pieces]
        # A glob's anchor is itself above what it matches, as a fence's root is.
        folders = {rule.anchor for rules in lists for rule in rules if rule.pieces}
        folders |= {*pinned, *(fence.root for fence in files.fences)}
        folders |= {parent for path in (*anchors, *folders) for parent in parents(path)}
        fold_case = host.own.fold_case
        writable = [path for path in sorted(folders) if _may_cover(self._write_rules, path)]
        named = either(
            *(exactly(path, fold_case) for path in writable), protected_names.holders(self._policy)
        )
        return either(but(named, self.scratch), *map(exactly, self._scratch_folders))

    def absent(self) -> Filter:
        """What tools only probe. Where it may not be read, it should seem not to be there."""
        above = one_of(folder.rstrip("/") + "/" for folder in parents(self._policy.project))
        names = f"({one_of(sorted(SEARCHED_UPWARDS))}|{one_of(SEARCHED_UPWARDS_STEMS)}[^/]*)"
        upwards = Test("regex", f"^{above}{names}$") if self._policy.project != "/" else NOTHING
        runtime = both(self.denied, either(_any(self._host.runtime_read), _GIT_CONFIG))
        return either(_covered(self._host.probes), but(upwards, under(self._policy.project)), runtime)

    def on_the_way(self) -> Filter:
        """The folders above what is allowed, which `realpath` looks at even if they are denied."""
        if self.denied == NOTHING:
            return NOTHING
        return any_of(exactly(parent) for rule in self._allows for parent in parents(rule.anchor))

    def _read_denial(self) -> tuple[Filter, Filter]:
        """What `denyRead` denies, and where it only restates the default."""
        fold_case = self._files.deny_read.fold_case
        denied, restated = [], []
        for rule in self._files.deny_read:
            covered = self._meant(rule, fold_case)
            outranking = _any(allow for allow in self._allows if len(allow.anchor) >= len(rule.anchor))
            restating = any_of(under(top, fold_case) for top in self._restating(rule))
            if restating != NOTHING:
                restated.append(but(both(covered, restating), outranking))
            alone = RuleSet([rule], fold_case=fold_case)
            named = (allow.anchor for allow in self._allows if not allow.wild and alone.match(allow.anchor))
            denied.append(but(covered, restating, any_of(map(exactly, named)) if rule.wild else outranking))
        return any_of(denied), any_of(restated)

    def _meant(self, rule: PathRule, fold_case: bool) -> Filter:
        """What a deny entry covers, without git's own files and the installed dependencies that it spares.

        Only the project's own are spared here, which errs towards denying.
        """
        covered = covered_by(rule, fold_case)
        if not rule.wild or not isinstance(covered, Test):
            return covered
        matching = covered.text.removesuffix(AND_BELOW)
        project = self._policy.project.rstrip("/")
        if ".git" not in rule.text and not rule.covers(f"{project}/.git"):
            covered = but(covered, but(Test("regex", f"^{escaped(project)}{_GITS_OWN}"), _GIT_IN_GIT))
        if not spares_dependencies(rule):
            return covered
        folder = f"(/.*)?/{one_of(INSTALL_FOLDERS)}/"
        installed = Test("regex", f"^{escaped(project)}{folder}")
        matched_above = Test("regex", matching + folder)
        return either(but(covered, installed), matched_above)

    def _restating(self, rule: PathRule) -> Iterator[str]:
        """The folders that the rule matches and that contain the project or the home folder."""
        fold_case = self._files.deny_read.fold_case
        for place in (self._policy.project, self._policy.home):
            place = spelling(place, fold_case)
            if (length := rule.respelled(fold_case).matched_length(place)) is not None:
                yield place[:length]

    def _unless_named(
        self, rules: RuleSet, allows: Sequence[PathRule], granted: Sequence[PathRule]
    ) -> Filter:
        """What asks until an entry names it: secrets, and protected places."""
        asking = []
        for rule in _reaching(rules, granted):
            root = spelling(rule.anchor, False)
            naming = _any(allow for allow in allows if within(spelling(allow.anchor, False), root))
            asking.append(but(covered_by(rule, rules.fold_case), naming))
        return any_of(asking)

    def _inside(self, fence: Fence) -> Filter:
        inner = (other.root for other in self._files.fences if other.root != fence.root)
        return but(under(fence.root), *(under(root) for root in inner if within(root, fence.root)))

    def _fenced_reads(self) -> Filter:
        outside = []
        for fence in self._files.fences:
            if fence.readable is not None:
                rules = (*fence.readable, *(fence.writable or ()))
                leading = (folder for rule in rules for folder in (rule.anchor, *parents(rule.anchor)))
                outside.append(
                    but(self._inside(fence), _any(rules), both(FOLDER, any_of(map(exactly, leading))))
                )
        return any_of(outside)

    def _fenced_writes(self) -> Filter:
        fences = self._files.fences
        return any_of(but(self._inside(f), _covered(f.writable)) for f in fences if f.writable is not None)


def _any(rules: Iterable[PathRule], fold_case: bool = False) -> Filter:
    return any_of(covered_by(rule, fold_case) for rule in rules)


def _covered(rules: RuleSet) -> Filter:
    return _any(rules, rules.fold_case)


def _may_cover(rules: Iterable[PathRule], path: str) -> bool:
    return any(within(spelling(path, True), spelling(rule.anchor, True)) for rule in rules)


def _reaching(rules: Iterable[PathRule], granted: Sequence[PathRule]) -> list[PathRule]:
    """The rules that overlap something granted. Leaving out the rest keeps the profile small."""
    return [
        rule
        for rule in rules
        if _may_cover(granted, rule.anchor) or any(_may_cover([rule], allow.anchor) for allow in granted)
    ]
