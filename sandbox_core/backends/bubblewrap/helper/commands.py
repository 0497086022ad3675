"""Running commands as process 1, one after another.

A command is over when we have no children left. The sandbox then serves the next, unless the
command changed something that the next would inherit.
"""

import contextlib
import os
import resource
import select
import signal

from ...start.child import Order, become, lead_session
from .channel import CLOSED, ENDED, EXITED, RUN, Channel, close_all
from .forking import report

_ALL_CHILDREN = 0x40000000
_RESOURCE_LIMITS = 16


class CommandLoop:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._wakeups, waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._busy = False
        self._group = 0
        self._first_is_running = False
        self._has_terminal = False
        self._initial_state = _lasting_state()

    def serve(self) -> None:
        events = select.poll()
        events.register(self._channel, select.POLLIN)
        events.register(self._wakeups, select.POLLIN)
        while True:
            for descriptor, _ in events.poll():
                if descriptor == self._wakeups:
                    if signal.SIGHUP in os.read(self._wakeups, 4096) and self._first_is_running:
                        self._signal(signal.SIGHUP)
                    self._reap()
                    continue
                kind, data, streams = self._channel.receive()
                if kind == CLOSED:
                    return
                if kind == RUN:
                    self._start(Order(data, streams))
                elif self._busy:
                    self._signal(int(data))

    def _start(self, order: Order) -> None:
        try:
            if order.terminal is not None:
                self._take_terminal(order.terminal)
            child = os.fork()
        except OSError as error:
            report(self._channel, error)
            raise SystemExit from None
        if child == 0:
            become(order, parent_has_terminal=True)
        close_all(order.streams)
        self._group, self._busy, self._first_is_running = child, True, True

    def _take_terminal(self, terminal: int) -> None:
        """We lead the terminal's session. If the command did, its exit would hang up on its jobs."""
        self._has_terminal = True
        lead_session(terminal)
        signal.signal(signal.SIGHUP, lambda *_: None)

    def _signal(self, number: int) -> None:
        with contextlib.suppress(OSError):  # it has ended, or the number is no signal
            try:
                os.killpg(self._group, number)
            except ProcessLookupError:
                if self._first_is_running:  # it has not made its group yet
                    os.kill(self._group, number)

    def _reap(self) -> None:
        status = b""
        while self._busy:
            try:
                child, how = os.waitpid(-1, os.WNOHANG | os.WUNTRACED | _ALL_CHILDREN)
            except ChildProcessError:
                self._busy = False
                reusable = not self._has_terminal and _lasting_state() == self._initial_state
                self._channel.send(ENDED, (b"+" if reusable else b"-") + status)
                return
            if child == 0:
                break
            if child != self._group or not self._first_is_running:
                continue
            if not os.WIFSTOPPED(how):
                self._first_is_running = False
                status = b"%d" % os.waitstatus_to_exitcode(how)
            elif os.WSTOPSIG(how) == signal.SIGTSTP:
                self._signal(signal.SIGCONT)  # there is no shell here to resume it after Ctrl-Z
        if status:
            self._channel.send(EXITED, status)


def _lasting_state() -> object:
    """All that one command could change here, and the next would inherit."""
    try:
        shared_objects = []
        for kind in ("shm", "sem", "msg"):
            with contextlib.suppress(FileNotFoundError), open(f"/proc/sysvipc/{kind}", "rb", 0) as table:
                shared_objects.append(table.read(4096))
        return (
            shared_objects,
            os.listdir("/dev/shm"),
            os.stat("/dev/shm").st_mode,
            os.getpriority(os.PRIO_PROCESS, 0),
            os.sched_getscheduler(0),
            os.sched_getaffinity(0),
            [resource.getrlimit(limit) for limit in range(_RESOURCE_LIMITS)],
        )
    except OSError:
        return object()  # equal to nothing, so the sandbox is not used again
