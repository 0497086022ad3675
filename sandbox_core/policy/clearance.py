"""The tables that let the guard's fast path skip `decide()` for thousands of files.

Two paths below one folder can be decided differently only if something singles one out: an entry
that names it, a glob, an ignore file or a protected name. These tables list all such things, and
may list too much. A folder is cleared if `decide()` allows a name in it that nothing singles out.
"""

from collections.abc import Iterator

from .decide import decide
from .model import Policy
from .patterns import PathRule, parents, spelling, within
from .protected import _TRIGGERS as TRIGGERS
from .protected import STAGING_SUFFIX
from .rule_set import RuleSet
from .scratch import TEMP_ROOTS, scratch_folders
from .types import Action, Request

# Each is tried on every path, so above this the index in `RuleSet` is quicker.
MAX_GLOBS = 500

# No entry names it, but `*` matches it.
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
        allowing = {*files.allow_read, *files.allow_write}
        globs = (rule for rule in _rules(policy) if rule.pieces and rule not in allowing)
        self.globs = frozenset({("/", STAGING_SUFFIX), *map(_needle, globs)})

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
        folded = fold(folder)
        unknown = (*_KERNEL, *(fold(ignore.root) for ignore in policy.files.ignores))
        if len(self.globs) > MAX_GLOBS or any(within(folded, place) for place in unknown):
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
    return "/".join(name.rstrip(".") for name in spelling(path, fold_case=True).split("/"))


def _rules(policy: Policy) -> Iterator[PathRule]:
    """From every list, so that a new one cannot be forgotten."""
    files = policy.files
    for holder in (files, files.host, *files.fences):
        for value in vars(holder).values():
            if isinstance(value, RuleSet):
                yield from value


def _needle(rule: PathRule) -> tuple[str, str]:
    """How each path that the glob matches starts, and a text that it holds."""
    compared = rule.respelled(fold_case=True)
    return fold(rule.anchor), max((piece.text for piece in compared.pieces), key=len)
