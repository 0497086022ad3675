"""A corner of the user's temp and cache folders under /var/folders, for one session.

macOS's `mktemp`, Foundation, Java and the compilers ask the system for those folders and ignore TMPDIR.
DIRHELPER_USER_DIR_SUFFIX adds a name to the answer, so other programs' files there can stay closed.
"""

import contextlib
import os
import secrets
import shutil
import sys

# _CS_DARWIN_USER_TEMP_DIR and _CS_DARWIN_USER_CACHE_DIR, which Python has no names for.
_DARWIN_FOLDERS = (65537, 65538)


def system_folders() -> list[str]:
    found = []
    for number in _DARWIN_FOLDERS if sys.platform == "darwin" else ():
        with contextlib.suppress(OSError, ValueError):
            if folder := os.confstr(number):
                found.append(os.path.realpath(folder))
    return found


class UserFolders:
    def __init__(self) -> None:
        name = f"sandgate-{secrets.token_hex(6)}"
        self.paths = tuple(f"{folder}/{name}" for folder in system_folders())
        self.env = {"DIRHELPER_USER_DIR_SUFFIX": name} if self.paths else {}

    def make(self) -> None:
        """Before each command, since macOS clears out what has not been used for some days."""
        for path in self.paths:
            with contextlib.suppress(OSError):  # Only the programs that need it fail, and they name it.
                os.mkdir(path, 0o700)

    def remove(self) -> None:
        for path in self.paths:
            shutil.rmtree(path, ignore_errors=True)
