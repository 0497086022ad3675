"""The first process of a sandbox: it has bubblewrap build the place, moves in, and gives up its rights.

Only its children enter the session's PID namespace, so no command can see or signal it.
"""

import errno
import itertools
import os

from ....linux import syscalls
from ....linux.guard.proc import root_mount_in
from . import commands, mounts, namespaces
from .channel import BUILT, DONE, INIT_STARTED, LISTENER, WATCH, WATCHED, Channel, close_all
from .forking import SetupStep, die_with_parent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PR_CAPBSET_DROP = 24


def main(channel: Channel, shared: list[int], job: "dict[str, Any]") -> None:
    pids, keepers_mounts, to_keeper, user, ipc, groups_mounts = shared
    itself = os.pidfd_open(os.getpid())
    channel.send(INIT_STARTED, descriptors=[itself])
    # The sandbox's /proc has no entry for us.
    own = os.open("/proc/self", os.O_PATH)
    outside = os.open("ns/mnt", os.O_RDONLY, dir_fd=own)
    if not (made := namespaces.make(channel, job["bubblewrap"], job["arguments"], ["mnt"])):
        return
    (inside,) = made
    syscalls.setns(inside, syscalls.CLONE_NEWNS)
    _verify(job["expected"])
    for binds, source in ((job["keepers_binds"], keepers_mounts), (job["groups_binds"], groups_mounts)):
        if not mounts.attach(binds, source, inside):
            raise OSError(errno.ENOENT, "It could not be mounted", binds[0][1])
    complete = mounts.attach(job["binds"], outside, inside)
    table = os.open("mountinfo", os.O_RDONLY, dir_fd=own)
    keeper = _register(channel, Channel(to_keeper), table, itself, inside)
    processes = os.open("/proc", os.O_RDONLY)
    channel.send(BUILT, b"complete" if complete else b"", [outside, inside, table, processes])
    with SetupStep("joining the sandbox"):
        syscalls.setns(pids, syscalls.CLONE_NEWPID)
        syscalls.setns(ipc)
        syscalls.setns(user, syscalls.CLONE_NEWUSER)
    close_all(
        [itself, own, outside, inside, table, processes, pids, keepers_mounts, user, ipc, groups_mounts]
    )
    command_loop = commands.CommandLoop(channel, keeper, native=job["native"], bound=job["bound"])
    with SetupStep("installing the seccomp filters"):
        if job["trap_filter"]:
            _hand_over(channel, syscalls.install_listener(job["trap_filter"]))
        syscalls.install_filter(job["deny_filter"])
    with SetupStep("dropping privileges"):
        _drop_privileges()
    channel.send(DONE)
    command_loop.serve()


def _register(session: Channel, to_keeper: Channel, table: int, itself: int, inside: int) -> Channel:
    """From now on the keeper ends our processes when we die, and tells the session through a pipe."""
    with open(table, "rb", closefd=False) as lines:
        root = root_mount_in(lines)
    ours, theirs = Channel.pair()
    reading, writing = os.pipe()
    with SetupStep("reaching the keeper of the session's processes"):
        to_keeper.send(WATCH, b"%d" % root, [theirs.fileno(), itself, inside, writing])
    session.send(WATCHED, descriptors=[reading])
    close_all([reading, writing])
    theirs.close()
    to_keeper.close()
    return ours


def _hand_over(channel: Channel, listener: int) -> None:
    """The session takes it from us. The filter traps `sendmsg`, and we can start no thread to do that."""
    channel.send(LISTENER, b"%d" % listener)
    if channel.receive()[0] != DONE:
        raise syscalls.failure(errno.ECONNRESET)
    os.close(listener)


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
    # Until it runs its program, a command has our memory and our channels, and others can see it.
    syscalls.prctl(syscalls.PR_SET_DUMPABLE, 0)
    die_with_parent()
