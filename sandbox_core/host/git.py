"""What git needs from outside the project, and what it will run."""

import os
import re
import stat
from collections.abc import Iterator, Mapping

from ..policy.patterns import within

MAX_CONFIG_BYTES = 1024 * 1024
MAX_CONFIG_FILES = 64

_SECTION = re.compile(r"\s*\[\s*([\w.-]+)[^\]]*\](.*)")
_SETTING = re.compile(r'\s*([\w-]+)\s*=\s*(?:"([^"]*)"|([^#;]*))')
_INCLUDES = ("include.path", "includeif.path")
_NAMED_FILES = ("core.excludesfile", "core.attributesfile", "commit.template", "init.templatedir")


def small_text(path: str) -> str:
    """A regular file's text, or nothing. A FIFO planted under a config's name must not hang us."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                return ""
            return os.fsdecode(file.read(MAX_CONFIG_BYTES))
    except (OSError, ValueError):
        return ""


def user_config(home: str, project: str, environ: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """The files that the user's git config reads; and those of them that decide what git runs."""
    folder = (environ.get("XDG_CONFIG_HOME") or f"{home}/.config") + "/git"
    roots = ["/etc/gitconfig", f"{home}/.gitconfig", f"{folder}/config"]
    roots += filter(os.path.isabs, (environ.get(f"GIT_CONFIG_{kind}", "") for kind in ("GLOBAL", "SYSTEM")))
    named = ["/etc/gitattributes", f"{folder}/ignore", f"{folder}/attributes"]
    decisive = list(roots)
    for file, key, path in _named_paths(roots, home):
        # A file in the project came with the repository, so it may not open anything outside.
        if not os.path.isabs(path) or (project != home and within(os.path.realpath(file), project)):
            continue
        if key in _NAMED_FILES:
            named.append(path)
        else:
            decisive.append(path)
    return decisive + named, decisive


def repository_controls(project: str, home: str) -> list[str]:
    """The config, includes and hooks of the project's repository, wherever they really are."""
    own = _git_folder(project)
    common = _common_folder(own)
    configs = [f"{common}/config", f"{own}/config.worktree"]
    controls = [*configs, f"{own}/commondir", f"{common}/hooks"]
    for _, key, path in _named_paths(configs, home):
        if key not in _NAMED_FILES:
            controls.append(os.path.normpath(os.path.join(project, path)))
    return [path for path in controls if not within(project, path) and not path.startswith("/dev/")]


def linked_git_folder(project: str) -> str | None:
    """The shared git folder of a linked worktree, if that folder points back at this project."""
    own = _git_folder(project)
    if within(own, project):
        return None
    back = small_text(f"{own}/gitdir").strip()
    if not back or "\0" in back or os.path.realpath(os.path.join(own, back)) != f"{project}/.git":
        return None
    common = _common_folder(own)
    return common if os.path.dirname(own) == f"{common}/worktrees" else None


def _git_folder(project: str) -> str:
    pointer = small_text(f"{project}/.git")
    named = pointer.removeprefix("gitdir:").strip()
    followed = pointer.startswith("gitdir:") and "\0" not in named
    return os.path.realpath(os.path.join(project, named if followed else ".git"))


def _common_folder(git_folder: str) -> str:
    named = small_text(f"{git_folder}/commondir").strip().replace("\0", "")
    return os.path.realpath(os.path.join(git_folder, named))


def _named_paths(roots: list[str], home: str) -> Iterator[tuple[str, str, str]]:
    """Each (file, key, path) setting that names a path, through every include whatever its condition."""
    files = list(roots)
    for file in files:
        for key, value in _settings(small_text(file)):
            if not value or "\0" in value or key not in (*_INCLUDES, *_NAMED_FILES, "core.hookspath"):
                continue
            path = home + value[1:] if value.startswith("~/") else value
            if key in _INCLUDES:
                path = os.path.normpath(os.path.join(os.path.dirname(file), path))
                if path not in files and len(files) < MAX_CONFIG_FILES:
                    files.append(path)
            yield file, key, path


def _settings(text: str) -> Iterator[tuple[str, str]]:
    section = ""
    for line in text.splitlines():
        if header := _SECTION.match(line):
            section, line = header[1].lower(), header[2]
        if setting := _SETTING.match(line):
            yield f"{section}.{setting[1].lower()}", (setting[2] or setting[3] or "").strip()
