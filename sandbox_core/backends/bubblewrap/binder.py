"""When a running sandbox's mounts are brought up to date: just before a call that would notice.

The guard and the gate ask. The work is done on another thread, since the gate must go on
answering the helper's look-ups, and both have given up their capabilities.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from functools import partial

from ...errors import BackendError
from ...gatekeeper import Gatekeeper
from ...linux.fuse.callers import process_of
from ...linux.guard.mounts import Mounts
from ...policy.decide import decide
from ...policy.model import Policy
from ...policy.patterns import within
from ...policy.types import Action, Request
from .gate.server import Gate
from .live_mounts import LiveMounts
from .mount_space import MountSpace
from .plan import MountAccess, Plan
from .private_tmp import PrivateTmp


class Binder(Mounts):
    def __init__(
        self,
        plan: Plan,
        private_tmp: PrivateTmp,
        worker: Executor,
        *,
        space: MountSpace,
        live_mounts: LiveMounts,
        gate: Gate | None,
        follow_policy: Callable[[], None],
        on_fault: Callable[[BackendError], None],
    ) -> None:
        self._plan, self._private_tmp, self._worker = plan, private_tmp, worker
        self._space, self._binds, self._gate = space, live_mounts.binds, gate
        self._follow_policy, self._on_fault = follow_policy, on_fault
        self._gatekeeper: Gatekeeper | None = None
        # The policy that the mounts were last compared with. None once the disk has changed under it.
        self._followed: Policy | None = None

    def attach(self, gatekeeper: Gatekeeper | None, planned_for: Policy | None = None) -> None:
        self._gatekeeper, self._followed = gatekeeper, planned_for

    def on_host(self, path: str) -> str:
        return self._private_tmp.on_host(self._plan.stand_ins, path)

    def is_due(self, path: str, process: int | None = None) -> bool:
        """Whether `catch_up()` could change what this path leads to."""
        if (gatekeeper := self._gatekeeper) is None or not self._binds or not self._gate:
            return False
        if gatekeeper.policy is not self._followed:
            return True
        root = self._pending_around(path)
        return root is not None and self._gate.open_folders.is_free(root, process)

    def catch_up(self, path: str) -> Future[bool]:
        """The result says whether the path now leads past the gate."""
        return self._submit(partial(self._bind, path, None))

    def settled_name(self, folder: str) -> str | None:
        for root, stand_in in self._plan.stand_ins.items():
            # Directly in a private root, any name may turn out to be the host's.
            if folder in (root, stand_in):
                return None
            if within(folder, stand_in):
                inside = root + folder[len(stand_in) :]
                return inside if self.on_host(inside) == folder else None
        return None if self._pending_around(folder) or self.is_due(folder) else folder

    def must_hear_of(self, path: str) -> bool:
        return self._is_named(path) or self._pending_around(path) is not None or self.is_due(path)

    def changed(self, requests: Sequence[Request], opener: int | None) -> None:
        for path in (request.target for request in requests if request.action is Action.WRITE):
            if self._is_named(path):
                self._followed = None
                self._submit(partial(self._bind, path, opener)).result()
            elif opener is not None:
                self.watching(path, opener)

    def watching(self, path: str, thread: int) -> None:
        if self.is_due(path) or (self._pending_around(path) and self.is_due(path, process_of(thread))):
            self._submit(partial(self._bind, path, thread)).result()

    def entering(self, folder: str) -> None:
        private = any(within(folder, stand_in) for stand_in in self._plan.stand_ins.values())
        if self._binds and not private and self._plan.access_at(folder) is MountAccess.MIRROR:
            self._submit(partial(self._enter, folder)).result()

    def is_unread(self, path: str, thread: int) -> bool:
        return self._gate is not None and self._gate.has_unread(path, thread)

    def settle(self) -> None:
        with self._space.lock:
            pass

    def _pending_around(self, path: str) -> str | None:
        pending = self._binds.pending if self._binds else ()
        return next((root for root in pending if within(path, root)), None) if pending else None

    def _is_named(self, path: str) -> bool:
        """Whether a change to this very name can call for another mount."""
        if (gatekeeper := self._gatekeeper) is None or not self._gate:
            return False
        if self._binds and path in self._binds.bound:
            return True
        return path.rpartition("/")[0] in self._plan.stand_ins or _is_granted_by_name(gatekeeper.policy, path)

    def _submit(self, work: Callable[[], bool]) -> Future[bool]:
        def attempt() -> bool:
            try:
                return work()
            except BackendError as error:
                self._on_fault(error)
                return False

        return self._worker.submit(attempt)

    def _bind(self, path: str, thread: int | None) -> bool:
        if (gatekeeper := self._gatekeeper) is None:
            return False
        if (policy := gatekeeper.policy) is not self._followed:
            self._follow_policy()
            self._followed = policy
        with self._space.lock:
            if not self._binds or self._space.closed or not policy.confined:
                return False
            if root := self._pending_around(path):
                self._binds.bind_folder(root, None if thread is None else process_of(thread))
            elif thread is not None and _is_granted_by_name(policy, path) and _is_open(policy, path):
                self._binds.bind_file(path)
            return not self._binds.is_gated(path)

    def _enter(self, folder: str) -> bool:
        if self._bind(folder, None):
            return True
        with self._space.lock:
            if self._binds and not self._space.closed:
                self._binds.pin(folder)
        return False


def _is_granted_by_name(policy: Policy, path: str) -> bool:
    return any(rule.anchor == path for rule in policy.files.allow_write.below(path))


def _is_open(policy: Policy, path: str) -> bool:
    return all(decide(policy, Request(action, path)).allowed for action in (Action.READ, Action.WRITE))
