"""What the policy knows of a git folder: which names are git's own, and which hold config or hooks."""

import re
from collections.abc import Sequence

from .file_rules import IgnoreRules
from .model import Policy
from .patterns import PathRule
from .protected import GIT_CONFIG, GIT_HOOK, GIT_POINTER, protection
from .protected_names import AGENT, HOOK_MANAGER
from .types import Entry

# What git keeps at the top of its folder. Anything else there is someone's file like any other.
_OWN_NAME = re.compile(
    r"([A-Z_]+|objects|refs|reftable|logs|info|branches|modules|worktrees|lfs|rr-cache|sequencer|description"
    r"|rebase-(merge|apply)|packed-refs(\.new)?|shallow|commondir|config(\.worktree)?|gc\.(pid|log)"
    r"|index(\.stash\.\d+)?|next-index-\d+|sharedindex[._]\w+|t[A-Za-z0-9]{6})(\.lock)?(/.*)?"
    r"|hooks(/[^/]+\.sample)?",
    re.DOTALL,
)

_SYMLINK_PROBE = re.compile(r"t[A-Za-z0-9]{6}")
_OPTIONS_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")


def is_config(policy: Policy, path: str) -> bool:
    """Whether a repository reads its settings from this file."""
    if not path.endswith(("/config", "/config.worktree")):
        return False
    found = protection(policy, path)
    return found is not None and found.why == GIT_CONFIG


def is_gits_own(policy: Policy, path: str) -> bool:
    """Whether it is a git folder's config or pointer, which no checkout writes."""
    found = protection(policy, path)
    return is_config(policy, path) or (found is not None and found.why == GIT_POINTER)


def is_symlink_probe(policy: Policy, path: str, target: str) -> bool:
    """`git init` tries whether symlinks work. This one leads to a name as well protected as its own."""
    folder, _, name = path.rpartition("/")
    return (
        target == "testing" and bool(_SYMLINK_PROBE.fullmatch(name)) and is_config(policy, f"{folder}/config")
    )


def only_reads(arguments: Sequence[str]) -> bool:
    """Whether this git command line does as well without the lock on the index."""
    words = iter(arguments[1:])
    for word in words:
        if word in _OPTIONS_WITH_VALUE:
            next(words, None)
        elif not word.startswith("-"):
            return word in ("status", "diff", "describe")
    return False


def excludes_folder(private_temp: str) -> str:
    """Where Sandgate keeps the config that makes git ignore hidden files."""
    return f"{private_temp}/.sandgate-git"


def hooks_folder(policy: Policy, path: str) -> str | None:
    found = protection(policy, path)
    return found.root if found and found.why == GIT_HOOK else None


def granted_together(policy: Policy, path: str) -> str | None:
    """The folder of hooks, skills or plugins around a path. One of those gives as much as twenty."""
    found = protection(policy, path)
    is_folder_of_them = found is not None and found.why in (GIT_HOOK, HOOK_MANAGER, AGENT)
    # An agent's folder in the home folder also holds its login and its history.
    return (
        found.root
        if found and is_folder_of_them and not policy.files.host.secrets.below(found.root)
        else None
    )


def grant_warning(policy: Policy, path: str) -> str | None:
    """What an entry for this path opens, beyond the write that asked."""
    if is_config(policy, path):
        return "This opens every key, also those that make git run a program outside the sandbox."
    if hooks_folder(policy, path) == path:
        return "This opens every hook, and git runs them outside the sandbox."
    return None


def matches_by_accident(rule: PathRule, path: str) -> bool:
    """`*.lock` or `logs` is not meant for git's own files, and git breaks without them."""
    folder = _folder_owning(path) if rule.wild else None
    return folder is not None and ".git" not in rule.text and not rule.covers(folder)


def ignored_by_accident(ignore: IgnoreRules, line: Entry, path: str) -> bool:
    folder = _folder_owning(path)
    return folder is not None and ".git" not in line.text and not ignore.match(folder, True)


def _folder_owning(path: str) -> str | None:
    tree, found, name = path.rpartition("/.git/")
    return f"{tree}/.git" if found and _OWN_NAME.fullmatch(name) else None
