"""Judging a write to a repository's config by the settings that it adds, removes or reorders."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from ..policy import git_keys
from ..policy.decide import decide
from ..policy.model import Policy
from ..policy.text import shortened, visible
from ..policy.types import Action, Change, Request
from .git_program import Setting, parse_config
from .git_repository import pointer_target

_MOST_KEYS_IN_SUMMARY = 5
_LONGEST_KEY_IN_SUMMARY = 80


def config_change(policy: Policy, path: str, old: bytes, new: bytes) -> Change:
    before, after = parse_config(old), parse_config(new)
    if not (before.complete and after.complete):
        lines = (f"+{line}" for line in os.fsdecode(new).splitlines())
        return Change("\n".join(lines), summary="git cannot read the file as it was, or as it would be.")
    review = _Review(policy, os.path.dirname(path), before.found, after.found)
    added, removed = review.added(), review.removed()
    if not (added or removed) and (moved := review.reordered()):
        return Change(_lines(" ", moved), summary=f"This changes the order of {_keys(moved)}.")
    if not (added or removed):
        return Change(harmless=True)
    # The values stay out of the summary: the log keeps it, and one may be a credential.
    summary = f"This sets {_keys(added)}." if added else f"This removes {_keys(removed)}."
    return Change("\n".join(filter(None, (_lines("+", added), _lines("-", removed)))), summary=summary)


class _Review:
    def __init__(
        self, policy: Policy, git_folder: str, old: Sequence[Setting], new: Sequence[Setting]
    ) -> None:
        self._policy, self._git_folder, self._old, self._new = policy, git_folder, old, new
        urls = [setting for setting in (*old, *new) if git_keys.general(setting.key) == "remote.*.url"]
        self._remotes = {key.removeprefix("remote.").removesuffix(".url") for key, _ in urls}
        self._has_server = any(git_keys.is_network_address(value or "") for _, value in urls)

    def added(self) -> list[Setting]:
        # Renaming a branch carries its settings along.
        carried = Counter(map(_of_any_branch, _without(self._old, self._new)))
        found = []
        for setting in _without(self._new, self._old):
            carried[_of_any_branch(setting)] -= 1
            if carried[_of_any_branch(setting)] < 0 and not self._is_harmless(setting):
                found.append(setting)
        return found

    def removed(self) -> list[Setting]:
        return [setting for setting in _without(self._old, self._new) if not git_keys.may_remove(setting.key)]

    def reordered(self) -> list[Setting]:
        """The last value wins, also against an included file's, so order is a setting too."""
        shared = {s for s in set(self._old) & set(self._new) if not self._is_harmless(s)}
        before, after = ([s for s in settings if s in shared] for settings in (self._old, self._new))
        return after if before != after else []

    def _is_harmless(self, setting: Setting) -> bool:
        values, value = git_keys.harmless_values(setting.key), setting.value or ""
        if values == git_keys.ADDRESS:
            names_remote = not setting.key.endswith("url") and (value == "." or value in self._remotes)
            return names_remote or git_keys.is_network_address(value) or self._is_harmless_path(value)
        if values == git_keys.WORK_TREE:
            # A checkout writes wherever this leads, so that folder must have asked for it.
            tree = os.path.normpath(os.path.join(self._git_folder, value))
            spellings = (tree, os.path.relpath(tree, self._git_folder))
            is_real = value in spellings and os.path.realpath(tree) == tree
            return is_real and pointer_target(f"{tree}/.git") == self._git_folder
        return values is not None and re.fullmatch(values, value, re.DOTALL) is not None

    def _is_harmless_path(self, address: str) -> bool:
        """A push to a folder runs the hooks in it. One meant for a server must not end up there unseen."""
        if (path := git_keys.local_address(address)) is None:
            return False
        if not self._has_server:
            return True
        # Through a symlink, or from another folder, it could come to mean anything.
        if os.path.realpath(path) != path.rstrip("/"):
            return False
        path = path.rstrip("/")
        hooks = (f"{folder}/hooks/pre-receive" for folder in (path, f"{path}.git"))
        return not any(decide(self._policy, Request(Action.WRITE, hook)).allowed for hook in hooks)


def _without(settings: Sequence[Setting], others: Sequence[Setting]) -> list[Setting]:
    return list((Counter(settings) - Counter(others)).elements())


def _of_any_branch(setting: Setting) -> Setting:
    return (
        setting._replace(key=git_keys.general(setting.key)) if setting.key.startswith("branch.") else setting
    )


def _lines(mark: str, settings: Iterable[Setting]) -> str:
    return "\n".join(
        visible(f"{mark}{key} = {'true' if value is None else value}") for key, value in settings
    )


def _keys(settings: Iterable[Setting]) -> str:
    # A subsection can be an address with a password in it.
    keys = list(dict.fromkeys(git_keys.general(key) if "@" in key else key for key, _ in settings))
    shown = (visible(shortened(key, _LONGEST_KEY_IN_SUMMARY)) for key in keys[:_MOST_KEYS_IN_SUMMARY])
    more = len(keys) - _MOST_KEYS_IN_SUMMARY
    return ", ".join(shown) + (f" and {more:,} more" if more > 0 else "")
