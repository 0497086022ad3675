"""Paths that something outside the sandbox will later run, known by their names at any depth.

Names are compared as the most lenient volume would. Those with a fixed place, such as
shell start-up files, come from the survey of the host instead.
"""

from dataclasses import dataclass

from .model import Policy
from .patterns import folded, same_depth, within, without_final_dots
from .protected_names import PROTECTED_CHILDREN as PROTECTED_CHILDREN
from .protected_names import PROTECTED_NAMES as PROTECTED_NAMES

GIT_CONFIG = "git runs the programs that its config names, outside the sandbox"
GIT_HOOK = "git runs its hooks outside the sandbox"
GIT_POINTER = "it tells git where to find config and hooks, which run outside the sandbox"

# Inside `.git`, each of its `worktrees/NAME`, and each submodule's folder under `modules`.
PROTECTED_IN_GIT = {
    "config": GIT_CONFIG,
    "config.worktree": GIT_CONFIG,
    "commondir": GIT_POINTER,
    "hooks": GIT_HOOK,
}
# The guard writes a judged file under this name first.
STAGING_SUFFIX = ".sandgate-new"
# Packages ship such files by accident, and nobody opens an editor or an agent in there.
DEPENDENCY_FOLDERS = frozenset({"node_modules", "site-packages"})
# Below the home folder. Package managers clone into these, and uv marks its cache with a `.git` file.
PACKAGE_CACHES = (".cache", ".npm", ".cargo/registry", ".cargo/git", "go/pkg", "Library/Caches")

# The short name that FAT and NTFS give `.git`.
_GIT = (".git", "git~1")
# A path with none of these names in it is not protected by name.
TRIGGERS = frozenset({*_GIT, *PROTECTED_NAMES, *PROTECTED_CHILDREN})


@dataclass(frozen=True, slots=True)
class Protection:
    """An allow entry at or below `root` lifts it. `why` finishes the sentence "It is protected: …"."""

    root: str
    why: str


def protection(
    policy: Policy, path: str, *, folder: bool = False, subtree: bool = False
) -> Protection | None:
    """The innermost protection on writing `path`. The flags are those of `Request`."""
    fixed = policy.files.host.protected
    rule = fixed.match(path) or (next(iter(fixed.below(path)), None) if subtree else None)
    by_place = Protection(same_depth(path, rule.anchor), rule.note) if rule else None
    by_name = _by_name(policy, path, folder, subtree)
    if by_place and by_name:
        return max(by_place, by_name, key=lambda found: len(found.root))
    return by_place or by_name


def protection_by_name(
    path: str, *, folder: bool = False, subtree: bool = False, project_depth: int = 0
) -> Protection | None:
    """Dependency folders among the first `project_depth` names do not count: the user works there."""
    names = without_final_dots(folded(path)).removesuffix(STAGING_SUFFIX).split("/")
    if TRIGGERS.isdisjoint(names):
        return None
    found = None
    for index, name in enumerate(names):
        if name in DEPENDENCY_FOLDERS and index >= project_depth:
            break
        if name in TRIGGERS and (hit := _after_trigger(name, names[index + 1 :], folder, subtree)):
            depth, why = hit
            found = Protection("/".join(path.split("/")[: index + 1 + depth]), why)
    return found


def _by_name(policy: Policy, path: str, folder: bool, subtree: bool) -> Protection | None:
    in_project = within(path, policy.project)
    depth = policy.project.count("/") + 1 if in_project else 0
    found = protection_by_name(path, folder=folder, subtree=subtree, project_depth=depth)
    if not found or in_project:
        return found
    usual = any(within(path, f"{policy.home}/{cache}") for cache in PACKAGE_CACHES)
    return None if usual or policy.files.host.caches.match(path) else found


def _after_trigger(name: str, rest: list[str], folder: bool, subtree: bool) -> tuple[int, str] | None:
    """How many of the following names belong to the protected root, and why it is protected."""
    if name in PROTECTED_NAMES:
        return 0, PROTECTED_NAMES[name]
    if name in _GIT:
        return _in_git(rest, folder, subtree)
    children, why = PROTECTED_CHILDREN[name]
    if rest:
        return (1, why) if rest[0] in children else None
    return (0, why) if subtree else None


def _in_git(rest: list[str], folder: bool, subtree: bool) -> tuple[int, str] | None:
    if not rest:
        return (0, GIT_POINTER) if subtree or not folder else None
    nested = rest[0] in ("modules", "worktrees")
    for index in range(2, len(rest)) if nested else (0,):
        if rest[index - 1 : index + 1] in (["refs", "heads"], ["refs", "tags"], ["refs", "remotes"]):
            return None  # a branch may be called `config`
        if rest[index] in PROTECTED_IN_GIT:
            if rest[index] == "hooks" and not subtree and _is_hook_scaffolding(rest[index + 1 :], folder):
                return None
            return index + 1, PROTECTED_IN_GIT[rest[index]]
    return (len(rest), GIT_POINTER) if nested and subtree else None


def _is_hook_scaffolding(below_hooks: list[str], folder: bool) -> bool:
    """`git init` makes the folder and fills it with samples, which git never runs."""
    return below_hooks[-1].endswith(".sample") if below_hooks else folder
