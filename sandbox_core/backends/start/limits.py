"""Resource limits: those that the session raises for itself, and those that a command starts with."""

import contextlib
import resource

_WANTED_DESCRIPTORS = 65536

# A limit belongs to the whole process, so its earlier soft value does too.
_before_raising: dict[int, int] = {}


def raise_descriptor_limit() -> None:
    """For the session alone: `select()` and programs that close every descriptor need the usual one."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _WANTED_DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, _WANTED_DESCRIPTORS)
    # macOS has a ceiling of its own, below the hard limit.
    with contextlib.suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
        _before_raising.setdefault(resource.RLIMIT_NOFILE, soft)


def command_limits() -> dict[int, tuple[int, int]]:
    """The soft and hard value of each limit that a command must not simply inherit."""
    limits = {}
    for kind, usual in _before_raising.items():
        soft, hard = resource.getrlimit(kind)
        limits[kind] = (min(usual, soft), hard)
    return limits
