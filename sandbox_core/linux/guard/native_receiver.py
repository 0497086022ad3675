"""Takes a guard's trapped calls in C, and clears the folders in which Python has allowed a write."""

import ctypes
import math
import time
from collections.abc import Sequence

from ...gatekeeper import Gatekeeper, recorder_of
from ...policy.clearance import Clearance, fold
from ...policy.model import Policy
from ...policy.protected import protection
from ...policy.types import Action, Request
from ..syscalls import failure
from . import listener
from .call import GuardContext
from .native import library
from .native.tables import tables_for
from .receiver import Event

# Each is compared with every path. When there are this many, the oldest is forgotten.
MAX_ROOTS = 64
_MAX_REMEMBERED = 4096
# How long after opening a protected file a command may be expected to write it.
_WARY_SECONDS = 2
_EVENTS = (Event.IDLE, None, Event.WOKEN, Event.HUNG_UP)


class NativeReceiver:
    def __init__(self, context: GuardContext, wakeup: int, compiled: ctypes.CDLL, group: object) -> None:
        self._context, self._compiled, self._group = context, compiled, group
        self._guard = compiled.sandgate_guard_new(
            context.listener.descriptor, wakeup, group, listener.LOSES_ANSWERS
        )
        if not self._guard:
            raise MemoryError
        self._call = ctypes.create_string_buffer(listener.NOTIFICATION.size)
        # What the roots were cleared under.
        self._basis: tuple[Gatekeeper | None, Policy | None, int] = (None, None, 0)
        self._roots: list[tuple[str, str, str]] = []
        self._refused: set[str] = set()
        self._cleared: library.Cleared | None = None
        self._wary_until = 0.0

    def close(self) -> None:
        self._compiled.sandgate_guard_free(self._guard)

    def next(self, milliseconds: float | None) -> Event | tuple[int, ...]:
        cleared = ctypes.byref(self._cleared) if self._cleared and self._renew() else None
        timeout = -1 if milliseconds is None else math.ceil(milliseconds)
        if (outcome := self._compiled.sandgate_serve(self._guard, cleared, timeout, self._call)) < 0:
            raise failure(-outcome)
        return _EVENTS[outcome] or listener.NOTIFICATION.unpack(self._call)

    def learn(self, allowed: Sequence[Request]) -> None:
        """The first write under a rule is always Python's, which logs it."""
        writes = [request for request in allowed if request.action is Action.WRITE]
        if not writes or not self._context.has_own_umask:
            return
        self._renew()
        _, policy, epoch = self._basis
        if policy is None:
            return
        # A line added to git's config can protect the very next name, and only Python looks for that.
        if any(write.change is None and protection(policy, write.target) for write in writes):
            self._roots, self._cleared, self._wary_until = [], None, time.monotonic() + _WARY_SECONDS
        if time.monotonic() < self._wary_until:
            return
        clearance, rules = tables_for(policy)
        for write in writes:
            if root := self._new_root(policy, clearance, write.target):
                self._roots = [*self._roots[1 - MAX_ROOTS :], root]
                self._cleared = library.cleared(rules, self._roots, epoch)

    def _renew(self) -> bool:
        """False if what was cleared has lapsed. The epoch comes first, so a later change is never missed."""
        epoch, gatekeeper = self._compiled.sandgate_group_epoch(self._group, 0), self._context.gatekeeper
        basis = (gatekeeper, gatekeeper.policy if gatekeeper else None, epoch)
        if basis == self._basis:
            return True
        self._basis, self._roots, self._refused, self._cleared = basis, [], set(), None
        self._compiled.sandgate_guard_record(self._guard, ctypes.byref(recorder_of(gatekeeper).ledger))
        return False

    def _new_root(self, policy: Policy, clearance: Clearance, path: str) -> tuple[str, str, str] | None:
        for folder in clearance.folders_above(path):
            if any(host == folder for _, host, _ in self._roots):
                return None
            if folder in self._refused:
                continue
            if not clearance.clears(policy, folder):
                if len(self._refused) < _MAX_REMEMBERED:
                    self._refused.add(folder)
            elif inside := self._context.mounts.settled_name(folder):
                return inside, folder, fold(folder)
        return None
