"""The files that ssh's system-wide config includes."""

import contextlib
import glob
import os
import re
import shlex

SYSTEM_CONFIG = "/etc/ssh/ssh_config"
_MAX_FILES = 256
_INCLUDE = re.compile(r"^[ \t]*include[ \t=]+(.*)", re.IGNORECASE | re.MULTILINE)


def included_files(config: str) -> tuple[list[str], list[str]]:
    """Their real paths, at any depth, and every path at which a change could alter that list."""
    files, watched = [config], [config]
    for file in files:
        for pattern in _patterns_in(file):
            pattern = os.path.join(os.path.dirname(config), pattern)
            matches = sorted(glob.glob(pattern))
            watched += [os.path.dirname(pattern), *matches]
            new = (path for path in map(os.path.realpath, matches) if path not in files)
            files += list(new)[: _MAX_FILES - len(files)]
    return files[1:], watched


def _patterns_in(path: str) -> list[str]:
    # ssh itself reports a file that is unreadable or has a stray quote.
    with contextlib.suppress(OSError, ValueError):
        if os.path.isfile(path):
            with open(path, errors="surrogateescape") as file:
                lines = _INCLUDE.findall(file.read())
            return [pattern for line in lines for pattern in shlex.split(line, comments=True)]
    return []
