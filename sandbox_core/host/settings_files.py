"""Reading a tool's settings from the disk, without their credentials."""

import os
import re
import stat
from collections.abc import Callable
from functools import partial

from ..policy.model import Policy
from ..policy.network import shares_host_network
from .environment import is_given
from .settings_formats import Settings, parse

MAX_BYTES = 256 * 1024
_MENTION = re.compile(rb"://[^/\s]+@|token|passw|secret|_auth|api.?key", re.IGNORECASE)
_FORMATS = {
    "toml": r"\.toml$|cargo[^/]*/config$",
    "list": r"\.txt$|^/etc/apt/",
    "xml": r"\.xml$",
    "properties": r"\.properties$|/env$",
    "script": r"\.gradle(\.kts)?$|/init\.d/",
    "npmrc": r"npmrc$|/pnpm/rc$",
    "netrc": r"/\.netrc$",
}


def settings_format(path: str) -> str:
    return next((form for form, name in _FORMATS.items() if re.search(name, path)), "indented")


def read_settings(path: str, form: str, is_passed: Callable[[str], bool] = lambda _: False) -> Settings:
    """Raises OSError, or a ValueError whose text says why the file is withheld."""
    return parse(read_text(path), form, is_passed)


def copy_for(policy: Policy, descriptor: int, form: str) -> Settings:
    """What a command gets: with placeholders, if it has a proxy to put in their values.

    Closes the descriptor, and raises as `read_settings` does.
    """
    stand_ins = not shares_host_network(policy)
    return parse(_decoded(_content(descriptor)), form, partial(is_given, policy), stand_ins)


def read_text(path: str) -> str:
    """With its credentials. Raises as `read_settings` does."""
    return _decoded(_content(os.open(path, os.O_RDONLY | os.O_NONBLOCK)))


def _decoded(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace")


def _content(descriptor: int) -> bytes:
    try:
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise ValueError("it is not a regular file")
        data = os.read(descriptor, MAX_BYTES + 1)
    finally:
        os.close(descriptor)
    if len(data) > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES // 1024} KiB")
    if b"\0" in data:
        raise ValueError("it is not UTF-8 text")
    return data


def is_safe_as_it_is(path: str, form: str) -> bool:
    """Whether a command may read the file itself, comments and all."""
    try:
        data = _content(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
        return not _MENTION.search(data) and not parse(_decoded(data), form).withheld
    except (OSError, ValueError):
        return False
