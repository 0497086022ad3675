"""Finding the repository around a folder.

A command, or an archive, can put any `.git` in the project. So a git folder elsewhere counts only
if it points back, which takes someone who could write there.
"""

import os
import stat
from dataclasses import dataclass

from ..policy.patterns import parents, within
from .git_program import parse_config

MAX_CONFIG_BYTES = 1024 * 1024


@dataclass(frozen=True, slots=True)
class Repository:
    work_tree: str
    git_folder: str
    # Where its objects and config are. For a linked worktree, that is the main one's git folder.
    common_folder: str


def small_text(path: str) -> str:
    """A regular file's text, or nothing. A FIFO planted under a config's name must not hang us."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                return ""
            return os.fsdecode(file.read(MAX_CONFIG_BYTES))
    except (OSError, ValueError):
        return ""


def claimed_repository(folder: str) -> Repository | None:
    """What the nearest `.git` says. Use it to restrict, and never to allow."""
    for tree in (folder, *parents(folder)):
        if os.path.lexists(marker := os.path.join(tree, ".git")):
            own = pointer_target(marker) or os.path.realpath(marker)
            return Repository(tree, own, _named_by(f"{own}/commondir", own) or own)
    return None


def find_repository(project: str, home: str) -> Repository | None:
    """The repository that may be opened to a session in `project`."""
    found = claimed_repository(project)
    if found is None or not _is_genuine(found):
        return None
    home = os.path.realpath(home)
    if within(home, found.work_tree) or within(home, f"{found.common_folder}/".partition("/.git/")[0] or "/"):
        return None
    return found


def pointer_target(path: str) -> str | None:
    """The git folder that a `.git` file names."""
    return _named_by(path, os.path.dirname(path), "gitdir:")


def worktree_marker(git_folder: str) -> str | None:
    """The `.git` file of the linked worktree that a folder under `worktrees` belongs to."""
    return _named_by(f"{git_folder}/gitdir", git_folder)


def _named_by(file: str, base: str, prefix: str = "") -> str | None:
    text = small_text(file)
    named = text.removeprefix(prefix).strip()
    if not named or "\0" in named or not text.startswith(prefix):
        return None
    return os.path.realpath(os.path.join(base, named))


def _is_genuine(found: Repository) -> bool:
    tree, own, common = found.work_tree, found.git_folder, found.common_folder
    marker = os.path.join(tree, ".git")
    try:
        # As git does, we distrust another user's repository. And anyone can make one in /tmp.
        if os.lstat(marker).st_uid != os.geteuid() or os.stat(tree).st_mode & stat.S_ISVTX:
            return False
    except OSError:
        return False
    if not all(map(os.path.exists, (f"{own}/HEAD", f"{common}/objects", f"{common}/refs"))):
        return False
    if own != common:
        return os.path.dirname(own) == f"{common}/worktrees" and worktree_marker(own) == marker
    return own == marker or _work_tree_setting(own) == tree


def _work_tree_setting(git_folder: str) -> str | None:
    """A submodule's way of pointing back."""
    for name in ("config.worktree", "config"):
        settings = dict(parse_config(os.fsencode(small_text(f"{git_folder}/{name}"))).found)
        if named := settings.get("core.worktree"):
            return os.path.realpath(os.path.join(git_folder, named))
    return None
