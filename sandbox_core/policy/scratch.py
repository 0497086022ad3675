"""A session's scratch folders, which every command may read and write whatever the rules say."""

from .patterns import within

# Where the backend has mounts, each is replaced by a folder beside the private temp folder.
TEMP_ROOTS = ("/tmp", "/var/tmp")


def stand_in(private_temp: str, root: str) -> str:
    """The host's folder that commands see as `root`."""
    return private_temp + root.replace("/", "-")


def scratch_folders(private_temp: str) -> tuple[str, ...]:
    return (private_temp, *(stand_in(private_temp, root) for root in TEMP_ROOTS))


def is_scratch(private_temp: str, path: str) -> bool:
    return path.startswith(private_temp) and any(
        within(path, folder) for folder in scratch_folders(private_temp)
    )
