"""The names of a project's config files. They are often committed, so git must be able to write them."""

PLAYPEN_FILE = ".pi/extensions/pi-playpen/config.jsonc"
PERMISSION_FILE = ".pi/permissions.json"
SANDGATE_FILE = ".pi/sandbox.json"

_FILES = (f"/{PLAYPEN_FILE}", f"/{PERMISSION_FILE}", f"/{SANDGATE_FILE}")
_FOLDERS = ("/.pi", "/.pi/extensions", "/.pi/extensions/pi-playpen")


def configured_folder(path: str) -> str | None:
    """The folder in which a session would read this file as its project's config."""
    if not path.endswith(_FILES):
        return None
    return next(path.removesuffix(name) or "/" for name in _FILES if path.endswith(name))


def leads_to_config(folder: str) -> bool:
    return folder.endswith(_FOLDERS)
