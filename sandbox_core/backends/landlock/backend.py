"""The Landlock backend."""

import concurrent.futures
import contextlib
import os
import shutil
import tempfile
import threading

from ...checks import Check
from ...errors import BackendError
from ...gatekeeper import Gatekeeper
from ...linux import syscalls
from ...linux.guard.filters import deny_filter, trap_filter
from ...linux.guard.group import GuardGroup
from ...linux.guard.isolation import Isolation
from ...linux.guard.probe import can_borrow, probe_guard
from ...linux.guard.service import Guard
from ...locations import Locations, make_private_folder
from ...network.base import Traffic
from ...network.service import NetworkService
from ...policy.model import Policy
from ...policy.network import shares_host_network
from ...policy.settings import BackendSettings
from ..base import Abilities, Backend, Command, Process
from ..start.order import encode_order
from .process import LandlockProcess
from .reads import ReadPlan, plan_reads, require_enforceable
from .ruleset import SIGNALS_SINCE, build_ruleset
from .spawner_client import SpawnerClient
from .weaknesses import describe_weaknesses

_CLOSE_SECONDS = 10


def probe(locations: Locations, settings: BackendSettings) -> list[Check]:
    return [_probe_landlock(), probe_guard(required=True, must_borrow=False)]


def check_policy(policy: Policy) -> None:
    require_enforceable(policy)


def create(locations: Locations, settings: BackendSettings) -> Backend:
    for check in probe(locations, settings):
        if not check.passed:
            raise BackendError(f"The Landlock backend cannot work here. {check.detail} {check.fix}")
    return LandlockBackend(locations, syscalls.landlock_version(), borrows=can_borrow())


def _probe_landlock() -> Check:
    # Landlock binds only the thread that asks for it, and that thread then ends.
    try:
        version = syscalls.landlock_version()
        with concurrent.futures.ThreadPoolExecutor(1) as thread:
            enforced = thread.submit(_blocks_a_read, version).result()
    except OSError as error:
        detail = f"Landlock is not available: {error.strerror}."
    else:
        if enforced:
            return Check("Landlock", True, f"Version {version} blocked a trial read.")
        detail = "Landlock did not block a trial read."
    return Check("Landlock", False, detail, "Use Linux 5.19 or later, with landlock in its lsm= boot option.")


def _blocks_a_read(version: int) -> bool:
    ruleset = build_ruleset(ReadPlan(), version)
    try:
        syscalls.landlock_restrict_self(ruleset)
    finally:
        os.close(ruleset)
    try:
        os.listdir("/")
    except PermissionError:
        return True
    return False


class LandlockBackend(Backend):
    name = "landlock"
    abilities = Abilities(
        holds_reads=False,
        holds_writes=True,
        holds_connections=True,
        guards_new_names=True,
        hides_inside_allowed=False,
        private_processes=False,
        private_network=False,
    )

    def __init__(self, locations: Locations, version: int, *, borrows: bool) -> None:
        self._version = version
        self._borrows = borrows
        self._trap = trap_filter(
            shared_processes=True, scoped_signals=version >= SIGNALS_SINCE, borrows=borrows
        )
        # No command can change a name there, so the guard may trust this path.
        make_private_folder(locations.runtime_root)
        make_private_folder(locations.session_dir)
        self._shared_memory = tempfile.mkdtemp(prefix="shm-", dir=locations.session_dir)
        self._guard_group = GuardGroup(locations.environ)
        self._network = NetworkService(None)
        self._lock = threading.Lock()
        self._spawner: SpawnerClient | None = None
        self._running: set[Process] = set()
        self._accepted: Policy | None = None
        self._closed = False

    def prepare(self, policy: Policy) -> None:
        if policy is not self._accepted:
            require_enforceable(policy)
            self._accepted = policy

    def start(self, command: Command, gatekeeper: Gatekeeper) -> Process:
        policy = gatekeeper.policy
        self.prepare(policy)
        try:
            process = self._start(command, gatekeeper, policy)
        except OSError as error:
            raise BackendError(
                f"Landlock could not start the command: {error}. Run `sandgate doctor`."
            ) from None
        with self._lock:
            self._running.add(process)
        process.ended.add_done_callback(lambda _: self._forget(process))
        return process

    def _start(self, command: Command, gatekeeper: Gatekeeper, policy: Policy) -> Process:
        spawner, reads, shared = self._live_spawner(), plan_reads(policy), shares_host_network(policy)
        with contextlib.ExitStack() as on_failure:
            network = self._network.attach(
                gatekeeper, command.env, guarded=True, shared=shared, with_keys=True, broker=command.broker
            )
            on_failure.callback(network.close)
            order = encode_order(command, network.env)
            ruleset = build_ruleset(reads, self._version, command.stdin)
            try:
                started = spawner.launch(order, command.descriptors, ruleset, self._trap, deny_filter())
            finally:
                os.close(ruleset)
            on_failure.callback(started.channel.close)
            isolation = Isolation(
                private_devices=False,
                shared_memory=self._shared_memory,
                private_network=False,
                spawner=spawner.pid,
                borrows=self._borrows,
            )
            guard = Guard(
                started.listener,
                isolation,
                self._guard_group,
                attached=(gatekeeper, None if shared else network),
            )
            process = LandlockProcess(started, guard, network, policy, reads)
            on_failure.pop_all()
        return process

    def _live_spawner(self) -> SpawnerClient:
        with self._lock:
            if self._closed:
                raise BackendError("The session is ending. Run the command again.")
            if self._spawner is None or not self._spawner.alive:
                if self._spawner is not None:
                    self._spawner.close()
                self._spawner = SpawnerClient()
            return self._spawner

    def _forget(self, process: Process) -> None:
        with self._lock:
            self._running.discard(process)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            spawner, running = self._spawner, list(self._running)
        for process in running:
            process.kill()
        concurrent.futures.wait([process.ended for process in running], _CLOSE_SECONDS)
        if spawner is not None:
            spawner.close()
        self._network.close()
        self._guard_group.close()
        shutil.rmtree(self._shared_memory, ignore_errors=True)

    def policy_changed(self) -> None:
        self._guard_group.locks.void_clearances()
        self._network.policy_changed()

    def traffic(self) -> Traffic:
        return self._network.traffic()

    def weaknesses(self, policy: Policy) -> list[str]:
        return describe_weaknesses(policy, borrows=self._borrows)

    def details(self) -> dict[str, str]:
        return {"Landlock version": str(self._version)}

    def agent_notes(self, policy: Policy) -> list[str]:
        return [
            "A command that reads outside the allowed folders fails with “Permission denied” instead of "
            "waiting. Once the user has granted the path, run the command again.",
            "`lsof` and `ss -p` do not name an earlier command's jobs. Find those with `ps` or a pid file.",
        ]
