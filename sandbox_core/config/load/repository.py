"""The repository around the project, and what its own config hides."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ...host.git_repository import Repository, find_repository
from ...locations import Locations
from ...policy.patterns import within
from ..schema.layers import IGNORE_FILES, Layer
from .sources import parse_bytes, project_files, to_layer


@dataclass(frozen=True, eq=False)
class Enclosing:
    repository: Repository
    # The config files at the top of the work tree, if that is above the project. Only their denials count.
    layers: tuple[Layer, ...]

    def ignore_paths(self, global_layers: tuple[Layer, ...]) -> Iterator[str]:
        for layer in (*global_layers, *self.layers):
            for name in layer.values.get(IGNORE_FILES) or ():
                yield os.path.normpath(os.path.join(self.repository.work_tree, name))


def enclosing(locations: Locations, read: Callable[[str], bytes | None]) -> Enclosing | None:
    """None if all of the repository is in the project, or none of it may be opened."""
    found = find_repository(locations.project, locations.home)
    if found is None or within(found.common_folder, locations.project):
        return None
    files = project_files(found.work_tree) if found.work_tree != locations.project else []
    layers = (to_layer(file, parse_bytes(read(file.path), file.path), locations.home) for file in files)
    return Enclosing(found, tuple(layers))
