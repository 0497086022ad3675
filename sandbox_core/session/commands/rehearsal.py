"""Finding a tool's registry when no setting names it: which host does the tool go to?

The tool is started once more in the sandbox, in an empty folder, to look up a package. Its first connection
is noted and refused, so nothing is sent and nothing asks.
"""

import contextlib
import os
import tempfile
import threading
from collections.abc import Mapping
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, wait
from dataclasses import replace
from typing import Any

from ...backends.base import Backend, Command
from ...gatekeeper import UnattendedGatekeeper
from ...host.environment import command_environment
from ...host.tool_runs import ToolRun
from ...policy.model import Policy
from ...policy.network_hosts import is_socket_path
from ...policy.types import Action, Decision, Outcome, Request

MAX_SECONDS = 10


class Rehearsals:
    """Those of one command. Each toolchain has one at most."""

    def __init__(self, backend: Backend, env: Mapping[str, str]) -> None:
        self._backend, self._env = backend, env
        self._lock = threading.Lock()
        self._found: dict[str, Request | None] = {}

    def __call__(self, policy: Policy, run: ToolRun) -> Request | None:
        with self._lock:
            if (name := run.toolchain.name) not in self._found:
                self._found[name] = None
                self._found[name] = self._first_connection(policy, run)
            return self._found[name]

    def _first_connection(self, policy: Policy, run: ToolRun) -> Request | None:
        program = os.path.join(run.cwd, run.program) if "/" in run.program else run.program
        env = command_environment(policy, self._env)
        env["PATH"] = os.pathsep.join(filter(None, (run.env.get("PATH"), os.path.dirname(program))))
        listener = _Listener(policy)
        with (
            tempfile.TemporaryDirectory(dir=policy.private_temp, ignore_cleanup_errors=True) as folder,
            open(os.devnull, "r+b") as nothing,
        ):
            argv, null = ("/bin/sh", "-c", run.toolchain.look_up, program), nothing.fileno()
            process = self._backend.start(Command(argv, folder, env, null, null, null), listener)
            either: list[Future[Any]] = [listener.connection, process.exited]
            wait(either, MAX_SECONDS, FIRST_COMPLETED)
            process.kill()
            wait([process.ended], MAX_SECONDS)
        return listener.connection.result() if listener.connection.done() else None


class _Listener(UnattendedGatekeeper):
    """A gatekeeper that refuses every connection and all that would ask."""

    def __init__(self, policy: Policy) -> None:
        super().__init__(policy)
        self.connection: Future[Request] = Future()

    def check(self, request: Request, program: str | None = None) -> Decision:
        decision = super().check(request)
        connects = request.action is Action.CONNECT
        if connects and not is_socket_path(request.target):
            with contextlib.suppress(InvalidStateError):  # Only the first counts.
                self.connection.set_result(request)
        return decision if decision.allowed and not connects else replace(decision, outcome=Outcome.DENY)
