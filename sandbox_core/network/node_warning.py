"""Node 22 warns on every start that its proxy support is experimental.

The option that silences just that warning stops a Node older than 20.11 from starting at all, so it
is set only where the Node on PATH needs it and no version manager has an old one to switch to.
"""

import os
import re
import shutil
from functools import lru_cache

QUIET_OPTION = "--disable-warning=UNDICI-EHPA"

_WARNS = b"#define NODE_MAJOR_VERSION 22\n"
_FIRST_WITH_OPTION = (20, 11)
_VERSION_FOLDER = re.compile(r"(.*)/v?(\d+)\.(\d+)\.\d+(/installation)?")


@lru_cache(maxsize=16)
def needs_quieting(search_path: str) -> bool:
    if not (node := shutil.which("node", path=search_path)):
        return False
    prefix = os.path.dirname(os.path.dirname(os.path.realpath(node)))
    try:
        # Read, not run: PATH may lead into the project. For the same reason, it could be a FIFO.
        header = os.open(f"{prefix}/include/node/node_version.h", os.O_RDONLY | os.O_NONBLOCK)
        try:
            return _WARNS in os.read(header, 8192) and not _has_old_siblings(prefix)
        finally:
            os.close(header)
    except OSError:
        return False


def _has_old_siblings(prefix: str) -> bool:
    if not (managed := _VERSION_FOLDER.fullmatch(prefix)):
        return False
    siblings = (_VERSION_FOLDER.fullmatch("/" + name) for name in os.listdir(managed[1]))
    return any((int(found[2]), int(found[3])) < _FIRST_WITH_OPTION for found in siblings if found)
