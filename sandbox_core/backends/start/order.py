"""An order: a command as the bytes that `child` reads. Its streams travel beside it, as descriptors."""

import marshal
import os
import resource
import sys
from collections.abc import Mapping, Sequence

from ...errors import UsageError
from ..base import Command

# What `os.fsencode` does, at a third of its cost.
_AS_PATH = (sys.getfilesystemencoding(), sys.getfilesystemencodeerrors())


def encode_order(command: Command, more_env: Mapping[str, str] = {}, wrapper: Sequence[str] = ()) -> bytes:
    """`wrapper` is a program, with its arguments, that is to run the command."""
    env = {**command.env, **more_env}
    try:
        argv, cwd = [os.fsencode(word) for word in (*wrapper, *command.argv)], os.fsencode(command.cwd)
        # The kernel takes a variable with no name, though Python will not pass one on.
        variables = {
            name.encode(*_AS_PATH): value.encode(*_AS_PATH)
            for name, value in env.items()
            if name and "=" not in name
        }
    except UnicodeEncodeError:
        raise UsageError("The command or its environment holds text that is not valid Unicode.") from None
    if not command.argv or b"\0" in b"".join((*argv, cwd, *variables, *variables.values())):
        raise UsageError("A command needs a program, and neither it nor its environment can contain NUL.")
    return marshal.dumps((argv, cwd, variables, command.umask, _limits(command), command.terminal))


def _limits(command: Command) -> dict[int, tuple[int, int]]:
    """The soft and hard value of each limit that a command must not simply inherit."""
    limits = {}
    if command.open_files is not None:
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        limits[resource.RLIMIT_NOFILE] = (min(command.open_files, hard), hard)
    if (most := command.most_tasks) is not None:
        inherited = resource.getrlimit(resource.RLIMIT_NPROC)
        soft, hard = (most if old == resource.RLIM_INFINITY else min(old, most) for old in inherited)
        limits[resource.RLIMIT_NPROC] = (soft, hard)
    return limits
