"""The folder of the main worktree whose config and trust a linked worktree shares."""

import os
from typing import NamedTuple

from ...host.git_repository import claimed_repository, find_repository
from ...locations import Locations
from ...policy.patterns import within


class MainWorktree(NamedTuple):
    # The project's counterpart there. A bare repository's is its own folder.
    root: str
    # Whether the repository points back at this worktree. Any folder can claim to be one, and a
    # command can break the link, so without it only the denials are shared.
    verified: bool


def main_worktree(locations: Locations) -> MainWorktree | None:
    found = claimed_repository(locations.project)
    if found is None or found.git_folder == found.common_folder:
        return None
    top = found.common_folder.removesuffix("/.git") or "/"
    root = os.path.normpath(os.path.join(top, os.path.relpath(locations.project, found.work_tree)))
    if root == locations.project or within(locations.home, top):
        return None
    if os.path.realpath(root) != root:
        return None
    verified = os.path.isdir(root) and find_repository(locations.project, locations.home) is not None
    return MainWorktree(root, verified)


def sharing(locations: Locations) -> Locations:
    """The project that holds this one's grants and trust: itself, unless it is in a linked worktree."""
    main = main_worktree(locations)
    return locations.at(main.root) if main and main.verified else locations
