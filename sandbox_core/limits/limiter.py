"""Holding each command to its limits: in a cgroup where there is one, and otherwise by measuring."""

import contextlib
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from typing import Protocol

from ..faults import log_fault
from ..policy.limits import Limits, Resource
from . import delegation
from .cgroup import Cgroup, Parents
from .meter import Meter, Reading, measure

_CGROUP_PAUSE = 0.1
_CLOSE_SECONDS = 5
# What the user's other programs may start while a command runs, before its backstop is in their way.
_SPARE_TASKS = 4096


class Limited(Protocol):
    ended: Future[None]

    def kill(self) -> None: ...

    def meter(self) -> Meter: ...


class Watch:
    """One command's. Start the command with `cgroups` and `most_tasks`, then `follow()` it or `close()`."""

    def __init__(self, limits: Limits, cgroup: Cgroup | None) -> None:
        self.limits = limits
        self.cgroups = tuple(cgroup.entrances) if cgroup else ()
        self.most_tasks = None if cgroup else _backstop(limits)
        # Set before the command is killed. None means that it could not be watched.
        self.stopped: Future[Resource | None] = Future()
        self.closed: Future[None] = Future()
        self._cgroup = cgroup
        self._lock = threading.RLock()

    def follow(self, process: Limited) -> None:
        threading.Thread(target=self._follow, args=(process,), name="limits", daemon=True).start()

    def has_stopped(self) -> bool:
        """The kernel may have acted since the last look."""
        with self._lock:
            if self._cgroup and (exceeded := self._cgroup.exceeded()):
                self._stop(exceeded)
            return self.stopped.done()

    def close(self) -> None:
        with self._lock:
            cgroup, self._cgroup = self._cgroup, None
        if cgroup:
            cgroup.remove()
        self.closed.set_result(None)

    def _stop(self, exceeded: Resource | None) -> None:
        with self._lock:
            if not self.stopped.done():
                self.stopped.set_result(exceeded)

    def _follow(self, process: Limited) -> None:
        try:
            if cgroup := self._cgroup:
                self._watch(process, lambda: Reading(cgroup.exceeded(), _CGROUP_PAUSE))
                self.has_stopped()
            else:
                with contextlib.closing(process.meter()) as meter:
                    self._watch(process, lambda: measure(meter, self.limits))
                    if self.stopped.done():
                        meter.kill_strays()
        except Exception:  # noqa: BLE001
            # One that is just ending may already have lost its sandbox.
            if not wait([process.ended], _CGROUP_PAUSE).done:
                log_fault("watching a command's limits")
                self._stop(None)
                process.kill()
        finally:
            if self._cgroup:
                wait([process.ended])
            self.close()

    def _watch(self, process: Limited, read: Callable[[], Reading]) -> None:
        while True:
            reading = read()
            # What was measured after its end may be the sandbox's next command.
            if process.ended.done():
                return
            if reading.exceeded:
                self._stop(reading.exceeded)
                process.kill()
                return
            if wait([process.ended], reading.pause).done:
                return


class Limiter:
    """A session's. It touches nothing until a command has limits."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._lock = threading.Lock()
        self._cleanup = contextlib.ExitStack()
        self._parents: Parents | None = None
        self._why_measured = ""
        self._watches: set[Watch] = set()

    def describe(self, limits: Limits) -> str:
        """What the limits are, and which way they are enforced."""
        if self._find():
            return f"{limits} for each command, enforced by a cgroup"
        return f"{limits} for each command, measured and stopped, since {self._why_measured}"

    def watch(self, limits: Limits) -> Watch:
        cgroup = None
        if parents := self._find():
            try:
                cgroup = Cgroup(parents, limits)
            except OSError as error:
                self._why_measured = f"a cgroup could not be made: {error.strerror}"
                self._parents = None
        watch = Watch(limits, cgroup)
        self._watches.add(watch)
        watch.closed.add_done_callback(lambda _: self._watches.discard(watch))
        return watch

    def close(self) -> None:
        """For when the commands have been ended."""
        wait([watch.closed for watch in self._watches.copy()], _CLOSE_SECONDS)
        with self._lock:
            self._parents, self._why_measured = None, "the session is stopping"
            self._cleanup.close()

    def _find(self) -> Parents | None:
        with self._lock:
            if not self._parents and not self._why_measured:
                try:
                    self._parents = delegation.find(self._environ, self._cleanup)
                except delegation.NoCgroup as reason:
                    self._why_measured = str(reason)
                    self._cleanup.close()
            return self._parents


def _backstop(limits: Limits) -> int | None:
    """For RLIMIT_NPROC, in case a fork bomb starves the watcher. That counts all of the user's tasks."""
    if not limits.processes or sys.platform != "linux":
        return None
    with open("/proc/loadavg") as load:
        on_machine = int(load.read().split()[3].partition("/")[2])
    return on_machine + limits.processes + _SPARE_TASKS
