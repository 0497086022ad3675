"""The home that Gemini CLI is given for one launch.

It takes hooks only from the user's settings, which a launcher must not change. So it gets a folder of
links to all that the user has, around a copy of those settings.
"""

import contextlib
import os

from ...locations import make_private_folder
from ..hooked.scripts import Scripts
from ..hooked.settings_files import Addition, read_text

_SETTINGS = "settings.json"


def make_home(scripts: Scripts, users_home: str, addition: Addition) -> str:
    home = f"{scripts.folder}/home"
    ours, theirs = f"{home}/.gemini", f"{users_home}/.gemini"
    make_private_folder(ours)
    # Conversations go there, and plain `gemini` should find them.
    os.makedirs(f"{theirs}/tmp", exist_ok=True)
    for name in os.listdir(theirs):
        if name != _SETTINGS:
            _link(f"{ours}/{name}", f"{theirs}/{name}")
    for name in (".env", ".agents"):
        _link(f"{home}/{name}", f"{users_home}/{name}")
    # What was chosen in an earlier launch stays, until the user's own settings change.
    users, copied = read_text(addition.path), f"{home}/copied-settings"
    unchanged = os.path.exists(copied) and read_text(copied) == users
    scripts.put(
        f"{ours}/{_SETTINGS}", addition.added((unchanged and read_text(f"{ours}/{_SETTINGS}")) or users)
    )
    scripts.put(copied, users)
    return home


def _link(link: str, target: str) -> None:
    """Where Gemini has put a file of its own, such as a new login, the newer one counts."""
    with contextlib.suppress(FileNotFoundError, FileExistsError):
        if os.path.islink(link):
            if os.readlink(link) != target:
                os.unlink(link)
        elif os.path.isfile(link) and os.path.getmtime(link) < os.path.getmtime(target):
            os.unlink(link)
        os.symlink(target, link)
