"""Having bubblewrap make namespaces. Its own command only holds them open until we have them."""

import os
import signal
from collections.abc import Sequence

from .channel import BUBBLEWRAP_FAILED, Channel, close_all, memory_file

HOLDER = ("/bin/sh", "-c", "echo $$; read line")

_ATTEMPTS = 5


def make(channel: Channel, bubblewrap: str, arguments: bytes, kinds: Sequence[str]) -> list[int]:
    """A descriptor for each kind. If there are none, the session has been told why."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for _ in range(_ATTEMPTS):
        namespaces, complaint = _run_bubblewrap(bubblewrap, arguments, kinds)
        if namespaces:
            return namespaces
        # A bind fails if a mount below it vanishes meanwhile, as when a container stops.
        if b"Can't bind mount" not in complaint:
            break
    channel.send(BUBBLEWRAP_FAILED, complaint)
    return []


def _run_bubblewrap(bubblewrap: str, arguments: bytes, kinds: Sequence[str]) -> tuple[list[int], bytes]:
    """The namespaces that it made, or else its complaint."""
    options = memory_file(arguments)
    os.set_inheritable(options, True)
    (hold, release), (said, say), (complaints, complain) = os.pipe(), os.pipe(), os.pipe()
    streams = [(os.POSIX_SPAWN_DUP2, end, number) for number, end in enumerate((hold, say, complain))]
    argv = [bubblewrap, "--args", str(options), *HOLDER]
    child = os.posix_spawn(bubblewrap, argv, {"PATH": os.defpath}, file_actions=streams)
    close_all([options, hold, say, complain])
    holder = os.read(said, 32).strip()
    namespaces = []
    if holder.isdigit():
        namespaces = [os.open(f"/proc/{int(holder)}/ns/{kind}", os.O_RDONLY) for kind in kinds]
    os.close(release)
    os.waitpid(child, 0)
    complaint = b"" if namespaces else os.read(complaints, 4096)
    close_all([said, complaints])
    return namespaces, complaint
