"""Which folders must be searched before they can be bound natively, and for what. This is pure."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from ...policy.file_rules import IgnoreRules
from ...policy.model import Policy
from ...policy.patterns import PathRule, within
from ...policy.protected import protection_by_name
from ...policy.rule_set import RuleSet
from .plan import ANY_NAME, MountAccess, Plan


@dataclass(frozen=True)
class FolderSearch:
    """It knows nothing of allow lists, so a grant does not make it run again."""

    root: str
    globs: tuple[PathRule, ...]
    ignores: tuple[IgnoreRules, ...] = ()
    # Without the guard: it looks for what must be read-only, protected names included.
    for_writes: bool = False
    project_depth: int = 0
    ignores_case: Callable[[str], bool] | None = None

    @cached_property
    def _rules(self) -> RuleSet:
        return RuleSet(self.globs, ignores_case=self.ignores_case)

    @property
    def subject(self) -> str:
        names = [rule.text for rule in self.globs[:3]] + ["the ignore files"] * bool(self.ignores)
        return ", ".join(names + ["protected names"] * self.for_writes)

    def matches(self, path: str, folder: bool) -> bool:
        if self._rules.matches(path):
            return True
        if self.for_writes:
            content = f"{path}/{ANY_NAME}" if folder else path
            return protection_by_name(content, project_depth=self.project_depth) is not None
        return any(within(path, ignore.root) and ignore.match(path, folder) for ignore in self.ignores)


def searches_for(policy: Policy, plan: Plan, matched: Iterable[str]) -> Iterator[FolderSearch]:
    """`matched` is the folders that earlier searches stopped at. Some of those are allowed after all."""
    folders = [mount for mount in plan.mounts if mount.folder and mount.native]
    stops = [(path, plan.access_at(path)) for path in matched]
    readable = [mount.path for mount in folders if mount.over in (None, MountAccess.MIRROR)]
    readable += [path for path, access in stops if access is not MountAccess.MIRROR]
    for folder in readable:
        if folder != policy.private_temp:
            yield from _for_reads(policy, folder)
    if plan.features.guarded:
        return
    writable = [m.path for m in folders if m.access is MountAccess.WRITE and m.over is not MountAccess.WRITE]
    writable += [path for path, access in stops if access is MountAccess.WRITE]
    if plan.access_at(policy.project) is MountAccess.WRITE:
        writable.append(policy.project)
    ignores_case = policy.files.deny_write.ignores_case
    for folder in writable:
        globs = tuple(_reaching(policy.files.deny_write, folder))
        if is_vast(policy, folder):
            for root in _roots(folder, globs, ()):
                yield FolderSearch(root, globs, for_writes=True, ignores_case=ignores_case)
        elif folder != policy.private_temp:
            depth = policy.project.count("/") + 1 if within(folder, policy.project) else 0
            yield FolderSearch(folder, globs, for_writes=True, project_depth=depth, ignores_case=ignores_case)


def is_vast(policy: Policy, folder: str) -> bool:
    """A home folder, or one such as /usr: too much to walk just for protected names."""
    return folder != policy.project and (within(policy.home, folder) or folder.count("/") == 1)


def _roots(folder: str, globs: Iterable[PathRule], ignores: Iterable[IgnoreRules]) -> list[str]:
    starts = [rule.anchor for rule in globs] + [ignore.root for ignore in ignores]
    roots: list[str] = []
    for start in sorted({max(start, folder, key=len) for start in starts}):
        if not any(within(start, root) for root in roots):
            roots.append(start)
    return roots


def _for_reads(policy: Policy, folder: str) -> Iterator[FolderSearch]:
    files = policy.files
    globs = _reaching(files.deny_read, folder) + _reaching(files.host.secrets, folder)
    ignores = [ignore for ignore in files.ignores if _overlap(ignore.root, folder)]
    for root in _roots(folder, globs, ignores):
        yield FolderSearch(
            root,
            tuple(rule for rule in globs if _overlap(rule.anchor, root)),
            tuple(ignore for ignore in ignores if _overlap(ignore.root, root)),
            ignores_case=files.deny_read.ignores_case,
        )


def _reaching(rules: RuleSet, folder: str) -> list[PathRule]:
    """A glob that covers the folder itself has been weighed already, and lost."""
    return [
        rule for rule in rules if rule.pieces and _overlap(rule.anchor, folder) and not rule.covers(folder)
    ]


def _overlap(one: str, other: str) -> bool:
    return within(one, other) or within(other, one)
