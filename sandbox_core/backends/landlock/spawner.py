"""The helper process that starts commands, and sees that none outlives its session.

Run as a script, with no other part of Sandgate but `syscalls.py`. For each order it forks a
supervisor, which forks the command. With no PID namespace to rely on, the supervisor adopts all
that the command leaves behind, and kills it once the session hangs up or dies.

An order is one byte and six descriptors: the command's line to the session, the plan (marshalled),
a Landlock ruleset, and stdin, stdout and stderr. On that line the session hears the
supervisor's pid, then `L` with the listener or `failed REASON`, then `exited STATUS`. It may send
signal numbers.
"""

import contextlib
import errno
import fcntl
import marshal
import os
import select
import signal
import socket
import sys
import termios
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from ...linux import syscalls
else:
    sys.path.append(os.path.join(os.path.dirname(__file__), os.pardir, os.pardir, "linux"))
    import syscalls

    sys.path.pop()

DESCRIPTORS_IN_ORDER = 6
_NOT_FOUND, _NOT_RUNNABLE, _NOT_STARTED = 127, 126, 125


def descendants() -> dict[int, int]:
    """Each process below this one, with its group."""
    children: dict[int, list[tuple[int, int]]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb", buffering=0) as file:
            parent, group = map(int, file.read(1024).rpartition(b")")[2].split()[1:3])
            children.setdefault(parent, []).append((int(name), group))
    found, pending = {}, [os.getpid()]
    while pending:
        for pid, group in children.pop(pending.pop(), ()):
            found[pid] = group
            pending.append(pid)
    return found


def kill_descendants() -> None:
    """Whole groups go at once, so that a process cannot keep ahead by forking."""
    for pid, group in descendants().items():
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGKILL)
        if group > 1 and group != os.getpgrp():
            with contextlib.suppress(OSError):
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


def confine(line: socket.socket, plan: dict[str, Any], ruleset: int, stdio: list[int]) -> None:
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.setsid()
    for place, descriptor in enumerate(stdio):
        os.dup2(descriptor, place)
    if plan["terminal"] and (terminals := [number for number in range(3) if os.isatty(number)]):
        fcntl.ioctl(terminals[0], termios.TIOCSCTTY, 0)
    os.chdir(plan["cwd"])
    os.umask(plan["umask"])
    syscalls.drop_capabilities()
    syscalls.landlock_restrict_self(ruleset)
    syscalls.install_and_send_listener(plan["trap"], line.fileno())
    syscalls.install_filter(plan["deny"])


def execute(argv: list[bytes], env: dict[bytes, bytes]) -> NoReturn:
    folders = [b""] if b"/" in argv[0] else env.get(b"PATH", os.defpath.encode()).split(b":")
    status, reason = _NOT_FOUND, "command not found"
    for program in (os.path.join(folder, argv[0]) for folder in folders if argv[0]):
        try:
            os.execve(program, argv, env)
        except OSError as error:
            if error.errno == errno.ENOEXEC:  # As in a shell, a script needs no #! line.
                with contextlib.suppress(OSError):
                    os.execve("/bin/sh", [b"sh", program, *argv[1:]], env)
            if os.path.exists(program):
                status, reason = _NOT_RUNNABLE, os.strerror(error.errno or errno.EIO)
    with contextlib.suppress(OSError):
        os.write(2, b"sandgate: %s: %s\n" % (argv[0], reason.encode()))
    os._exit(status)


def start_command(line: socket.socket, plan_file: int, ruleset: int, stdio: list[int]) -> int:
    if pid := os.fork():
        return pid
    try:
        plan = marshal.loads(os.pread(plan_file, os.fstat(plan_file).st_size, 0))
        confine(line, plan, ruleset, stdio)
        execute(plan["argv"], plan["env"])
    except OSError as error:
        line.send(b"failed " + str(error).encode(errors="replace"))
    finally:
        os._exit(_NOT_STARTED)


def supervise(spawner: int, line: socket.socket, plan_file: int, ruleset: int, stdio: list[int]) -> None:
    signals = watch_signals()
    syscalls.prctl(syscalls.PR_SET_CHILD_SUBREAPER, 1)
    syscalls.prctl(syscalls.PR_SET_PDEATHSIG, signal.SIGTERM)
    if os.getppid() != spawner:
        return
    with contextlib.suppress(OSError):
        line.send(b"%d" % os.getpid())
    first = start_command(line, plan_file, ruleset, stdio)
    for descriptor in (plan_file, ruleset, *stdio):
        os.close(descriptor)
    ending = False
    while True:
        if ending:
            kill_descendants()
        ready = select.select(
            [signals] if ending else [signals, line.fileno()], [], [], 0.05 if ending else None
        )[0]
        if signals in ready and signal.SIGTERM in os.read(signals, 4096):
            ending = True
        if line.fileno() in ready and not relay_signal(line, first):
            ending = True
        ended, any_left = reap()
        if first in ended:
            with contextlib.suppress(OSError):
                line.send(b"exited %d" % ended[first])
        if not any_left:
            return


def relay_signal(line: socket.socket, group: int) -> bool:
    """False once the session has hung up."""
    try:
        message = line.recv(16)
    except OSError:
        return False
    # Once the group is empty, its number may go to a stranger.
    if message and group in descendants().values():
        with contextlib.suppress(OSError):
            os.killpg(group, int(message))
    return bool(message)


def fork_supervisor(orders: socket.socket, signals: int, descriptors: list[int]) -> int:
    spawner = os.getpid()
    if pid := os.fork():
        return pid
    status = 1
    try:
        orders.close()
        os.close(signals)
        # It stays open until this process is gone, which is how the session learns of the end.
        line = socket.socket(fileno=descriptors[0])
        supervise(spawner, line, descriptors[1], descriptors[2], descriptors[3:])
        status = 0
    finally:
        os._exit(status)


def serve(orders: socket.socket, signals: int) -> None:
    """Returns when the session has gone, or a supervisor was killed and left its command unwatched."""
    supervisors = set()
    while True:
        ready = select.select([orders.fileno(), signals], [], [])[0]
        if signals in ready and signal.SIGTERM in os.read(signals, 4096):
            return
        for pid, status in reap()[0].items():
            if pid in supervisors and status != 0:
                return
            supervisors.discard(pid)
        if orders.fileno() in ready:
            message, descriptors, _, _ = socket.recv_fds(orders, 1, DESCRIPTORS_IN_ORDER)
            if not message:
                return
            for descriptor in descriptors:
                os.set_inheritable(descriptor, False)
            if len(descriptors) == DESCRIPTORS_IN_ORDER:
                with contextlib.suppress(
                    BlockingIOError
                ):  # Too many processes: the session sees its line close.
                    supervisors.add(fork_supervisor(orders, signals, descriptors))
            for descriptor in descriptors:
                os.close(descriptor)


def main() -> None:
    orders = socket.socket(fileno=os.dup(0))
    os.dup2(1, 0)
    # Commands must not inherit what the session ignores or blocks.
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, signal.SIGPIPE}:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    signals = watch_signals()
    syscalls.prctl(syscalls.PR_SET_CHILD_SUBREAPER, 1)
    try:
        serve(orders, signals)
    finally:
        orders.close()
        while reap()[1]:
            kill_descendants()
            if select.select([signals], [], [], 0.05)[0]:
                os.read(signals, 4096)


if __name__ == "__main__":
    main()
