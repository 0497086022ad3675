"""One command from approval to footer."""

import os
import re
import shlex
import shutil
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ...backends.base import Backend, Command, Process
from ...backends.direct import DirectProcess, SpareStarter
from ...credentials.broker import CommandBroker
from ...credentials.vault import Vault
from ...errors import RefusedError, UsageError
from ...faults import logged
from ...host.environment import command_environment
from ...host.tool_runs import COMMAND_VARIABLE, command_mark
from ...locations import Locations, make_private_folder
from ...network.explanations import IGNORED_PROXY
from ...policy.network import shares_host_network
from ...policy.types import Action, Approval, Decision, Level, Outcome, Request
from ...protocol.replies import RunResult
from ...protocol.requests import Run
from ...wording.decisions import RERUN_ONCE
from ...wording.refusals import Refusal, footer
from ..approval.gatekeeper import CommandGatekeeper, HeldRequest
from ..approval.journal import Journal
from ..clients.peers import Peer
from ..clients.request import OpenRequest
from .backend_pool import BackendPool
from .command_log import CommandLog
from .jobs import MAX_JOBS, Job, Jobs
from .limiting import Limiting, StoppedJobs
from .news import untold_lapses, untold_loss
from .recordings import Recordings
from .rehearsal import Rehearsals
from .streams import Streams
from .withholding import Withholding

MAX_RERUN_PROMPTS = 5
_KILLED = -9
_KILL_SECONDS = 10
_REPORT_SECONDS = 0.5
_NO_ROUTE = re.compile(
    r"Network is unreachable|ENETUNREACH|EAI_AGAIN|failure in name resolution|not resolve host"
)


@dataclass(frozen=True)
class CommandRunner:
    locations: Locations
    jobs: Jobs
    backends: BackendPool
    new_gatekeeper: Callable[[Peer, str], CommandGatekeeper]
    journal: Journal
    vault: Vault
    recordings: Recordings
    log: CommandLog
    stopped_jobs: StoppedJobs = field(default_factory=StoppedJobs)
    _spare: SpareStarter = field(default_factory=SpareStarter)

    def run(self, call: OpenRequest, params: Run) -> RunResult:
        if params.descriptors and len(call.descriptors) != 3:
            raise UsageError(
                "run: send stdin, stdout and stderr with the request, or leave `descriptors` out."
            )
        self.locations.require_project()
        self.jobs.follow_handles()
        if len(self.jobs) >= MAX_JOBS:
            raise RefusedError(
                f"{MAX_JOBS} commands and background jobs are running. Stop some in the panel."
            )
        return _Run(self, call, params).to_end()

    def start_unconfined(self, command: Command) -> Process:
        """Where one command runs outside the sandbox, more usually follow, so the next is made ready."""
        process = DirectProcess(command, starter=self._spare.take())
        self._spare.prepare()
        return process

    def close(self) -> None:
        self._spare.close()


class _Run:
    def __init__(self, runner: CommandRunner, call: OpenRequest, params: Run) -> None:
        self._runner = runner
        self._call = call
        self._params = params
        self._line = params.shell if params.shell is not None else shlex.join(params.argv or ())
        if params.argv and params.label:
            self._line = params.label
        # How many of its refusals the client has been told of while it ran.
        self._reported = 0
        self._cwd = params.cwd or runner.locations.project
        self._gatekeeper = runner.new_gatekeeper(call.peer, self._line)
        self._env = runner.locations.environ if params.env is None else params.env
        self._gatekeeper.env, self._gatekeeper.cwd = self._env, self._cwd
        self._error_text = ""
        self._unrecorded: list[str] = []
        # Why a limit stopped it, if one did.
        self._stopped: str | None = None
        # None outside the sandbox.
        self._withholding: Withholding | None = None
        self._broker: CommandBroker | None = None
        if not os.path.isabs(self._cwd):
            raise UsageError("run: `cwd` must be an absolute path.")

    def to_end(self) -> RunResult:
        started = time.monotonic()
        try:
            with self._call.on_cancel(self._gatekeeper.close):
                result = self._approve_and_run()
        finally:
            # Its background jobs may still ask.
            if process := self._call.process:
                process.ended.add_done_callback(lambda _: self._gatekeeper.close())
        self._runner.log.ended(self._gatekeeper, result, time.monotonic() - started)
        if not result.aborted:
            failed = bool(result.status)
            if failed and self._broker:
                self._broker.settle()
            lines = self._gatekeeper.account(with_remarks=failed, skipped=self._reported)
            if self._withholding:
                opened = list(self._gatekeeper.settings_opened)
                lines += self._withholding.account(opened, failed, self._runner.locations.global_config)
            lines += self._unrecorded
            lines += untold_lapses(self._call.peer, self._gatekeeper.policy)
            lines += untold_loss(self._call.peer, self._runner.journal)
            lines += filter(None, (*self._runner.stopped_jobs.take(), self._stopped))
            result.footer = footer(lines)
        return result

    def _approve_and_run(self) -> RunResult:
        params, policy = self._params, self._gatekeeper.policy
        if policy.locked and policy.enabled:
            raise RefusedError(policy.locked)
        escalated = params.escalated and policy.confined
        # What the user typed needs no approval, unless it is to leave the sandbox.
        if escalated or not params.user:
            request = Request(Action.COMMAND, self._line, escalated=escalated)
            decision = self._ask(request, params.justification)
            if not decision.allowed and not self._call.cancelled.is_set():
                raise self._gatekeeper.refused(request, decision)
        policy = self._gatekeeper.policy
        exempt = params.user and not policy.sandbox_user_shell and policy.ceiling is Level.YOLO
        if escalated or exempt or not policy.confined:
            return self._attempt(None)

        backend = self._runner.backends.enforcing(policy).backend
        result = self._attempt(backend)
        for note in backend.failure_notes(policy, self._line) if result.status else ():
            self._gatekeeper.remark(note)
        if self._may_repeat(result) and self._ask_afterwards(backend):
            result = self._repeat(backend)
            self._ask_afterwards(backend, may_prompt=False)
        if result.status and self._may_repeat(result) and self._ask_to_leave_sandbox():
            result = self._repeat(None)
        return result

    def _ask(self, request: Request, detail: str | None = None, rerun: bool = False) -> Decision:
        gatekeeper = self._gatekeeper
        held = HeldRequest(
            gatekeeper, request, gatekeeper.check(request), None, detail, rerun, self._params.prefix_rule
        )
        return gatekeeper.submit(held).result()

    def _may_repeat(self, result: RunResult) -> bool:
        return not (result.timed_out or result.aborted or self._stopped)

    def _repeat(self, backend: Backend | None) -> RunResult:
        self._gatekeeper.refusals.clear()
        self._reported = 0
        self._gatekeeper.remarks.clear()
        self._gatekeeper.notices.clear()
        # The first run's background jobs would otherwise be there twice.
        if self._call.process:
            self._call.process.kill()
        return self._attempt(backend)

    def _ask_afterwards(self, backend: Backend, may_prompt: bool = True) -> bool:
        """Ask about what the backend could not hold. True if the command should run again."""
        gatekeeper, abilities = self._gatekeeper, backend.abilities
        holds = {Action.READ: abilities.holds_reads, Action.WRITE: abilities.holds_writes}
        guesses = backend.guess_refusals(gatekeeper.policy, self._error_text, self._line, self._cwd)
        requests = [*gatekeeper.notices, *(guess for guess in guesses if not holds[guess.action])]
        if not gatekeeper.remarks and not gatekeeper.refusals and _NO_ROUTE.search(self._error_text):
            gatekeeper.remark(IGNORED_PROXY)
        granted = False
        for request in list(dict.fromkeys(requests))[:MAX_RERUN_PROMPTS]:
            decision = gatekeeper.check(request)
            if decision.outcome is not Outcome.ASK or decision.quiet:
                continue
            if not may_prompt:
                reason = f"{decision.reason} {RERUN_ONCE}"
                gatekeeper.refusals.append(Refusal(request, replace(decision, reason=reason), "rule"))
            elif not self._ask(request, rerun=True).allowed:
                return False
            granted = True
        return granted

    def _ask_to_leave_sandbox(self) -> bool:
        gatekeeper = self._gatekeeper
        blamed = gatekeeper.refusals or gatekeeper.remarks
        if (
            gatekeeper.policy.approval is not Approval.ON_FAILURE
            or gatekeeper.policy.ceiling is not Level.YOLO
            or not blamed
        ):
            return False
        why = "\n".join(gatekeeper.account(with_remarks=True))
        return self._ask(Request(Action.COMMAND, self._line, escalated=True), why, rerun=True).allowed

    def _attempt(self, backend: Backend | None) -> RunResult:
        call = self._call
        if call.cancelled.is_set():
            return RunResult(status=_KILLED, aborted=True)
        guessing = backend is not None and not (
            backend.abilities.holds_reads and backend.abilities.holds_writes
        )
        limiting = Limiting(self._runner.backends.limiter, self._gatekeeper)
        streams = Streams(call, keep_errors=guessing)
        recording = self._runner.recordings.of_command(self._gatekeeper, backend, by_user=self._params.user)
        try:
            try:
                command = self._command(backend, streams)
                process = call.start(
                    lambda: (
                        limiting.start(backend, command)
                        if backend
                        else self._runner.start_unconfined(command)
                    )
                )
            finally:
                streams.started()

            def abort() -> None:
                call.cancel()
                process.kill()

            job = Job(self._gatekeeper, process, backend, abort)
            self._runner.jobs.add(job)
            with call.on_cancel(process.kill):
                result = self._wait(process)
            if stopped := limiting.conclude(self._runner.stopped_jobs, job):
                self._stopped, result.status = stopped, _KILLED
            self._unrecorded += recording.conclude(result)
        finally:
            recording.follow(call.process)
            streams.finish()
        self._error_text = os.fsdecode(streams.error_tail)
        if guessing and result.status and self._params.terminal:
            # A terminal's output cannot be read back, which leaves the paths that the command names.
            self._error_text += "".join(
                f"\n: {word}: not found" for word in self._line.split() if "/" in word
            )
        return result

    def _command(self, backend: Backend | None, streams: Streams) -> Command:
        params, locations = self._params, self._runner.locations
        env, self._withholding, self._broker = self._env, None, None
        if backend:
            make_private_folder(locations.temp_root)
            make_private_folder(locations.private_temp)
            env = command_environment(self._gatekeeper.policy, env)
            env[COMMAND_VARIABLE] = command_mark(self._gatekeeper.command_id)
            policy = self._gatekeeper.policy
            self._withholding = Withholding(policy, self._env, self._line, backend.abilities.holds_reads)
            if not policy.backend.kind.in_container:
                env |= self._withholding.copies()
                self._gatekeeper.rehearse = Rehearsals(backend, self._env)
                self._broker = self._new_broker()
                if self._broker:
                    env |= self._broker.variables(env)
        if params.argv:
            argv = tuple(params.argv)
        else:
            shell = (backend and backend.shell()) or params.shell_path or _host_shell(env.get("PATH"))
            argv = (
                shell,
                "-c",
                f"{params.shell_prefix}\n{self._line}" if params.shell_prefix else self._line,
            )
        umask = self._call.peer.umask if params.umask is None else params.umask
        return Command(
            argv,
            self._cwd,
            env,
            streams.stdin,
            streams.stdout,
            streams.stderr,
            params.terminal,
            umask,
            self._call.peer.open_files,
            broker=self._broker,
        )

    def _new_broker(self) -> CommandBroker | None:
        """None if the command has no credential to use, or no proxy through which to use one."""
        gatekeeper = self._gatekeeper
        if shares_host_network(gatekeeper.policy):
            return None
        broker = CommandBroker(self._runner.vault, gatekeeper, self._env, self._cwd, gatekeeper.offer)
        return broker if broker.is_needed else None

    def _wait(self, process: Process) -> RunResult:
        """The time that it spends held does not count."""
        exited = threading.Event()
        process.exited.add_done_callback(lambda _: exited.set())
        limit, timed_out = self._params.timeout, False
        started = time.monotonic() - self._gatekeeper.seconds_held()
        reporting = self._params.report_refusals
        while (limit or reporting) and not exited.is_set() and not timed_out:
            left = limit - (time.monotonic() - started - self._gatekeeper.seconds_held()) if limit else 3600
            timed_out = left <= 0
            pause = 0 if timed_out else min(max(left, 0.02), _REPORT_SECONDS if reporting else 3600)
            if not exited.wait(pause) and reporting:
                self._report_refusals()
        if timed_out:
            process.kill()
        status = process.exited.result()
        aborted = self._call.cancelled.is_set()
        if timed_out or aborted:
            with logged("waiting for a killed command to end", TimeoutError):
                process.ended.result(_KILL_SECONDS)
        return RunResult(status=status, timed_out=timed_out, aborted=aborted)

    def _report_refusals(self) -> None:
        for refusal in self._gatekeeper.refusals[self._reported :]:
            self._call.progress(footer([self._gatekeeper.describe(refusal)]))
            self._reported += 1


def _host_shell(path: str | None) -> str:
    if os.access("/bin/bash", os.X_OK):
        return "/bin/bash"
    # A relative entry would find a `bash` that the agent put in the project.
    absolute = os.pathsep.join(filter(os.path.isabs, (path or os.defpath).split(os.pathsep)))
    return shutil.which("bash", path=absolute) or "/bin/sh"
