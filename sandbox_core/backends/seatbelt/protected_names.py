"""`policy/protected.py` as Seatbelt filters. Where an expression cannot be exact, it protects more."""

import re
from collections.abc import Iterator

from ...policy.model import Policy
from ...policy.patterns import parents, within
from ...policy.protected import (
    DEPENDENCY_FOLDERS,
    PACKAGE_CACHES,
    PROTECTED_CHILDREN,
    PROTECTED_IN_GIT,
    PROTECTED_NAMES,
)
from .filters import (
    AND_BELOW,
    FOLDER,
    NOTHING,
    Filter,
    Test,
    any_of,
    but,
    covered_by,
    either,
    escaped,
    exactly,
    one_of,
    under,
)


def _name(*names: str) -> str:
    return "/" + one_of(names, fold_case=True)


_GIT = _name(".git")
# The git folder of a submodule or a linked worktree.
_NESTED_GIT = _GIT + _name("modules", "worktrees") + "/.+"
_SETTINGS = _name(*(name for name in PROTECTED_IN_GIT if name != "hooks"))
_HOOKS = _name("hooks")
_REFS = _name("refs") + _name("heads", "tags", "remotes")
_DEPENDENCY = _name(*sorted(DEPENDENCY_FOLDERS))


def _matching(expression: str) -> Filter:
    return Test("regex", "^.*" + expression)


def _roots() -> Iterator[tuple[str, str, Filter]]:
    """For each kind of protected path: its root, what may follow that, and the exceptions."""
    yield _name(*PROTECTED_NAMES), AND_BELOW, NOTHING
    for folder, (children, _) in PROTECTED_CHILDREN.items():
        yield _name(folder) + _name(*children), AND_BELOW, NOTHING
    yield _GIT, "$", FOLDER
    # A branch may be called `config`, but a submodule's `config` may not hide behind a later `refs`.
    branch = but(
        _matching(_NESTED_GIT + _REFS + "/"),
        _matching(_NESTED_GIT + _REFS + ".*" + _GIT + "/"),
        _matching(_NESTED_GIT + _name(*PROTECTED_IN_GIT) + "(/.*)?" + _REFS + "/"),
    )
    for git, exempt in ((_GIT, NOTHING), (_NESTED_GIT, branch)):
        yield git + _SETTINGS, AND_BELOW, exempt
        sample = _matching(escaped(".sample", fold_case=True) + "$")
        outermost = but(FOLDER, _matching(git + _HOOKS + "/"))
        yield git + _HOOKS, AND_BELOW, either(exempt, sample, outermost)


def protected(policy: Policy) -> Filter:
    asking = []
    for root, rest, exempt in _roots():
        lifted = (
            # An entry lifts a protection at or above it, and no deeper one.
            but(covered_by(allow), Test("regex", f"^{escaped(allow.anchor)}(/.*)?{root}{rest}"))
            for allow in policy.files.allow_write
            if re.search(root + rest, allow.anchor, re.DOTALL)
        )
        asking.append(but(_outside_dependencies(policy, root, rest), exempt, any_of(lifted)))
    return but(any_of(asking), _package_caches(policy))


def holders(policy: Policy) -> Filter:
    """Folders such as `.git` and `.vscode`, which could be prepared under another name and moved in."""
    tops = _name(".git", *PROTECTED_CHILDREN)
    inner = f"{_GIT}({_HOOKS}|{_name('modules', 'worktrees')}(/[^/]+)?)"
    found = either(_outside_dependencies(policy, tops, "$"), _outside_dependencies(policy, inner, "$"))
    opened: list[Filter] = []
    for allow in policy.files.allow_write:
        # What an entry names has to be made, and the folders that lead to it.
        opened += (exactly(path) for path in (allow.anchor, *parents(allow.anchor)) if "/." in path)
        # Whoever may write git's config can point it at any hooks, so `git init` may make the rest.
        if allow.anchor.endswith("/.git/config"):
            opened.append(exactly(allow.anchor.removesuffix("config") + "hooks"))
    return but(found, any_of(opened), _package_caches(policy))


def _outside_dependencies(policy: Policy, root: str, rest: str) -> Filter:
    """Paths that match, unless a dependency folder comes first. Those above the project do not count."""
    project = policy.project.rstrip("/")
    in_dependency = _matching(_DEPENDENCY + "/")
    if re.search(_DEPENDENCY + AND_BELOW, project, re.DOTALL):
        below_project = Test("regex", f"^{escaped(project)}(/.*)?{_DEPENDENCY}/")
        in_dependency = either(but(in_dependency, under(project)), below_project)
    # With a dependency folder on each side, or within the root itself, it stays protected.
    before_one = _matching(f"{_name('.git', *PROTECTED_NAMES, *PROTECTED_CHILDREN)}(/.*)?{_DEPENDENCY}/")
    return but(_matching(root + rest), but(in_dependency, before_one))


def _package_caches(policy: Policy) -> Filter:
    caches = [f"{policy.home}/{cache}" for cache in PACKAGE_CACHES]
    anchors = [rule.anchor for rule in (*policy.files.allow_write, *policy.files.host.runtime_write)]
    reachable = (c for c in caches if any(within(c, anchor) or within(anchor, c) for anchor in anchors))
    return but(any_of(map(under, reachable)), under(policy.project))
