"""The helper process that starts commands, and sees that none outlives its session.

For each request it forks a supervisor, which forks the command. With no PID namespace to rely on,
the supervisor adopts all that the command leaves behind, and kills it once the session hangs up or dies.

A request is one byte and some descriptors: the command's channel to the session, a file with its order
and seccomp filters, a Landlock ruleset, stdin, stdout and stderr, and any cgroups. On that channel the
session hears the supervisor's pid, then `L` with the listener or `failed REASON`, then `exited STATUS`.
It may send signal numbers.
"""

import contextlib
import marshal
import os
import select
import signal
import socket
from collections.abc import Callable

from ...linux import syscalls
from ...linux.guard.proc import descendants
from ..start.child import MAX_DESCRIPTORS, NOT_STARTED, Order, become, reset_signals
from ..start.terminal import fork_on_terminal, wait_for

_FEWEST_DESCRIPTORS, _MOST_DESCRIPTORS = 6, 3 + MAX_DESCRIPTORS
# It has ended, or has run a program that is not ours to signal.
_OUT_OF_REACH = (ProcessLookupError, PermissionError)


def kill_descendants() -> None:
    """Whole groups go at once, so that a process cannot keep ahead by forking."""
    for pid, group in descendants(os.getpid()).items():
        with contextlib.suppress(*_OUT_OF_REACH):
            os.kill(pid, signal.SIGKILL)
        if group > 1 and group != os.getpgrp():
            with contextlib.suppress(*_OUT_OF_REACH):
                os.killpg(group, signal.SIGKILL)


def watch_signals() -> int:
    """A descriptor from which the numbers of SIGCHLD and SIGTERM can be read."""
    reader, writer = os.pipe2(os.O_CLOEXEC | os.O_NONBLOCK)
    if (inherited := signal.set_wakeup_fd(writer, warn_on_full_buffer=False)) >= 0:
        os.close(inherited)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    return reader


def reap() -> tuple[dict[int, int], bool]:
    """The statuses of the children that have ended, and whether any child is left."""
    ended: dict[int, int] = {}
    try:
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            ended[child[0]] = os.waitstatus_to_exitcode(child[1])
    except ChildProcessError:
        return ended, False
    return ended, True


def confine(channel: socket.socket, ruleset: int, trap: bytes, deny: bytes) -> None:
    try:
        syscalls.drop_capabilities()
        syscalls.landlock_restrict_self(ruleset)
        syscalls.install_and_send_listener(trap, channel.fileno())
        syscalls.install_filter(deny)
    except OSError as error:
        channel.send(b"failed " + str(error).encode(errors="replace"))
        os._exit(NOT_STARTED)


def start_command(channel: socket.socket, job_file: int, ruleset: int, streams: list[int]) -> int:
    encoded, trap, deny = marshal.loads(os.pread(job_file, os.fstat(job_file).st_size, 0))
    order = Order(encoded, streams)

    def run() -> None:
        become(order, parent_has_terminal=True, when_ready=lambda: confine(channel, ruleset, trap, deny))

    if order.terminal is not None:
        return start_on_terminal(channel, order.terminal, run)
    if (pid := os.fork()) == 0:
        run()
    return pid


def start_on_terminal(channel: socket.socket, terminal: int, run: Callable[[], None]) -> int:
    """A process in between leads the session. If we did, the command could join our group and stop us."""
    reader, writer = os.pipe()
    if os.fork() == 0:
        try:
            if (command := fork_on_terminal(terminal)) == 0:
                os.write(writer, b"%d" % os.getpid())
                run()
            os.close(writer)
            channel.send(b"exited %d" % wait_for(command, terminal))
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb", buffering=0) as pid:
        return int(pid.read(16) or 0)


def supervise(spawner: int, channel: socket.socket, job_file: int, ruleset: int, streams: list[int]) -> None:
    signals = watch_signals()
    syscalls.prctl(syscalls.PR_SET_CHILD_SUBREAPER, 1)
    syscalls.prctl(syscalls.PR_SET_PDEATHSIG, signal.SIGTERM)
    if os.getppid() != spawner:
        return
    with contextlib.suppress(ConnectionError):
        channel.send(b"%d" % os.getpid())
    first = start_command(channel, job_file, ruleset, streams)
    for descriptor in (job_file, ruleset, *streams):
        os.close(descriptor)
    ending = False
    while True:
        if ending:
            kill_descendants()
        ready = select.select(
            [signals] if ending else [signals, channel.fileno()], [], [], 0.05 if ending else None
        )[0]
        if signals in ready and signal.SIGTERM in os.read(signals, 4096):
            ending = True
        if channel.fileno() in ready and not relay_signal(channel, first):
            ending = True
        ended, any_left = reap()
        if first in ended:
            with contextlib.suppress(ConnectionError):
                channel.send(b"exited %d" % ended[first])
        if not any_left:
            return


def relay_signal(channel: socket.socket, group: int) -> bool:
    """False once the session has hung up."""
    try:
        message = channel.recv(16)
    except ConnectionError:
        return False
    # Once the group is empty, its number may go to a stranger.
    if message and group and group in descendants(os.getpid()).values():
        with contextlib.suppress(OSError):  # also for a number that is no signal
            os.killpg(group, int(message))
    return bool(message)


def fork_supervisor(requests: socket.socket, signals: int, descriptors: list[int]) -> int:
    spawner = os.getpid()
    if pid := os.fork():
        return pid
    status = 1
    try:
        requests.close()
        os.close(signals)
        # It stays open until this process is gone, which is how the session learns of the end.
        channel = socket.socket(fileno=descriptors[0])
        supervise(spawner, channel, descriptors[1], descriptors[2], descriptors[3:])
        status = 0
    except Exception as error:  # noqa: BLE001
        os.write(2, b"sandgate: a command's supervisor failed: %a\n" % error)
    finally:
        os._exit(status)


def serve(requests: socket.socket, signals: int) -> None:
    """Returns when the session has gone, or a supervisor was killed and left its command unwatched."""
    supervisors = set()
    while True:
        ready = select.select([requests.fileno(), signals], [], [])[0]
        if signals in ready and signal.SIGTERM in os.read(signals, 4096):
            return
        for pid, status in reap()[0].items():
            if pid in supervisors and status != 0:
                return
            supervisors.discard(pid)
        if requests.fileno() in ready:
            message, descriptors, flags, _ = socket.recv_fds(requests, 1, _MOST_DESCRIPTORS)
            if not message:
                return
            for descriptor in descriptors:
                os.set_inheritable(descriptor, False)
            if len(descriptors) >= _FEWEST_DESCRIPTORS and not flags & socket.MSG_CTRUNC:
                # With too many processes, the session sees its channel close.
                with contextlib.suppress(BlockingIOError):
                    supervisors.add(fork_supervisor(requests, signals, descriptors))
            for descriptor in descriptors:
                os.close(descriptor)


def main() -> None:
    requests = socket.socket(fileno=os.dup(0))
    os.dup2(1, 0)
    reset_signals()
    signal.signal(signal.SIGPIPE, signal.SIG_IGN)
    signals = watch_signals()
    syscalls.prctl(syscalls.PR_SET_CHILD_SUBREAPER, 1)
    try:
        serve(requests, signals)
    finally:
        requests.close()
        while reap()[1]:
            kill_descendants()
            if select.select([signals], [], [], 0.05)[0]:
                os.read(signals, 4096)
