"""Ubuntu 24.04 and later let a program use user namespaces only if an AppArmor profile says so.

A profile for /usr/bin/bwrap would also bind Flatpak, and Ubuntu withdrew its own from 24.04 for
breaking that. So the profile is for a copy that nothing else runs.
"""

import filecmp
import os
from pathlib import Path

from ...checks import Check

PRIVATE_COPY = "/usr/local/lib/sandgate/bwrap"
_PACKAGED = "/usr/bin/bwrap"
_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_PROFILE_FILE = "/etc/apparmor.d/sandgate-bwrap"
_PROFILE = ("abi <abi/4.0>,", f"profile sandgate-bwrap {PRIVATE_COPY} flags=(unconfined) {{ userns, }}")
_COPY = f"sudo install -D -m 755 {_PACKAGED} {PRIVATE_COPY}"
# bubblewrap gets its namespace, but no capability in it.
_SYMPTOMS = ("setting up uid map: Permission denied", "Failed RTM_NEWADDR")


def restricts() -> bool:
    try:
        return _SWITCH.read_bytes().strip() == b"1"
    except OSError:
        return False


def is_to_blame(complaint: str) -> bool:
    refused = "namespace failed: Permission denied" in complaint and restricts()
    return refused or any(symptom in complaint for symptom in _SYMPTOMS)


def fix() -> str:
    commands = [
        *([] if os.path.exists(_PACKAGED) else ["sudo apt install bubblewrap"]),
        _COPY,
        f"echo '{' '.join(_PROFILE)}' | sudo tee {_PROFILE_FILE}",
        f"sudo apparmor_parser -r {_PROFILE_FILE}",
    ]
    return (
        "AppArmor does not let bubblewrap use user namespaces. Allow them for a copy of it that only "
        "Sandgate uses, which changes nothing for other programs:\n  " + "\n  ".join(commands)
    )


def has_private_copy() -> bool:
    """It runs outside every sandbox, so only root may have been able to write it."""
    try:
        found = [os.stat(path) for path in (PRIVATE_COPY, os.path.dirname(PRIVATE_COPY))]
    except OSError:
        return False
    return all(each.st_uid == 0 and not each.st_mode & 0o022 for each in found)


def check_private_copy() -> Check:
    """Updates do not reach the copy."""
    name = "AppArmor"
    if os.path.exists(_PACKAGED) and not filecmp.cmp(_PACKAGED, PRIVATE_COPY, shallow=False):
        return Check(
            name, False, f"{PRIVATE_COPY} is no longer the same as {_PACKAGED}.", _COPY, required=False
        )
    return Check(name, True, f"It lets the copy at {PRIVATE_COPY} use user namespaces.", required=False)
