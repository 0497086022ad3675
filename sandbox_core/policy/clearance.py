"""The tables that let the guard's fast path skip `decide()` for thousands of files.

Two paths below one folder can be decided differently only if something singles one out: an entry
that names it, a glob, an ignore file or a protected name. These tables list all such things, and
may list too much. A folder is cleared if `decide()` allows a name in it that nothing singles out.
"""

import unicodedata
from collections.abc import Iterator

from .decide import decide
from .model import Policy
from .patterns import PathRule, folded, parents, within
from .protected import STAGING_SUFFIX, TRIGGERS
from .rule_set import RuleSet
from .scratch import TEMP_ROOTS, scratch_folders
from .types import Action, Request

# Each is tried on every path, so above this the index in `RuleSet` is quicker.
MAX_GLOBS = 500

# Stands for every ordinary name. `*` matches it.
_ANY_NAME = "\x01"
_KERNEL = ("/dev", "/proc", "/sys")
# Below a protected name, only these folders of git's hold nothing that has a meaning of its own.
_GIT_DATA = ("objects", "refs", "logs")
# git's records of its worktrees are kept from being pruned by mistake, also in a bare repository.
_NAMES = frozenset({*TRIGGERS, "worktrees"})


class Clearance:
    """All that it holds is case-folded, whatever the volume. It keeps no policy alive."""

    def __init__(self, policy: Policy) -> None:
        files = policy.files
        self.names = _NAMES
        places = (
            *_KERNEL,
            *TEMP_ROOTS,
            *scratch_folders(policy.private_temp),
            *files.host.project_configs,
            *(fence.root for fence in files.fences),
            *(ignore.root for ignore in files.ignores),
            *(rule.anchor for rule in _rules(policy)),
            policy.project,
        )
        self.anchors = frozenset(map(fold, places))
        # A symlink or a folder that takes one of these names would stand for an anchor.
        self.passages = frozenset(parent for anchor in self.anchors for parent in parents(anchor))
        self.globs = frozenset({("/", STAGING_SUFFIX), *_needles(policy)})
        # A command can ask for a file of that very name, and the grant says nothing of its neighbours.
        is_named = any(_ANY_NAME in rule.anchor or _ANY_NAME in rule.text for rule in _rules(policy))
        self._usable = len(self.globs) <= MAX_GLOBS and not is_named

    def folders_above(self, path: str) -> Iterator[str]:
        """Those whose clearing would cover the path's neighbours, widest first."""
        found = []
        for folder in parents(path)[:-1]:
            found.append(folder)
            name = folder.rpartition("/")[2]
            if not name.isascii() or name.lower() in self.names or fold(folder) in self.anchors:
                break
        return reversed(found)

    def clears(self, policy: Policy, folder: str) -> bool:
        """Whether every path below it that these tables do not single out may be read and written."""
        if not self._usable or any(within(fold(folder), place) for place in _KERNEL):
            return False
        probe = f"{folder}/{_ANY_NAME}"
        requests = (
            Request(Action.READ, probe),
            Request(Action.WRITE, probe),
            Request(Action.WRITE, probe, folder=True, subtree=True),
        )
        return not self._gives_meaning(folder, policy.project) and all(
            decide(policy, each).allowed for each in requests
        )

    def _gives_meaning(self, folder: str, project: str) -> bool:
        """Whether a name above could make one below special, as `.vscode` does `tasks.json`."""
        names = fold(folder).split("/")
        # The user works in the project wherever it is, as in ~/.claude/worktrees/NAME.
        depth = project.count("/") if within(folder, project) else 0
        for index, name in enumerate(names):
            if name == ".git":
                if names[index + 1 : index + 2] not in ([data] for data in _GIT_DATA):
                    return True
            elif name in self.names and index >= depth - (name != "worktrees"):
                return True
        return False


def fold(path: str) -> str:
    """Accents stay apart from their letters, so that a part of a path folds as it does within the whole."""
    return "/".join(name.rstrip(".") for name in unicodedata.normalize("NFD", folded(path)).split("/"))


def _rules(policy: Policy, *, allowing: bool = True) -> Iterator[PathRule]:
    """From every list, so that a new one cannot be forgotten."""
    files = policy.files
    for holder in (files, files.host, *files.fences):
        for name, value in vars(holder).items():
            if isinstance(value, RuleSet) and (allowing or name not in ("allow_read", "allow_write")):
                yield from value


def _needles(policy: Policy) -> Iterator[tuple[str, str]]:
    """For each glob that may restrict: how a path that it matches starts, and a text that follows.

    The two may share a slash.
    """
    for rule in _rules(policy, allowing=False):
        if rule.pieces:
            yield fold(rule.head), max((fold(piece.text) for piece in rule.pieces), key=len)
    for ignore in policy.files.ignores:
        for text in ignore.telltales:
            yield fold(ignore.root.rstrip("/") + "/"), fold(text)
