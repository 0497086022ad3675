"""Process 1 of the session's PID namespace: it adopts orphans, and ends a sandbox's processes.

A process belongs to the sandbox whose root it has, which no command can change. Each one is, or
descends from, a child of ours or a command's first process. So a sandbox whose first process has
gone is empty when none of our children is its own.

Commands see us, but cannot signal or trace us, or change our limits or priority.
"""

import contextlib
import ctypes
import os
import select
import signal
import time

from ....linux import syscalls
from ....linux.guard.proc import all_processes, process_fields, root_mount
from . import mounts
from .channel import CLOSED, DONE, EMPTY, OCCUPIED, SIGNALLED, Channel, close_all
from .forking import ALL_CHILDREN, SetupStep, child_signals, die_with_parent, fork_as_process_1

NAME = b"sandgate"

# Our root is the namespace's proc.
_PROC = "."
_PARENT, _GROUP, _THREADS, _START_TIME, _ARGUMENTS = 1, 2, 17, 19, slice(45, 47)
_PR_SET_NAME = 15
_CAP_KILL = 5
_MNT_DETACH = 2
_ROUNDS = 3
_RETRY_MILLISECONDS = 2
_PATIENCE_SECONDS = 5


def main(channel: Channel) -> None:
    """DONE brings the keeper's pidfd, and its PID and mount namespaces."""
    launcher, parent = os.pidfd_open(os.getppid()), os.pidfd_open(os.getpid())
    fork_as_process_1(lambda: _keep(channel, parent, launcher), channel, outlives_parent=True)


def _keep(channel: Channel, parent: int, launcher: int) -> None:
    # The parent was needed only to make the namespace. The launcher adopts us, and we die with that.
    select.select([parent], [], [])
    die_with_parent()
    if select.select([launcher], [], [], 0)[0]:
        return
    close_all([parent, launcher])
    _keep_only_proc()
    _take_name()
    _start_at_random_pid()
    ours = [os.pidfd_open(1), os.open("1/ns/pid", os.O_RDONLY), os.open("1/ns/mnt", os.O_RDONLY)]
    # The kernel lets nobody reschedule a process that has a capability which they lack.
    syscalls.drop_capabilities(keep=1 << _CAP_KILL)
    syscalls.prctl(syscalls.PR_SET_DUMPABLE, 0)
    keeper = _Keeper(channel)
    channel.send(DONE, descriptors=ours)
    close_all(ours)
    keeper.serve()


def _keep_only_proc() -> None:
    """Anyone may read our mount table, and a copy of the host's mounts would keep them busy."""
    mounts.leave_host()
    mounts.mount("proc", "/proc")
    with SetupStep("leaving the host's files"):
        os.chdir("/proc")
        syscalls.call("pivot_root", b".", b".")
        syscalls.call("umount2", b".", _MNT_DETACH)
        os.chdir("/")


def _take_name() -> None:
    """Or `pgrep -f python` would always find something."""
    syscalls.call("prctl", _PR_SET_NAME, NAME, 0, 0, 0)
    start, end = map(int, process_fields(1, _PROC)[_ARGUMENTS])
    # With no NUL at the very end, the kernel shows only the first string.
    ctypes.memmove(start, (NAME + b"\0").ljust(end - start), end - start)


def _start_at_random_pid() -> None:
    """Counting from 2, a pid file that an earlier session left would often name a live process."""
    with contextlib.suppress(OSError), open("sys/kernel/ns_last_pid", "wb", buffering=0) as last:
        last.write(b"%d" % (1000 + int.from_bytes(os.urandom(2)) % 30000))


class _Sandbox:
    def __init__(self, root: int, descriptors: list[int]) -> None:
        self.root = root
        # While we hold its mount namespace, no other sandbox's root can get the same number.
        channel, self.init, self.namespace, self.progress = descriptors
        self.channel = Channel(channel)
        self.killed: set[tuple[int, int]] = set()
        self.deadline = 0.0
        self.signalled = False

    def tell_init(self, kind: bytes) -> None:
        with contextlib.suppress(ConnectionError):
            self.channel.send(kind)

    def tell_session(self, kind: bytes) -> None:
        with contextlib.suppress(BrokenPipeError):
            os.write(self.progress, kind)


class _Keeper:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._wakeups = child_signals()
        signal.signal(signal.SIGPIPE, signal.SIG_IGN)
        self._events = select.poll()
        self._events.register(channel, select.POLLIN)
        self._events.register(self._wakeups, select.POLLIN)
        # Each sandbox under its init's channel and pidfd.
        self._watched: dict[int, _Sandbox] = {}
        # Those whose first process has gone, and whether each has heard that it is still occupied.
        self._emptying: dict[_Sandbox, bool] = {}
        self._ending: set[_Sandbox] = set()
        # Each child's root, or None if it was dead when first seen. Its pid is safe until we reap it.
        self._children: dict[int, int | None] = {}

    def serve(self) -> None:
        certain = True
        while True:
            for descriptor, _ in self._events.poll(
                None if certain and not self._ending else _RETRY_MILLISECONDS
            ):
                if descriptor == self._wakeups:
                    os.read(self._wakeups, 4096)
                elif descriptor in self._watched:
                    self._hear(descriptor)
                elif not self._register():
                    return
            self._reap()
            if self._ending:
                self._end_sandboxes()
            certain = not self._emptying or self._answer()

    def _register(self) -> bool:
        kind, root, descriptors = self._channel.receive()
        if kind == CLOSED:
            return False
        sandbox = _Sandbox(int(root), descriptors)
        for descriptor in (sandbox.channel.fileno(), sandbox.init):
            self._watched[descriptor] = sandbox
            self._events.register(descriptor, select.POLLIN)
        return True

    def _hear(self, descriptor: int) -> None:
        sandbox = self._watched[descriptor]
        if descriptor != sandbox.init and sandbox.channel.receive()[0] != CLOSED:
            self._emptying[sandbox] = False
            return
        self._forget(descriptor)
        if descriptor == sandbox.init:  # It is dead, so it forks no more.
            sandbox.deadline = time.monotonic() + _PATIENCE_SECONDS
            self._ending.add(sandbox)

    def _forget(self, descriptor: int) -> None:
        if self._watched.pop(descriptor, None):
            self._events.unregister(descriptor)

    def _reap(self) -> bool:
        """Whether any child is left."""
        try:
            while child := os.waitpid(-1, os.WNOHANG | ALL_CHILDREN)[0]:
                self._children.pop(child, None)
        except ChildProcessError:
            return False
        return True

    def _occupied(self) -> set[int | None] | None:
        """The roots that our children have, or None if that cannot be told just now.

        A dying child has no root, and may have left us its own children after we listed them.
        """
        for _ in range(_ROUNDS):
            if not self._reap():
                return set()
            unknown = [pid for pid in all_processes(_PROC) if pid not in self._children and _is_child(pid)]
            roots = {pid: _root_of(pid) for pid in unknown}
            self._children |= {pid: root for pid, root in roots.items() if root is not None or _is_dead(pid)}
            if None not in roots.values():
                return set(self._children.values())
        return None

    def _answer(self) -> bool:
        """False if the answers were not certain."""
        occupied = self._occupied()
        for sandbox, told in list(self._emptying.items()):
            if occupied is not None and sandbox.root not in occupied:
                del self._emptying[sandbox]
                sandbox.tell_init(EMPTY)
            elif not told:
                self._emptying[sandbox] = True
                sandbox.tell_init(OCCUPIED)
        return occupied is not None

    def _end_sandboxes(self) -> None:
        """One round of killing. A sandbox is done after a round that found nothing of it."""
        found, certain = _living_processes()
        for sandbox in self._ending:
            # The oldest first, so that no shell sees its child die and goes on to the next line.
            for _, pid, group in sorted(found.get(sandbox.root, ())):
                _kill(pid, group)
        occupied = self._occupied() if certain else None
        for sandbox in list(self._ending):
            victims = {(started, pid) for started, pid, _ in found.get(sandbox.root, ())}
            if not sandbox.signalled:
                sandbox.signalled = True
                sandbox.tell_session(SIGNALLED)
            if not victims and occupied is not None and sandbox.root not in occupied:
                self._release(sandbox)
            elif time.monotonic() > sandbox.deadline:
                # One that is stuck in the kernel has its signal. One that forks faster than we look
                # can be caught only together with everything else.
                if occupied is None or not victims or not victims <= sandbox.killed:
                    _kill(-1, 0)
                self._release(sandbox)
            sandbox.killed = victims

    def _release(self, sandbox: _Sandbox) -> None:
        self._ending.remove(sandbox)
        self._emptying.pop(sandbox, None)
        self._forget(sandbox.channel.fileno())
        sandbox.channel.close()
        close_all([sandbox.init, sandbox.namespace])
        sandbox.tell_session(EMPTY)
        os.close(sandbox.progress)


def _living_processes() -> tuple[dict[int, list[tuple[int, int, int]]], bool]:
    """The start time, pid and group of each, by its root; and False if a first process is dying.

    That one's parent is outside, so only here does it show that it has orphans still to leave us.
    """
    found: dict[int, list[tuple[int, int, int]]] = {}
    certain = True
    for pid in all_processes(_PROC):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            fields = process_fields(pid, _PROC)
            if (root := _root_of(pid)) is not None:
                found.setdefault(root, []).append((int(fields[_START_TIME]), pid, int(fields[_GROUP])))
            elif fields[_PARENT] == b"0" and not _is_dead(pid):
                certain = False
    return found, certain


def _kill(pid: int, group: int) -> None:
    """Each command has a session of its own, so its groups hold no stranger. A group cannot outrun this."""
    for target in (-group, pid) if group > 1 else (pid,):
        with contextlib.suppress(ProcessLookupError):
            os.kill(target, signal.SIGKILL)


def _root_of(pid: int) -> int | None:
    if (root := root_mount(pid, _PROC)) is not None:
        return root
    # Its first thread may have ended alone.
    threads = f"{_PROC}/{pid}/task"
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for thread in all_processes(threads):
            if (root := root_mount(thread, threads)) is not None:
                return root
    return None


def _is_child(pid: int) -> bool:
    try:
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT | ALL_CHILDREN)
    except ChildProcessError:
        return False
    return True


def _is_dead(pid: int) -> bool:
    fields = process_fields(pid, _PROC)
    return fields[0] == b"Z" and fields[_THREADS] == b"1"
