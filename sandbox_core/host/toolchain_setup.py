"""How this user has set a toolchain up: its caches and its registry."""

import glob
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from .git_repository import small_text
from .settings_files import read_settings, settings_format
from .toolchains import Toolchain

_URL = re.compile(r"https?://[^\s,|]+")
_SCRIPT_REPOSITORY = re.compile(r"""\bmaven\s*[({][^{}"']{0,200}["'](https?://[^"'$]+)["']""")
_INNER_KEY = re.compile(r"\{([^{}]*)\}")


class Setup:
    """`env` is the user's own. The agent writes the project's files, so those never move a cache."""

    def __init__(self, toolchain: Toolchain, home: str, env: Mapping[str, str]) -> None:
        self._toolchain, self._home, self._env = toolchain, home, env
        self._values: dict[str, str] = {}
        self._values = _values_of(self.settings_files())

    def settings_files(self) -> list[str]:
        places = filter(None, map(self._path, self._toolchain.settings.split()))
        return [path for place in places for path in (sorted(glob.glob(place)) if "*" in place else [place])]

    def caches(self) -> list[str]:
        """Absolute paths. The last name of one may end in `*`."""
        found = (next(filter(None, map(self._path, place.split())), None) for place in self._toolchain.caches)
        return list(dict.fromkeys(filter(None, found)))

    def borrowed(self) -> list[str]:
        return [
            path for place in self._toolchain.borrows if (path := self._path(place)) and os.path.isdir(path)
        ]

    def registry(
        self,
        words: Sequence[str],
        env: Mapping[str, str],
        folders: Iterable[str],
        may_read: Callable[[str], bool],
    ) -> str | None:
        """The address that one run of the tool uses, if anything names one. `folders` go from its own up."""
        names = self._toolchain.project_settings.split()
        files = (os.path.realpath(f"{folder}/{name}") for folder in folders for name in names)
        values = self._values | _values_of(filter(may_read, files))
        for source in self._toolchain.registry.split():
            if source.startswith("-"):
                text = _option(words, source)
            elif source.startswith("$"):
                text = env.get(source[1:], "")
            else:
                text = values.get(_INNER_KEY.sub(lambda key: values.get(key[1], ""), source[1:]), "")
            if url := _URL.search(text):
                return url[0]
        return None

    def _path(self, place: str) -> str | None:
        start, slash, rest = place.partition("/")
        if start == "~" and rest.startswith(".config/") and (moved := self._env.get("XDG_CONFIG_HOME")):
            start, rest = moved, rest.removeprefix(".config/")
        elif start.startswith("$"):
            start = self._env.get(start[1:], "").partition(os.pathsep)[0]
        elif start.startswith("@"):
            start = self._values.get(start[1:], "").partition(os.pathsep)[0]
        elif start.startswith("%"):
            start = self._system_folder(start)
        elif not start:
            return place
        start = re.sub(r"^(~|\$\{(user\.home|HOME)\})(?=/|$)", lambda _: self._home, start)
        return os.path.normpath(start + slash + rest) if os.path.isabs(start) else None

    def _system_folder(self, kind: str) -> str:
        variable, usual, on_macos = {
            "%cache": ("XDG_CACHE_HOME", "~/.cache", "~/Library/Caches"),
            "%data": ("XDG_DATA_HOME", "~/.local/share", "~/Library"),
        }[kind]
        return self._env.get(variable) or (on_macos if sys.platform == "darwin" else usual)


def _values_of(files: Iterable[str]) -> dict[str, str]:
    return dict(reversed([pair for path in files for pair in _values_in(path)]))


def _values_in(path: str) -> Iterator[tuple[str, str]]:
    form = settings_format(path)
    if form == "script":
        yield from (("repository", url) for url in _SCRIPT_REPOSITORY.findall(small_text(path)))
        return
    try:
        yield from read_settings(path, form).values.items()
    except (OSError, ValueError):
        return


def _option(words: Sequence[str], flag: str) -> str:
    for word, following in zip(words, (*words[1:], ""), strict=False):
        if word == flag or word.startswith(flag + "="):
            return word[len(flag) + 1 :] or following
    return ""
