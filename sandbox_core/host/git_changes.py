"""Which of git's protected files are judged by their content, and the verdict on a change to one."""

import hashlib
import os
from dataclasses import replace

from ..policy.git_folder import is_config
from ..policy.model import Policy
from ..policy.patterns import folded, same_depth, within
from ..policy.protected import protection
from ..policy.scratch import is_scratch
from ..policy.text import visible
from ..policy.types import Change
from .git_config import config_change

JUDGED_NAMES = frozenset({"config", "config.worktree", "commondir", ".git"})
COMMON_FOLDER = b"../..\n"


def is_judged(policy: Policy, path: str) -> bool:
    """Not where something else protects the work tree too, as in `.pi/`: harmless to git is not enough."""
    folder, name = os.path.split(path)
    if name == ".git":
        return not within(policy.project, folder) and protection(policy, folder) is None
    if name not in JUDGED_NAMES or not is_config(policy, f"{folder}/config"):
        return False
    tree, found, _ = folded(path).rpartition("/.git/")
    return not found or protection(policy, same_depth(path, tree or "/")) is None


def judge(policy: Policy, path: str, old: bytes | None, new: bytes | None) -> Change:
    """For a path that `is_judged`. None stands for no file."""
    if path.endswith(("/.git", "/commondir")):
        change = _pointer_change(policy, path, new)
    else:
        change = config_change(policy, path, old or b"", new or b"")
    return replace(change, digest=hashlib.sha256(repr((old, new)).encode()).hexdigest())


def pointer_to(git_folder: str, start: str | None = None) -> bytes:
    """The content of a `.git` file. With the `start` that it is in, the relative form."""
    return os.fsencode(f"gitdir: {os.path.relpath(git_folder, start) if start else git_folder}\n")


def _pointer_change(policy: Policy, path: str, new: bytes | None) -> Change:
    """Harmless if it leads nowhere or, in git's own spelling, to a folder with protected config and hooks."""
    if new is None or (not new and path.endswith("/.git")):
        return Change(harmless=True)
    folder, text = os.path.dirname(path), os.fsdecode(new).removesuffix("\n")
    target = os.path.normpath(os.path.join(folder, text.removeprefix("gitdir: ")))
    usual = (pointer_to(target), pointer_to(target, folder)) if path.endswith("/.git") else (COMMON_FOLDER,)
    if (
        new in usual
        and text.isprintable()
        and os.path.realpath(target) == target
        and not is_scratch(policy.private_temp, target)
        and is_config(policy, f"{target}/config")
    ):
        return Change(harmless=True)
    return Change(f"+{visible(text)}", summary="This leads git to a folder that is not protected.")
