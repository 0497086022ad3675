"""One sandbox, from the session's side. It is built before it is needed, and runs one command at a time."""

import contextlib
import os
import signal
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future

from ...errors import BackendError
from ...faults import logged
from ...limits.meter import Meter
from ...linux import syscalls
from ...linux.guard.isolation import Isolation
from ...linux.guard.proc import root_mount_in
from ...linux.guard.service import Guard
from ...linux.meters import RootMeter
from ...network.base import CommandNetwork
from ...policy.model import Policy
from ..base import Command, Process
from ..start.order import encode_order
from . import bwrap
from .access_groups import AccessGroup, Member
from .binder import Binder
from .gate.server import Gate
from .helper import channel
from .launcher import has_hung_up, is_readable
from .layout import Layouts
from .live_mounts import LiveMounts
from .mount_space import MountSpace
from .plan import Plan
from .process_space import DEATH_SECONDS
from .runtime import Runtime

_BROKE = "The sandbox broke while the command ran, so the command was ended. The next one gets a new sandbox."


class SandboxProcess(Process):
    def __init__(self, sandbox: "BwrapSandbox", member: Member, network: CommandNetwork) -> None:
        super().__init__()
        self.member = member
        self.gatekeeper = member.gatekeeper
        self.network = network
        self._sandbox = sandbox

    def signal(self, number: int) -> None:
        self._sandbox.signal(self, number)

    def kill(self) -> None:
        self._sandbox.kill(self)

    def meter(self) -> Meter:
        return self._sandbox.meter()

    def outlived_access(self, policy: Policy) -> list[str]:
        return self._sandbox.outlived_access(self, policy)


class BwrapSandbox:
    """A thread follows what its init reports, and clears up when that falls silent."""

    def __init__(
        self,
        runtime: Runtime,
        plan: Plan,
        group: AccessGroup,
        policy: Policy,
        *,
        layouts: Layouts,
        worker: Executor,
        on_idle: Callable[["BwrapSandbox"], None],
        on_gone: Callable[["BwrapSandbox"], None],
    ) -> None:
        self.plan, self.group = plan, group
        self.process: SandboxProcess | None = None
        self.gone = threading.Event()
        self._runtime = runtime
        self._layouts, self._worker, self._on_idle, self._on_gone = layouts, worker, on_idle, on_gone
        self._lock = threading.Lock()
        self._follow_lock = threading.Lock()
        self._ready: Future[None] = Future()
        self._closing = False
        # What a running command is told if the sandbox ends under it. None means that it was killed.
        self._fault: BackendError | None = BackendError(_BROKE)
        self._init: int | None = None
        # A pipe on which the keeper says how far it has got with ending our processes.
        self._progress: int | None = None
        self._guard: Guard | None = None
        self._live_mounts: LiveMounts | None = None
        self._space: MountSpace | None = None
        self._binder: Binder | None = None
        self._launcher = runtime.private if plan.private_network else runtime.shared
        job = bwrap.job_for(plan, runtime.bubblewrap, runtime.mirror) | {"native": runtime.native}
        self._gate_socket, relays_end = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with relays_end, contextlib.ExitStack() as on_failure, contextlib.ExitStack() as passed:
            on_failure.enter_context(self._gate_socket)
            self._keeper, *shared = runtime.processes.open()
            on_failure.callback(os.close, self._keeper)
            passed.callback(channel.close_all, shared)
            shared += runtime.groups.open(group)
            self._channel = self._launcher.fork(channel.MAKE_SANDBOX, job, [relays_end.fileno(), *shared])
            on_failure.callback(self._channel.close)
            self._gate = None
            if plan.features.gated:
                points = [(mount.path, mount.folder) for mount in plan.mounts]
                self._gate = Gate(
                    self._gate_socket.dup(),
                    policy,
                    points,
                    guarded=plan.features.guarded,
                    workspace=os.path.dirname(runtime.mirror),
                )
            threading.Thread(target=self._listen, name="sandbox", daemon=True).start()
            on_failure.pop_all()

    def wait_until_built(self) -> None:
        try:
            self._ready.result(bwrap.START_SECONDS)
        except TimeoutError:
            self.close()
            raise bwrap.failure(f"it was not ready after {bwrap.START_SECONDS} seconds") from None

    @property
    def built(self) -> bool:
        return self._ready.done()

    def is_intact(self) -> bool:
        """Whether it is still as it was planned. One that is being built counts."""
        with self._lock:
            if self._closing or self._live_mounts is None or self._init is None:
                return not self._closing
            served = not has_hung_up(self._gate_socket.fileno()) and (
                self._guard is None or self._guard.alive
            )
            kept = self._progress is not None and not is_readable(self._progress)
            return served and kept and not is_readable(self._init) and not self._live_mounts.has_changed()

    def is_fit_to_run(self) -> bool:
        """`is_intact()`, after a check that is too slow to make on every spare."""
        if self._live_mounts:
            self._live_mounts.notice_renames()
        return self.is_intact()

    def run(self, command: Command, member: Member, network: CommandNetwork) -> SandboxProcess:
        gatekeeper = member.gatekeeper
        order = encode_order(command, network.env)
        streams = [command.stdin, command.stdout, command.stderr]
        if command.terminal and self._live_mounts:
            self._live_mounts.show_terminal(streams)
        process = SandboxProcess(self, member, network)
        with self._lock:
            if self._closing:
                raise BackendError("The sandbox ended before the command could start. Run it again.")
            if self._binder:
                self._binder.attach(gatekeeper, member.policy)
            if self._gate:
                self._gate.attach(gatekeeper)
            if self._guard:
                self._guard.attach(gatekeeper, network if self.plan.private_network else None)
            self._channel.send(channel.RUN, order, command.descriptors)
            self.process = process
        return process

    def signal(self, process: SandboxProcess, number: int) -> None:
        with self._lock, contextlib.suppress(ConnectionError):
            if self.process is process and not self._closing:
                self._channel.send(channel.SIGNAL, b"%d" % number)

    def kill(self, process: SandboxProcess) -> None:
        with self._lock:
            if self.process is process:
                self._hang_up(None)

    def close(self, fault: BackendError | None = None) -> None:
        """End it and all that runs in it. `gone` is set when that is done."""
        with self._lock:
            self._hang_up(fault)

    def _hang_up(self, fault: BackendError | None) -> None:
        if not self._closing:
            self._closing, self._fault = True, fault
            self._channel.hang_up()

    def follow_policy(self, plan_for: Callable[[Policy], Plan]) -> None:
        """Bring the running command's mounts into line with its policy."""
        # One at a time, or an older policy could have the last word.
        with self._follow_lock:
            process, live_mounts = self.process, self._live_mounts
            if process and live_mounts and (policy := process.gatekeeper.policy).confined:
                try:
                    live_mounts.follow(policy, plan_for(policy))
                except BackendError as error:
                    self.close(BackendError(f"The command was ended: its sandbox could not follow. {error}"))

    def outlived_access(self, process: SandboxProcess, policy: Policy) -> list[str]:
        if self.process is not process or self._live_mounts is None or not policy.confined:
            return []
        self.follow_policy(self._layouts.plan)
        try:
            sentences = self._live_mounts.outlived_access(policy, self._layouts.plan(policy))
        except BackendError:
            return []  # follow_policy() has ended the command
        sentences += self._runtime.groups.outlived_access(process.member)
        return sentences + (self._guard.outlived_access(policy) if self._guard else [])

    def meter(self) -> Meter:
        assert self._space
        with self._space.lock:
            if self._space.closed:
                raise BackendError(_BROKE)
            root = root_mount_in(self._space.table().splitlines())
            return RootMeter(os.open(self._space.proc, os.O_RDONLY), root)

    def _folder_gone(self, path: str) -> None:
        if self._live_mounts:
            try:
                self._live_mounts.unbind(path)
            except BackendError as error:
                self.close(error)

    def _listen(self) -> None:
        with logged("following a sandbox"):
            while self._handle(*self._channel.receive()):
                pass
        self._clean_up()

    def _handle(self, kind: bytes, data: bytes, descriptors: list[int]) -> bool:
        if kind == channel.INIT_STARTED:
            (self._init,) = descriptors
        elif kind == channel.WATCHED:
            (self._progress,) = descriptors
        elif kind == channel.BUILT:
            self._take_mounts(descriptors, complete=bool(data))
        elif kind == channel.LISTENER:
            self._start_guard(int(data))
        elif kind == channel.DONE:
            self._ready.set_result(None)
        elif kind in (channel.EXITED, channel.ENDED) and has_hung_up(self._gate_socket.fileno()):
            # Calls to a failed gate return before the command is killed, so this exit may be its doing.
            return False
        elif kind == channel.EXITED:
            with self._lock:
                process = self.process
            if process:
                process.exited.set_result(int(data))
        elif kind == channel.ENDED:
            self._finish(int(data[1:]) if data[1:] else None, reusable=data.startswith(b"+"))
        elif kind != channel.CLOSED:
            self.close(bwrap.failure(os.fsdecode(data), kind))
        return kind != channel.CLOSED

    def _take_mounts(self, descriptors: list[int], *, complete: bool) -> None:
        space = self._space = MountSpace(self._launcher, self._runtime.mirror, descriptors)
        self._live_mounts = LiveMounts(self.plan, space, self._gate, complete=complete)
        self._binder = Binder(
            self.plan,
            self._layouts.private_tmp,
            self._worker,
            space=space,
            live_mounts=self._live_mounts,
            gate=self._gate,
            follow_policy=lambda: self.follow_policy(self._layouts.plan),
            on_fault=self.close,
        )
        if self._gate and self._live_mounts.binds:
            self._gate.handover.binding = self._binder

    def _start_guard(self, listener: int) -> None:
        assert self._init is not None
        try:
            taken = syscalls.pidfd_getfd(self._init, listener)
        except OSError as error:
            self.close(bwrap.failure(f"taking the seccomp listener: {error.strerror}"))
            return
        isolation = Isolation(private_network=self.plan.private_network)
        self._guard = Guard(
            taken, isolation, self._runtime.guard_group, self._folder_gone, mounts=self._binder
        )
        with contextlib.suppress(ConnectionError):
            self._channel.send(channel.DONE)

    def _finish(self, status: int | None, reusable: bool) -> None:
        with self._lock:
            process, self.process = self.process, None
        if self._binder:
            self._binder.attach(None)
        if self._gate:
            self._gate.attach(None)
        if self._guard:
            self._guard.detach()
        # Before anyone hears of the end, so that their next command finds this sandbox waiting.
        if reusable:
            self._on_idle(self)
        else:
            self.close()
        if process:
            self._report_end(process, status)

    def _clean_up(self) -> None:
        with self._lock:
            self._closing = True
            self._channel.close()
            process, self.process = self.process, None
        if self._init is not None:
            with contextlib.suppress(ProcessLookupError):
                signal.pidfd_send_signal(self._init, signal.SIGKILL)
        # First, or a command could carry on from a held call that failed.
        self._wait_for_keeper(channel.SIGNALLED)
        # This ends the relay, and with it every call that the gate still holds.
        with self._gate_socket:
            self._gate_socket.shutdown(socket.SHUT_RDWR)
        if not self._wait_for_keeper(channel.EMPTY):
            is_readable(self._keeper, DEATH_SECONDS)  # it is dying, and is the last to go
        channel.close_all([held for held in (self._init, self._progress, self._keeper) if held is not None])
        for part in (self._guard, self._gate, self._live_mounts):
            if part:
                part.close()
        self._on_gone(self)
        if not self._ready.done():
            named = self._fault if isinstance(self._fault, bwrap.Unavailable) else None
            self._ready.set_exception(named or bwrap.failure("its helper died"))
        if process:
            self._report_end(process, self._fault or -signal.SIGKILL)
        self.gone.set()

    def _wait_for_keeper(self, step: bytes) -> bool:
        """False if the keeper has gone."""
        if self._progress is None or not is_readable(self._progress, DEATH_SECONDS):
            return True
        return os.read(self._progress, 1) == step

    def _report_end(self, process: SandboxProcess, outcome: int | BackendError | None) -> None:
        self._runtime.groups.leave(process.member)
        process.network.close()
        if isinstance(outcome, BackendError) and not process.exited.done():
            process.exited.set_exception(outcome)
        elif isinstance(outcome, int) and not process.exited.done():
            process.exited.set_result(int(outcome))
        process.ended.set_result(None)
