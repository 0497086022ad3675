"""A session's sandboxes: the spare that waits for the next command, and the watch over busy ones."""

import contextlib
import os
import select
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from ...errors import BackendError
from ...faults import log_fault
from ...policy.model import Policy
from .access_groups import AccessGroup
from .copies import Copies
from .layout import Layouts
from .plan import Plan
from .runtime import Runtime
from .sandbox import BwrapSandbox

MAX_IDLE = 4

# How often running commands are checked against the disk, where no event tells of a change.
_CHECK_SECONDS = 0.2
# Checks that would take more than this share of a core are spaced out.
_CHECK_SHARE = 0.005
_LONGEST_CHECK_SECONDS = 2
_EVENT_BATCH_SECONDS = 0.02
_TRIM_SECONDS = 5
_CLOSE_SECONDS = 15
_UNWATCHED = "The command was ended: its sandbox could not be checked against the disk. Run it again."


class Pool:
    def __init__(self, runtime: Runtime, copies: Copies) -> None:
        self.layouts = Layouts(runtime.features, copies)
        self._runtime = runtime
        self._lock = threading.RLock()
        self._builders = threading.Semaphore(2 * (os.cpu_count() or 1))
        self._all: set[BwrapSandbox] = set()
        # The most recently used is last.
        self._idle: list[BwrapSandbox] = []
        self._spare_for: Policy | None = None
        self._last_policy: Policy | None = None
        self._closed = threading.Event()
        self._asleep = True
        self._last_used = 0.0
        self._wakeup = os.eventfd(0, os.EFD_CLOEXEC | os.EFD_NONBLOCK)
        self._worker = ThreadPoolExecutor(1, "binder")
        # Its thread starts now: one that a guard started would lack capabilities, and see another disk.
        self._worker.submit(lambda: None)
        self._watcher = threading.Thread(target=self._watch, name="sandbox watcher", daemon=True)
        self._watcher.start()

    def prepare(self, policy: Policy) -> None:
        plan, group = self.layouts.plan(policy), self._runtime.groups.group_for(policy)
        with self._lock:
            if self._find(plan, group) is None:
                self._add_idle(self._build(plan, group, policy))

    def take(self, policy: Policy, group: AccessGroup) -> BwrapSandbox:
        """A built sandbox for this policy and the disk as it is now."""
        if spare := self._take_spare(self.layouts.plan(policy), group):
            return spare
        # In a burst of commands, most of those that queue here find a sandbox given back.
        with self._builders:
            plan = self.layouts.plan(policy)
            sandbox = self._take_spare(plan, group) or self._build(plan, group, policy)
            sandbox.wait_until_built()
            return sandbox

    def _take_spare(self, plan: Plan, group: AccessGroup) -> BwrapSandbox | None:
        with self._lock:
            if (spare := self._find(plan, group)) is None:
                return None
            self._idle.remove(spare)
        # It was started a while ago, so its failure may be over: a new one decides.
        with contextlib.suppress(BackendError):
            spare.wait_until_built()
            if spare.is_fit_to_run():
                return spare
        spare.close()
        return None

    def now_running(self, policy: Policy) -> None:
        """The spare is replaced only at the next check. By then most commands have given theirs back."""
        with self._lock:
            self._spare_for = self._last_policy = policy
            self._wake()

    def follow_policies(self) -> None:
        plan_for = cache(self.layouts.plan)
        with self._lock:
            sandboxes = list(self._all)
        for sandbox in sandboxes:
            sandbox.follow_policy(plan_for)

    def close(self) -> None:
        with self._lock:
            if self._closed.is_set():
                return
            self._closed.set()
            os.eventfd_write(self._wakeup, 1)
            self.layouts.stop()
            sandboxes = list(self._all)
        for sandbox in sandboxes:
            sandbox.close()
        deadline = time.monotonic() + _CLOSE_SECONDS
        for sandbox in sandboxes:
            sandbox.gone.wait(deadline - time.monotonic())
        self._watcher.join()
        self._worker.shutdown()
        self.layouts.close()
        os.close(self._wakeup)

    def _find(self, plan: Plan, group: AccessGroup) -> BwrapSandbox | None:
        for sandbox in self._idle[::-1]:
            if not sandbox.is_intact():
                self._idle.remove(sandbox)
                sandbox.close()
        in_group = [sandbox for sandbox in self._idle[::-1] if sandbox.group is group]
        fitting = [sandbox for sandbox in in_group if sandbox.plan is plan or sandbox.plan == plan]
        return max(fitting, key=lambda sandbox: sandbox.built, default=None)

    def _build(self, plan: Plan, group: AccessGroup, policy: Policy) -> BwrapSandbox:
        with self._lock:
            if self._closed.is_set():
                raise BackendError("The sandbox has been closed.")
            try:
                sandbox = BwrapSandbox(
                    self._runtime,
                    plan,
                    group,
                    policy,
                    layouts=self.layouts,
                    worker=self._worker,
                    on_idle=self._add_idle,
                    on_gone=self._forget,
                )
            except OSError as error:
                raise BackendError(f"Cannot start a sandbox: {error.strerror}. Try again.") from None
            self._all.add(sandbox)
            return sandbox

    def _add_idle(self, sandbox: BwrapSandbox) -> None:
        with self._lock:
            self._idle.append(sandbox)
            self._trim(MAX_IDLE)
            self._wake()

    def _forget(self, sandbox: BwrapSandbox) -> None:
        with self._lock:
            self._all.discard(sandbox)
            if sandbox in self._idle:
                self._idle.remove(sandbox)

    def _trim(self, most: int) -> None:
        while len(self._idle) > most:
            self._idle.pop(0).close()

    def _wake(self) -> None:
        self._last_used = time.monotonic()
        if self._asleep and not self._closed.is_set():
            self._asleep = False
            os.eventfd_write(self._wakeup, 1)

    def _watch(self) -> None:
        while not self._closed.is_set():
            try:
                self._watch_until_closed()
            except Exception:  # noqa: BLE001
                log_fault("watching the sandboxes")
                # Unwatched, a running command could read a new match for a deny glob.
                with self._lock:
                    sandboxes = list(self._all)
                for sandbox in sandboxes:
                    sandbox.close(BackendError(_UNWATCHED))
                self._closed.wait(_CHECK_SECONDS)

    def _watch_until_closed(self) -> None:
        events = select.poll()
        events.register(self._wakeup, select.POLLIN)
        events.register(self.layouts, select.POLLIN)
        due = 0.0
        while not self._closed.is_set():
            ready = dict(events.poll(None if self._asleep else max(0, due - time.monotonic()) * 1000))
            if self._wakeup in ready:
                os.eventfd_read(self._wakeup)
                due = time.monotonic() + _CHECK_SECONDS
            elif ready:
                if self.layouts.take_events():
                    self.follow_policies()
                    self._replace_spare_soon()
                self._closed.wait(_EVENT_BATCH_SECONDS)
            if not self._asleep and time.monotonic() >= due:
                started = time.thread_time()
                self._check()
                pause = (time.thread_time() - started) / _CHECK_SHARE
                due = time.monotonic() + min(max(pause, _CHECK_SECONDS), _LONGEST_CHECK_SECONDS)

    def _replace_spare_soon(self) -> None:
        """Only once between two commands, since matches such as `*.log` may come and go all day."""
        with self._lock:
            if self._last_policy:
                self._spare_for, self._last_policy = self._last_policy, None
                self._wake()

    def _check(self) -> None:
        self.follow_policies()
        with self._lock:
            policy, self._spare_for = self._spare_for, None
        if policy:
            with contextlib.suppress(BackendError):  # the next command will report it
                self.prepare(policy)
        with self._lock:
            if time.monotonic() > self._last_used + _TRIM_SECONDS:
                self._trim(1)
                self._asleep = not any(sandbox.process for sandbox in self._all)
