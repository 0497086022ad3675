"""What git is about to put in the protected files that it writes in place, with no rename to judge.

A wrong guess is safe, since the guess is what gets judged and written.
"""

import glob
import os
from collections.abc import Sequence

from .git_changes import COMMON_FOLDER, pointer_to
from .git_program import parse_config
from .git_repository import claimed_repository, pointer_target, small_text, worktree_marker

_SEPARATE = "--separate-git-dir"


def expected_content(path: str, arguments: Sequence[str], cwd: str, project: str) -> bytes | None:
    """`arguments` and `cwd` are those of the git that opens `path`. None if there is no telling."""
    folder, name = os.path.split(path)
    if name == ".git":
        return _named_folder(arguments, cwd) or _of_worktree(path, cwd, project) or _of_submodule(folder)
    if os.path.basename(os.path.dirname(folder)) != "worktrees" or os.path.lexists(path):
        return None
    if name == "commondir":
        return COMMON_FOLDER
    # A new worktree starts with a copy of the current one's settings.
    current = claimed_repository(cwd)
    if name == "config.worktree" and current and folder.startswith(f"{current.common_folder}/"):
        return os.fsencode(small_text(f"{current.git_folder}/config.worktree"))
    return None


def _named_folder(arguments: Sequence[str], cwd: str) -> bytes | None:
    for word, following in zip(arguments, (*arguments[1:], ""), strict=False):
        option, joined, value = word.partition("=")
        if option == _SEPARATE:
            return pointer_to(os.path.realpath(os.path.join(cwd, value if joined else following)))
    return None


def _of_worktree(path: str, cwd: str, project: str) -> bytes | None:
    """git has just noted the new worktree's place in its own folder."""
    for repository in filter(None, map(claimed_repository, (cwd, project))):
        for folder in glob.glob(f"{glob.escape(repository.common_folder)}/worktrees/*", include_hidden=True):
            if worktree_marker(folder) == path:
                return pointer_to(folder)
    return None


def _of_submodule(tree: str) -> bytes | None:
    """git respells the pointer of a new clone, and makes one again after a move or a `deinit`."""
    if (current := pointer_target(f"{tree}/.git")) and os.path.isdir(current):
        return pointer_to(current, tree)
    if (outer := claimed_repository(os.path.dirname(tree))) is None:
        return None
    for key, value in parse_config(os.fsencode(small_text(f"{outer.work_tree}/.gitmodules"))).found:
        if key.startswith("submodule.") and key.endswith(".path") and f"{outer.work_tree}/{value}" == tree:
            name = key.removeprefix("submodule.").removesuffix(".path")
            return pointer_to(f"{outer.git_folder}/modules/{name}", tree)
    return None
