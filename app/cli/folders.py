"""Where a command runs, and where a relative path starts."""

import os

from sandbox_core.locations import Locations


def working_folder(locations: Locations) -> str:
    """The current folder, unless --project named a project that it is not in."""
    try:
        folder = os.getcwd()
    except FileNotFoundError:
        return locations.project
    return folder if f"{folder}/".startswith(f"{locations.project}/") else locations.project
