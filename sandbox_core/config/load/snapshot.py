"""Everything that was on disk at one moment: the layers and the ignore files."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...host.volumes import ignores_case
from ...locations import Locations
from ...policy.types import Scope
from ..jsonc.text import read_bytes
from ..schema.entry_checks import project_root
from ..schema.layers import IGNORE_FILES, Layer
from ..schema.models import setting_at
from ..schema.trust_rules import Narrows
from .ignore_files import IgnoreFile
from .named import check_narrowing, definitions
from .repository import Enclosing, enclosing
from .sources import (
    PERMISSION,
    ConfigFile,
    config_files,
    narrowing_layer,
    parse_bytes,
    project_files,
    to_layer,
)
from .worktrees import MainWorktree, main_worktree

# Gives the denials that a folder's layers have lost: those of one section of the file, or of all.
Kept = Callable[[str, Sequence[Layer], str | None], tuple[Layer, ...]]


@dataclass(frozen=True, eq=False)
class Snapshot:
    locations: Locations
    files: tuple[ConfigFile, ...]
    global_layers: tuple[Layer, ...]
    project_layers: tuple[Layer, ...]
    # The files of each project of a named sandbox, by its root.
    member_layers: Mapping[str, tuple[Layer, ...]]
    # By path, with those that do not exist yet.
    ignore_files: Mapping[str, IgnoreFile]
    enclosing: Enclosing | None = None
    # In a linked worktree, the main one's files lie under the project's own.
    main: MainWorktree | None = None
    shared_layers: tuple[Layer, ...] = ()

    def projects_moved(self) -> bool:
        """Whether a symlink now leads a project's root to a folder whose files were not read."""
        sandboxes = (sandbox for sandbox, _ in definitions(self.global_layers).values())
        projects = (project for sandbox in sandboxes for project in sandbox.get("projects", ()))
        return any(project_root(p, self.locations.home) not in self.member_layers for p in projects)


def load(
    locations: Locations,
    read: Callable[[str], bytes | None] = read_bytes,
    kept: Kept = lambda *_: (),
    with_lost_lines: Callable[[IgnoreFile], IgnoreFile] = lambda file: file,
) -> Snapshot:
    home = locations.home
    files = config_files(locations)
    layers = {file: to_layer(file, parse_bytes(read(file.path), file.path), home) for file in files}
    global_layers = tuple(layer for file, layer in layers.items() if file.scope is Scope.GLOBAL)
    project_layers = tuple(layer for file, layer in layers.items() if file.scope is Scope.PROJECT)
    known = {layer.source: layer for layer in layers.values()}
    project_layers += kept(locations.project, project_layers, None)

    shared: tuple[Layer, ...] = ()
    if main := main_worktree(locations):
        theirs = [file for file in project_files(main.root) if file.path not in known]
        shared = tuple(to_layer(file, parse_bytes(read(file.path), file.path), home) for file in theirs)
        known |= {layer.source: layer for layer in shared}
        files += theirs
        shared += kept(main.root, shared, None)
        shared = shared if main.verified else tuple(map(_denials_only, shared))

    members: dict[str, tuple[Layer, ...]] = {}
    for name, (sandbox, _) in definitions(global_layers).items():
        for project in sandbox.get("projects", ()):
            root = project_root(project, home)
            theirs = [file for file in project_files(root) if file.dialect != PERMISSION]
            for file in theirs:
                if file.path not in known:
                    known[file.path] = narrowing_layer(file, parse_bytes(read(file.path), file.path), home)
                    files.append(file)
            members[root] = tuple(known[file.path] for file in theirs)
            check_narrowing(name, project, members[root], home)
            members[root] += kept(root, members[root], "bySandbox")

    if (around := enclosing(locations, read)) and around.layers:
        lost = kept(around.repository.work_tree, around.layers, "filesystem")
        around = replace(around, layers=around.layers + lost)
    ignore_paths = [*_ignore_paths(locations, global_layers, shared + project_layers, members)]
    ignore_paths += around.ignore_paths(global_layers) if around else ()
    ignore_files = {
        path: with_lost_lines(IgnoreFile(path, read(path), fold_case=ignores_case(path)))
        for path in dict.fromkeys(ignore_paths)
    }
    return Snapshot(
        locations, tuple(files), global_layers, project_layers, members, ignore_files, around, main, shared
    )


def _denials_only(layer: Layer) -> Layer:
    values = {k: v for k, v in layer.values.items() if isinstance(setting_at(k).declared.trust, Narrows)}
    return replace(layer, values=values)


def _ignore_paths(
    locations: Locations,
    global_layers: tuple[Layer, ...],
    project_layers: tuple[Layer, ...],
    members: Mapping[str, tuple[Layer, ...]],
) -> Iterator[str]:
    named: list[tuple[str, Any]] = []
    for layer in global_layers:
        named += [(root, layer.values.get(IGNORE_FILES)) for root in (locations.project, *members)]
    named += [(locations.project, layer.values.get(IGNORE_FILES)) for layer in project_layers]
    for sandbox, _ in definitions(global_layers).values():
        for project in sandbox.get("projects", ()):
            named.append((project_root(project, locations.home), project.get("ignoreFiles")))
    for root, layers in members.items():
        for layer in layers:
            named += [(root, limits.get("ignoreFiles")) for limits in layer.members("bySandbox").values()]
    for root, names in named:
        yield from (os.path.normpath(os.path.join(root, name)) for name in names or ())
