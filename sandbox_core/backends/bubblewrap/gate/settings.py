"""The copy of a tool's settings file that the gate shows in place of the file: it has no credentials."""

import os
import stat

from ....host.settings_files import copy_for
from ....linux.fuse import host
from ....policy.model import Policy


def content(policy: Policy, path: str) -> bytes:
    """A file that cannot be understood is empty. The footer says so."""
    rule = policy.files.host.settings.match(path)
    assert rule is not None
    try:
        found = copy_for(policy, host.open_file(path), rule.note)
    except ValueError:
        return b"<settings/>\n" if rule.note == "xml" else b""
    return found.text.encode()


def status(policy: Policy, path: str, real: os.stat_result) -> os.stat_result:
    """The real size would tell how long the credentials are."""
    if not stat.S_ISREG(real.st_mode) or not host.permits(path, os.R_OK):
        return real
    size = len(content(policy, path))
    kept = {name: getattr(real, name) for name in ("st_atime_ns", "st_mtime_ns", "st_ctime_ns", "st_blksize")}
    return os.stat_result((*real[: stat.ST_SIZE], size, *real[stat.ST_SIZE + 1 :]), kept | {"st_blocks": 8})


def open_copy(policy: Policy, path: str) -> int:
    data = content(policy, path)
    descriptor = os.memfd_create("settings")
    os.write(descriptor, data)
    return descriptor
