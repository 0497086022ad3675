"""The host's git as a reader of git's own formats, since any other parser would differ somewhere.

It runs in no repository and with no config, so nothing that a command wrote can make it run a program.
"""

import errno
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

MAX_SECONDS = 10

# Never `PATH`, which may lead into a folder that the agent writes. macOS's own git can open a dialog.
_PLACES = (
    "/opt/homebrew/bin:/Library/Developer/CommandLineTools/usr/bin:/usr/bin:/usr/local/bin:/bin"
    ":/opt/local/bin:/run/current-system/sw/bin:/home/linuxbrew/.linuxbrew/bin:~/.nix-profile/bin"
    ":/Applications/Xcode.app/Contents/Developer/usr/bin"
)
_ISOLATED = {"GIT_DIR": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}


class Setting(NamedTuple):
    # Section and name are in lower case. A subsection keeps its case, and may hold dots.
    key: str
    # None for a name with no `=`, which means true.
    value: str | None


class Settings(NamedTuple):
    found: tuple[Setting, ...]
    # False if git stopped at a bad line, or is not installed.
    complete: bool


@cache
def host_git() -> str | None:
    places = [place for place in _PLACES.split(":") if (place, sys.platform) != ("/usr/bin", "darwin")]
    return shutil.which("git", path=os.pathsep.join(map(os.path.expanduser, places)))


def run_git(
    arguments: Sequence[str],
    given: bytes = b"",
    environ: Mapping[str, str] | None = None,
    descriptors: Sequence[int] = (),
) -> tuple[bytes, bool]:
    """Its output, and whether it succeeded. Raises OSError if it could not be run to its end."""
    if (program := host_git()) is None:
        return b"", False
    try:
        done = subprocess.run(
            [program, *arguments],
            input=given,
            capture_output=True,
            cwd="/",
            pass_fds=descriptors,
            env={**_ISOLATED, **(environ or {})},
            timeout=MAX_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise TimeoutError(errno.ETIMEDOUT, f"git took more than {MAX_SECONDS} seconds") from None
    return done.stdout, done.returncode == 0


@lru_cache(32)
def parse_config(content: bytes) -> Settings:
    """Includes are listed, and not followed."""
    if not content:
        return Settings((), True)
    output, complete = run_git(["config", "--file", "-", "--no-includes", "--list", "-z"], content)
    parts = (os.fsdecode(record).partition("\n") for record in output.split(b"\0")[:-1])
    found = tuple(Setting(key, value if has_value else None) for key, has_value, value in parts)
    # git cuts a value short at a NUL, and other readers of the file may not.
    return Settings(found, complete and b"\0" not in content)
