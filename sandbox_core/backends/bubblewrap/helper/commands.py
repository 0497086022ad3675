"""Running commands, one after another.

A command is over when its first process has ended, and the keeper has none of its orphans left.
The sandbox then serves the next, unless the command had a terminal.
"""

import contextlib
import os
import select
import signal

from ...start.child import Order, become, lead_session
from .channel import AWAIT_EMPTY, CLOSED, EMPTY, ENDED, EXITED, RUN, Channel, close_all
from .forking import ALL_CHILDREN, child_signals, report
from .spawn import Spawn, can_start


class CommandLoop:
    def __init__(self, channel: Channel, keeper: Channel, *, native: bool, bound: list[bytes]) -> None:
        """`bound` has the folders that are ordinary mounts."""
        self._bound = bound
        self._channel, self._keeper, self._native = channel, keeper, native
        self._events = select.poll()
        self._spawn: Spawn | None = None
        self._wakeups = child_signals()
        self._first: int | None = None
        # The first process's status, until the session has it.
        self._status = b""
        self._has_terminal = False

    def serve(self) -> None:
        for source in (self._channel.fileno(), self._keeper.fileno(), self._wakeups):
            self._events.register(source, select.POLLIN)
        while True:
            ready = dict(self._events.poll())
            if self._spawn:
                ready.pop(self._spawn.pipe, None)
            for descriptor in ready:
                if descriptor == self._wakeups:
                    if signal.SIGHUP in os.read(self._wakeups, 4096):
                        self._signal(signal.SIGHUP)
                    self._reap()
                    continue
                from_keeper = descriptor == self._keeper.fileno()
                kind, data, streams = (self._keeper if from_keeper else self._channel).receive()
                if kind == CLOSED:
                    return
                if from_keeper:
                    self._report(empty=kind == EMPTY)
                elif kind == RUN:
                    self._start(Order(data, streams))
                else:
                    self._signal(int(data))
            self._follow_spawn()

    def _start(self, order: Order) -> None:
        if not (self._native and can_start(order)):
            self._fork(order)
            return
        self._spawn = Spawn(order, in_bound_folder=order.cwd in self._bound)
        self._first = self._spawn.pid if self._spawn.pid > 0 else None
        self._events.register(self._spawn.pipe, select.POLLIN)

    def _follow_spawn(self) -> None:
        """Once its program runs, let go of its streams. If it could not run that, try the slow way."""
        if not (spawn := self._spawn) or not spawn.settled():
            return
        self._spawn = None
        self._events.unregister(spawn.pipe)
        os.close(spawn.pipe)
        if not spawn.failed:
            close_all(spawn.order.streams)
            return
        if self._first is not None:
            os.waitpid(self._first, 0)
        self._fork(spawn.order)
        # The first child may have been on its way out when these came.
        for number in spawn.signals:
            self._signal(number)

    def _fork(self, order: Order) -> None:
        try:
            if order.terminal is not None:
                self._take_terminal(order.terminal)
            child = os.fork()
        except OSError as error:
            report(self._channel, error)
            raise SystemExit from None
        if child == 0:
            become(order, parent_has_terminal=True)
        close_all([*order.streams, *order.cgroups])
        self._first = child

    def _take_terminal(self, terminal: int) -> None:
        """We lead the terminal's session. If the command did, its exit would hang up on its jobs."""
        self._has_terminal = True
        lead_session(terminal)
        signal.signal(signal.SIGHUP, lambda *_: None)

    def _signal(self, number: int) -> None:
        """Only until the first process is reaped. After that its pid may go to one of the host's."""
        if self._spawn:
            self._spawn.signals.append(number)
        if self._first is not None:
            with contextlib.suppress(OSError):  # it has ended, or the number is no signal
                try:
                    os.killpg(self._first, number)
                except ProcessLookupError:  # it has not made its group yet
                    os.kill(self._first, number)

    def _reap(self) -> None:
        while self._first is not None:
            child, how = os.waitpid(self._first, os.WNOHANG | os.WUNTRACED | ALL_CHILDREN)
            if child == 0:
                return
            if not os.WIFSTOPPED(how):
                self._first = None
                self._follow_spawn()
                if self._first is not None:
                    continue
                self._status = b"%d" % os.waitstatus_to_exitcode(how)
                with contextlib.suppress(ConnectionError):  # the loop will find that the keeper is gone
                    self._keeper.send(AWAIT_EMPTY)
            elif os.WSTOPSIG(how) == signal.SIGTSTP:
                self._signal(signal.SIGCONT)  # there is no shell here to resume it after Ctrl-Z

    def _report(self, empty: bool) -> None:
        status, self._status = self._status, b""
        if empty:
            self._channel.send(ENDED, (b"-" if self._has_terminal else b"+") + status)
        else:
            self._channel.send(EXITED, status)
