"""The lines that a folder's ignore files last enforced. They are stored outside the project.

A pull or an editor can make an ignore file hide less. Its earlier version then applies beside it,
until the user accepts the loss.
"""

import os
from collections.abc import Callable, Iterable, Iterator

from ...errors import ConfigError
from ...locations import Locations
from ..jsonc.text import read_bytes, shown
from ..load.ignore_files import IgnoreFile, Patterns
from .storage import Unusable, save_json, stored_json

VERSION = 1

# The versions in force of each file, by its name.
Versions = dict[str, tuple[Patterns, ...]]


def ignore_baseline_path(folder: Locations) -> str:
    return f"{folder.state_dir}/baselines/{folder.key}.ignored.json"


class IgnoreBaselines:
    """Those of each folder whose ignore files one load reads."""

    def __init__(self, locations: Locations, read: Callable[[str], bytes | None] = read_bytes) -> None:
        self._locations = locations
        self._read = read
        self._loaded: dict[str, Versions] = {}
        self.problems: dict[str, str] = {}

    def with_lost_lines(self, file: IgnoreFile) -> IgnoreFile:
        stored = self._of(file.root).get(os.path.basename(file.path), ())
        try:
            file.keep(old for old in stored if not hides_all_of(file.patterns, old))
        except ConfigError:
            self._give_up(file.root, f"{ignore_baseline_path(self._locations.at(file.root))} is damaged")
        return file

    def unsaved(self, files: Iterable[IgnoreFile], *, accepting: bool = False) -> dict[str, Versions]:
        """What to store for each folder where that has changed. Only the user replaces a damaged one."""
        wanted: dict[str, Versions] = {}
        for file in files:
            in_force = (file.patterns,) if accepting else file.versions
            folder = wanted.setdefault(file.root, dict(self._of(file.root)))
            folder[os.path.basename(file.path)] = tuple(filter(None, in_force))
        found = {
            root: {name: kept for name, kept in folder.items() if kept} for root, folder in wanted.items()
        }
        return {
            root: folder
            for root, folder in found.items()
            if (accepting if root in self.problems else folder != self._loaded[root])
        }

    def save(self, root: str, files: Versions) -> str:
        """Hold `save_lock`. Returns where they went."""
        folder = self._locations.at(root)
        path = ignore_baseline_path(folder)
        save_json(path, {"version": VERSION, "project": folder.project, "files": files})
        self._loaded[root] = files
        return path

    def _of(self, root: str) -> Versions:
        if root not in self._loaded:
            folder, self._loaded[root] = self._locations.at(root), {}
            try:
                with stored_json(ignore_baseline_path(folder), VERSION, folder, self._read) as stored:
                    files = stored["files"] if stored else {}
                    self._loaded[root] = {
                        name: tuple(tuple(map(str, lines)) for lines in versions)
                        for name, versions in files.items()
                    }
            except Unusable as why:
                self._give_up(root, str(why))
        return self._loaded[root]

    def _give_up(self, root: str, why: str) -> None:
        self._loaded[root] = {}
        self.problems[root] = f"The baseline {why}, so lines that an ignore file lost are not kept."


def hides_all_of(new: Patterns, old: Patterns) -> bool:
    """True if `new` only gained lines that hide, and lost lines that bring back. In doubt, False."""
    if not any(map(_brings_back, new)):
        return set(new).issuperset(line for line in old if not _brings_back(line))
    was, now = set(old), set(new)
    return [line for line in new if line in was or _brings_back(line)] == [
        line for line in old if line in now or not _brings_back(line)
    ]


def losses(file: IgnoreFile, project: str) -> list[str]:
    """What the user is asked to accept."""
    name = shown(file.path.removeprefix(f"{project}/"))
    found = (sentence for old in file.versions[:-1] for sentence in _losses(file.patterns, old, name))
    return list(dict.fromkeys(found))


def _losses(new: Patterns, old: Patterns, name: str) -> Iterator[str]:
    was, now = set(old), set(new)
    dropped = [line for line in old if line not in now and not _brings_back(line)]
    added = [line for line in new if line not in was and _brings_back(line)]
    yield from (f"Drop {shown(line)} from the ignore file {name}" for line in dropped)
    yield from (f"Stop hiding {shown(line[1:])}, by a ! line in the ignore file {name}" for line in added)
    if not dropped and not added:
        yield f"Reorder the ignore file {name}, so that its ! lines may bring more back"


def _brings_back(line: str) -> bool:
    return line.startswith("!")
