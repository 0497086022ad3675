"""Process 1 of a sandbox: it has bubblewrap build the place, moves in, and gives up its rights.

bubblewrap's own command only holds the namespaces open until we have joined them.
"""

import errno
import itertools
import os
import signal

from ....linux import syscalls
from . import commands, mounts
from .channel import BUBBLEWRAP_FAILED, BUILT, DONE, INIT_STARTED, Channel, close_all, memory_file
from .forking import SetupStep, die_with_parent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HOLDER = ("/bin/sh", "-c", "echo $$; read line")

_PR_CAPBSET_DROP = 24
_BUILD_ATTEMPTS = 5


def main(channel: Channel, job: "dict[str, Any]") -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    itself = os.pidfd_open(1)
    channel.send(INIT_STARTED, descriptors=[itself])
    os.close(itself)
    # bubblewrap binds this, so the sandbox sees our PID namespace.
    mounts.mount("proc", "/proc")
    outside = os.open("/proc/self/ns/mnt", os.O_RDONLY)
    namespaces = _build(channel, job["bubblewrap"], job["arguments"])
    if namespaces is None:
        return
    user, inside, ipc = namespaces
    syscalls.setns(inside, syscalls.CLONE_NEWNS)
    _verify(job["expected"])
    complete = mounts.attach(job["binds"], outside, inside)
    table = os.open("/proc/self/mountinfo", os.O_RDONLY)
    processes = os.open("/proc", os.O_RDONLY)
    channel.send(BUILT, b"complete" if complete else b"", [outside, inside, table, processes])
    with SetupStep("joining the sandbox"):
        syscalls.setns(ipc)
        syscalls.setns(user, syscalls.CLONE_NEWUSER)
    close_all([outside, inside, table, processes, user, ipc])
    command_loop = commands.CommandLoop(channel)
    with SetupStep("dropping privileges"):
        _drop_privileges()
    with SetupStep("installing the seccomp filters"):
        if job["trap_filter"]:
            syscalls.install_and_send_listener(job["trap_filter"], channel.fileno())
        syscalls.install_filter(job["deny_filter"])
    channel.send(DONE)
    command_loop.serve()


def _build(channel: Channel, bubblewrap: str, arguments: bytes) -> list[int] | None:
    for _ in range(_BUILD_ATTEMPTS):
        namespaces, complaint = _run_bubblewrap(bubblewrap, arguments)
        if namespaces:
            return namespaces
        # A bind fails if a mount below it vanishes meanwhile, as when a container stops.
        if b"Can't bind mount" not in complaint:
            break
    channel.send(BUBBLEWRAP_FAILED, complaint)
    return None


def _run_bubblewrap(bubblewrap: str, arguments: bytes) -> tuple[list[int], bytes]:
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
        namespaces = [
            os.open(f"/proc/{int(holder)}/ns/{kind}", os.O_RDONLY) for kind in ("user", "mnt", "ipc")
        ]
    os.close(release)
    os.waitpid(child, 0)
    complaint = b"" if namespaces else os.read(complaints, 4096)
    close_all([said, complaints])
    return namespaces, complaint


def _verify(expected: list[tuple[str, int, int]]) -> None:
    """bubblewrap follows symlinks in a source, so see that it bound what the plan meant."""
    for path, device, inode in expected:
        found = os.lstat(path)
        if (found.st_dev, found.st_ino) != (device, inode):
            raise OSError(errno.ESTALE, "It was replaced while the sandbox was being built", path)


def _drop_privileges() -> None:
    # With an empty bounding set, not even root regains a capability by running a program.
    for capability in itertools.count():
        try:
            syscalls.prctl(_PR_CAPBSET_DROP, capability)
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
            break
    syscalls.drop_capabilities()
    # Commands run as the same user, and must not reach our memory or our channel.
    syscalls.prctl(syscalls.PR_SET_DUMPABLE, 0)
    die_with_parent()
