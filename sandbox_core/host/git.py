"""What git needs from outside the project, and what it will run."""

import os
import re
from collections.abc import Callable, Iterator, Mapping

from ..policy.patterns import PathRule, as_entry, parents, within
from ..policy.protected import GIT_CONFIG, GIT_HOOK, GIT_POINTER, PROTECTED_IN_GIT, protection_by_name
from ..policy.types import BUILT_IN
from .git_program import Setting, parse_config
from .git_repository import Repository, claimed_repository
from .git_repository import small_text as small_text

MAX_CONFIG_FILES = 64

INCLUDES = ("include.path", "includeif.path")
HOOKS_PATH = "core.hookspath"
# A config file, one of its keys, and the path that is the key's value.
NamedPath = tuple[str, str, str]

_EXCLUDES = "core.excludesfile"
_NAMED_FILES = (_EXCLUDES, "core.attributesfile", "commit.template", "init.templatedir")
# A key's name cannot be quoted or split, so a file without these needs no run of git.
_NAMES_A_PATH = re.compile(r"path|file(?!mode)|template", re.IGNORECASE)


def user_config(home: str, project: str, environ: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """The files that the user's git config reads; and those of them that decide what git runs."""
    folder, roots = _user_folder(home, environ), user_files(home, environ)
    named = ["/etc/gitattributes", f"{folder}/ignore", f"{folder}/attributes"]
    decisive = list(roots)
    for file, key, path in named_paths(roots, home):
        # A file in the project came with the repository, so it may not open anything outside.
        if not os.path.isabs(path) or (project != home and within(os.path.realpath(file), project)):
            continue
        if key in _NAMED_FILES:
            named.append(path)
        else:
            decisive.append(path)
    return decisive + named, decisive


def excludes_file(repository: Repository, home: str, environ: Mapping[str, str]) -> str:
    """The user's own list of what to ignore in a repository."""
    configs = [*user_files(home, environ), f"{repository.common_folder}/config"]
    named = [path for file in configs for _, key, path in named_paths([file], home) if key == _EXCLUDES]
    return os.path.join(repository.work_tree, named[-1]) if named else f"{_user_folder(home, environ)}/ignore"


def _user_folder(home: str, environ: Mapping[str, str]) -> str:
    return (environ.get("XDG_CONFIG_HOME") or f"{home}/.config") + "/git"


def user_files(home: str, environ: Mapping[str, str]) -> list[str]:
    moved = (environ.get(f"GIT_CONFIG_{kind}", "") for kind in ("SYSTEM", "GLOBAL"))
    usual = ("/etc/gitconfig", f"{_user_folder(home, environ)}/config", f"{home}/.gitconfig")
    return [*usual, *filter(os.path.isabs, moved)]


def repository_rules(project: str, home: str) -> Iterator[PathRule]:
    """What must be protected of the project's repository, though its name does not say so."""
    repository = claimed_repository(project) or Repository(project, f"{project}/.git", f"{project}/.git")
    for path, why in _controls(repository):
        # What its name already protects keeps the finer rules of `protected.py`, such as for sample hooks.
        unnamed = os.path.islink(path) or not protection_by_name(path)
        if unnamed and not within(project, path) and not path.startswith("/dev/"):
            yield PathRule(as_entry(path, project="/", home=home), BUILT_IN, path, note=why)
    common = repository.common_folder
    if os.path.basename(common) != ".git" and "/.git/" not in common and not within(project, common):
        for holder in ("worktrees", "modules"):
            for name, why in PROTECTED_IN_GIT.items():
                entry = f"{as_entry(common, project='/', home='/')}/{holder}/*/{name}"
                yield PathRule.parse(entry, BUILT_IN, base="/", home=home, note=why)
    # A repository made above the project would be open to its next session.
    for folder in parents(project):
        if not within(home, folder) and not os.path.lexists(f"{folder}/.git"):
            yield PathRule.literal(f"{folder}/.git", BUILT_IN, GIT_POINTER)


def _controls(repository: Repository) -> Iterator[tuple[str, str]]:
    """Its config and hooks, wherever its git folder is. `git_hooks.py` follows what those name."""
    own, common = repository.git_folder, repository.common_folder
    yield from ((path, GIT_CONFIG) for path in (f"{common}/config", f"{own}/config.worktree"))
    yield f"{own}/commondir", GIT_POINTER
    yield f"{common}/hooks", GIT_HOOK


def named_paths(roots: list[str], home: str, read: Callable[[str], str] = small_text) -> list[NamedPath]:
    """Each setting that names a path, through every include whatever its condition."""
    files, found = list(roots), []
    for file in files:
        for key, value in _settings(read(file)):
            if not value or key not in (*INCLUDES, *_NAMED_FILES, HOOKS_PATH):
                continue
            path = home + value[1:] if within(value, "~") else os.path.expanduser(value)
            if key in INCLUDES:
                path = os.path.normpath(os.path.join(os.path.dirname(file), path))
                if path not in files and len(files) < MAX_CONFIG_FILES:
                    files.append(path)
            found.append((file, key, path))
    return found


def submodules(gitmodules: str) -> list[str]:
    return [value for key, value in _settings(gitmodules) if key == "submodule.path" and value]


def _settings(text: str) -> Iterator[Setting]:
    """Without subsections, such as an include's condition."""
    if _NAMES_A_PATH.search(text):
        for key, value in parse_config(os.fsencode(text)).found:
            yield Setting(f"{key.partition('.')[0]}.{key.rpartition('.')[2]}", value)
