"""What will be run from a project's repositories and settings, though no name says so."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterator

from ..locations import Locations
from ..policy.patterns import PathRule, as_entry, folded, within
from ..policy.protected import DEPENDENCY_FOLDERS, GIT_CONFIG, GIT_HOOK, protection_by_name
from ..policy.protected_names import (
    AGENT,
    HOOK_MANAGER,
    HOOK_SETTINGS_AT_TOP,
    PROTECTED_CHILDREN,
    PROTECTED_NAMES,
)
from ..policy.types import BUILT_IN
from . import git
from .git_repository import Repository, claimed_repository, small_text, worktree_marker

MAX_REPOSITORIES = 64
# In one folder, or below one protected name.
MAX_NAMES = 1000
MAX_SCRIPT_CHARACTERS = 64 * 1024

_LINK_DEPTH = 3
_HOOKS = """
    applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg
    post-commit pre-rebase post-checkout post-merge pre-push post-rewrite pre-auto-gc reference-transaction
    post-index-change sendemail-validate
"""
_AGENT_SETTINGS = re.compile(r"(settings(\.local)?|\.?mcp|hooks|opencode)\.jsonc?|config\.toml")
_INTERPRETER = re.compile(r"\.|source|(ba|z|da)?sh|node|tsx|bun|python[\d.]*|ruby|perl|php")
_WORD = re.compile(r"[^\s\"'`\\,;:=()\[\]|&<>]+")
_TOP_VARIABLE = re.compile(r"(\$\{?\w+\}?)?/")


class HookSurvey:
    """`rules`, and the state of each file and folder that they follow from."""

    def __init__(self, locations: Locations) -> None:
        self._locations = locations
        self._found: dict[str, str] = {}
        # Those that say where hooks are, which are few; and all the others.
        self._configs: dict[str, object] = {}
        self._others: dict[str, object] = {}
        project, home = locations.project, locations.home
        self._user_paths = git.named_paths(git.user_files(home, locations.environ), home, self._read_config)
        self._includes(self._user_paths)
        repositories = list(itertools.islice(self._repositories(), MAX_REPOSITORIES))
        for repository in repositories:
            self._look_at(repository)
        for tree in dict.fromkeys((project, *(repository.work_tree for repository in repositories))):
            self._look_at_settings(tree)
        self.rules = tuple(
            PathRule(as_entry(path, project="/", home=home), BUILT_IN, path, note=why)
            for path, why in self._found.items()
            if not within(project, os.path.realpath(path)) and not within(os.path.realpath(path), "/dev")
        )

    def is_config(self, path: str) -> bool:
        return path in self._configs

    def is_outdated(self, thorough: bool) -> bool:
        """Unless `thorough`, only git's config files are looked at."""
        stamps = (self._configs | self._others) if thorough else self._configs
        return any(_stamp(path) != stamp for path, stamp in stamps.items())

    def _repositories(self) -> Iterator[Repository]:
        """The project's, with its worktrees and submodules, and those in the project's own folders."""
        project = self._locations.project
        own = claimed_repository(project) or Repository(project, f"{project}/.git", f"{project}/.git")
        yield own
        trees = [entry.path for entry in self._list(project) if entry.is_dir(follow_symlinks=False)]
        for entry in self._list(f"{own.common_folder}/worktrees"):
            trees += (os.path.dirname(marker) for marker in [worktree_marker(entry.path)] if marker)
        modules = self._read(f"{own.work_tree}/.gitmodules")
        trees += (os.path.normpath(os.path.join(own.work_tree, path)) for path in git.submodules(modules))
        for tree in dict.fromkeys(trees):
            has_git = tree != own.work_tree and os.path.lexists(f"{tree}/.git")
            if has_git and (repository := claimed_repository(tree)):
                yield repository

    def _look_at(self, repository: Repository) -> None:
        tree, common = repository.work_tree, repository.common_folder
        configs = [f"{common}/config", f"{repository.git_folder}/config.worktree"]
        named = git.named_paths(configs, self._locations.home, self._read_config)
        self._includes(named)
        folders = [f"{common}/hooks"]
        for _, key, path in (*self._user_paths, *named):
            if key == git.HOOKS_PATH:
                folders.append(folder := os.path.normpath(os.path.join(tree, path)))
                # husky keeps its own scripts in `_`, and they run those beside that folder.
                folders += [os.path.dirname(folder)] * folder.endswith("/_")
        for folder in folders:
            # Where the hooks lie among the project's other files, only their own names can be protected.
            is_shared = within(tree, folder) or within(self._locations.project, folder)
            hooks = [f"{folder}/{name}" for name in _HOOKS.split()] if is_shared else []
            for path in hooks or [folder] * (folder != folders[0]):
                self._protect(path, GIT_HOOK)
            for hook in hooks or [entry.path for entry in self._list(folder)]:
                if not hook.endswith(".sample"):
                    self._follow_link(hook, GIT_HOOK)
                    self._follow_scripts(hook, tree, HOOK_MANAGER)

    def _includes(self, named: list[git.NamedPath]) -> None:
        for _, key, path in named:
            if key in git.INCLUDES:
                self._protect(path, GIT_CONFIG)

    def _look_at_settings(self, tree: str) -> None:
        for name in HOOK_SETTINGS_AT_TOP if tree != self._locations.home else ():
            if tree == self._locations.project or os.path.lexists(f"{tree}/{name}"):
                self._protect(f"{tree}/{name}", HOOK_MANAGER)
        names = [entry.name for entry in self._list(tree)]
        if len(names) == MAX_NAMES:
            names = [
                name for name in (*PROTECTED_NAMES, *PROTECTED_CHILDREN) if os.path.lexists(f"{tree}/{name}")
            ]
        for name in names:
            path = f"{tree}/{name}"
            if why := PROTECTED_NAMES.get(folded(name)):
                self._look_below(path, tree, why)
            elif folded(name) in PROTECTED_CHILDREN:
                children, why = PROTECTED_CHILDREN[folded(name)]
                listed = [child.name for child in self._list(path) if folded(child.name) in children]
                for child in dict.fromkeys((*listed, *(children if os.path.islink(path) else ()))):
                    self._look_below(f"{path}/{child}", tree, why)

    def _look_below(self, top: str, tree: str, why: str) -> None:
        """Skills and hooks are often links to files that are kept elsewhere."""
        paths = [(top, 0)]
        for path, depth in itertools.islice(paths, MAX_NAMES):
            self._follow_link(path, why)
            if os.path.isdir(path):
                if depth < _LINK_DEPTH and os.path.basename(path) not in DEPENDENCY_FOLDERS:
                    entries = self._list(path)
                    kept = (e for e in entries if not depth or e.is_symlink() or e.is_dir())
                    paths += ((entry.path, depth + 1) for entry in kept)
            elif why == HOOK_MANAGER or (why == AGENT and _AGENT_SETTINGS.fullmatch(os.path.basename(path))):
                self._follow_scripts(path, tree, why)

    def _follow_link(self, path: str, why: str) -> None:
        real = os.path.realpath(path)
        is_linked = os.path.islink(path) or os.path.islink(os.path.dirname(path))
        if is_linked and not real.endswith(".sample"):
            self._found.setdefault(path, why)

    def _follow_scripts(self, file: str, tree: str, why: str) -> None:
        """The work tree's scripts that a hook or a setting starts by their path."""
        lines = self._read(file)[:MAX_SCRIPT_CHARACTERS].splitlines()
        words = _WORD.findall(" ".join(line for line in lines if not line.lstrip().startswith("#")))
        starts = [word for word in words if word not in ("command", "args") and not word.startswith("-")]
        for before, word in dict.fromkeys(itertools.pairwise(["", *starts])):
            is_interpreted = _INTERPRETER.fullmatch(os.path.basename(before))
            if not (is_interpreted or "/" in word or "." in word) or "\0" in word:
                continue
            # It may start with `$CLAUDE_PROJECT_DIR/`, `$(git rev-parse …)/` or `$(dirname "$0")/`.
            prefix = None if within(word, tree) else _TOP_VARIABLE.match(word)
            for start in (tree, os.path.dirname(file)) if prefix else (tree,):
                path = os.path.normpath(os.path.join(start, word[prefix.end() :] if prefix else word))
                if _is_source(path, tree) and (is_interpreted or _is_program(path)):
                    self._protect(path, why)

    def _protect(self, path: str, why: str) -> None:
        # What its name already protects keeps the finer rules of `protected.py`, such as for sample hooks.
        if os.path.islink(path) or not protection_by_name(path):
            self._found.setdefault(path, why)

    def _read_config(self, path: str) -> str:
        self._configs[path] = _stamp(path)
        return small_text(path)

    def _read(self, path: str) -> str:
        self._others[path] = _stamp(path)
        return small_text(path)

    def _list(self, folder: str) -> list[os.DirEntry[str]]:
        self._others[folder] = _stamp(folder)
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            return sorted(itertools.islice(entries, MAX_NAMES), key=lambda entry: entry.name)
        return []


def _is_source(path: str, tree: str) -> bool:
    """Not what an installer rewrites, such as the programs of a virtual environment."""
    if not within(path, tree) or not os.path.isfile(path):
        return False
    in_environment = os.path.exists(f"{os.path.dirname(os.path.dirname(path))}/pyvenv.cfg")
    return not in_environment and DEPENDENCY_FOLDERS.isdisjoint(path[len(tree) :].split("/"))


def _is_program(path: str) -> bool:
    """Some volumes show every file as executable."""
    return path.endswith(".sh") or (os.access(path, os.X_OK) and small_text(path).startswith("#!"))


def _stamp(path: str) -> object:
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    return found.st_ctime_ns, found.st_size, found.st_ino
