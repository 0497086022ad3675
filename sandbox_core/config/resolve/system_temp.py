"""The folders that `allowSystemTemp` grants."""

import os
import sys

from ...locations import Locations
from ...policy.patterns import PathRule, within
from ..jsonc.text import shown

# macOS's _CS_DARWIN_USER_TEMP_DIR, which Python has no name for.
_DARWIN_USER_TEMP = 65537
_SYSTEM_FOLDERS = ("/proc", "/sys", "/etc", "/usr", "/bin", "/System")


def system_temp(locations: Locations, source: str) -> tuple[list[PathRule], list[str]]:
    """Rules for each temp folder at its real path, and warnings for those left out."""
    environ = locations.environ
    candidates = ["/tmp", environ.get("TMPDIR") or environ.get("TMP") or environ.get("TEMP") or "/tmp"]
    warnings = []
    if sys.platform == "darwin":
        try:
            candidates.append(os.confstr(_DARWIN_USER_TEMP) or "")
        except (OSError, ValueError):
            warnings.append("allowSystemTemp could not find macOS's temp folder for your user.")
    folders: dict[str, None] = {}
    for candidate in dict.fromkeys(candidates):
        if why := _unusable(candidate, locations.home):
            warnings.append(f"allowSystemTemp leaves out {shown(candidate)}, which {why}. Check TMPDIR.")
        else:
            folders[os.path.realpath(candidate)] = None
    return [PathRule.literal(folder, source, "allowSystemTemp") for folder in folders], warnings


def _unusable(folder: str, home: str) -> str | None:
    if not os.path.isabs(folder) or not os.path.isdir(folder):
        return "is not the full path of a folder"
    real = os.path.realpath(folder)
    if real == os.path.realpath("/tmp"):
        return None
    if within(home, real):
        return "holds your home folder"
    if real == "/dev" or any(within(real, system) for system in _SYSTEM_FOLDERS):
        return "belongs to the operating system"
    return None
