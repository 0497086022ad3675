"""Starting a command under `limits`, and telling the agent when one stopped it."""

import contextlib
from collections import deque
from dataclasses import replace

from ...backends.base import Backend, Command, Process
from ...limits.limiter import Limiter, Watch
from ...wording.limits import stopped
from ...wording.refusals import MAX_FOOTER_LINES
from ..approval.gatekeeper import CommandGatekeeper
from .jobs import Job


class StoppedJobs:
    """A background job has no footer left to write in, so the next command's speaks for it."""

    def __init__(self) -> None:
        self._lines: deque[str] = deque(maxlen=MAX_FOOTER_LINES)

    def add(self, line: str) -> None:
        self._lines.append(line)

    def take(self) -> list[str]:
        lines = []
        with contextlib.suppress(IndexError):
            while True:
                lines.append(self._lines.popleft())
        return lines


class Limiting:
    """One attempt at a command, under the limits that are set when it starts."""

    def __init__(self, limiter: Limiter, gatekeeper: CommandGatekeeper) -> None:
        self._limiter, self._gatekeeper, self._policy = limiter, gatekeeper, gatekeeper.policy
        self._watch: Watch | None = None

    def start(self, backend: Backend, command: Command) -> Process:
        if not self._policy.limits or self._policy.backend.kind.in_container:
            return backend.start(command, self._gatekeeper)
        watch = self._limiter.watch(self._policy.limits)
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(watch.close)
            command = replace(command, cgroups=watch.cgroups, most_tasks=watch.most_tasks)
            process = backend.start(command, self._gatekeeper)
            on_failure.callback(process.kill)
            watch.follow(process)
            on_failure.pop_all()
        self._watch = watch
        return process

    def conclude(self, jobs: StoppedJobs, job: Job) -> str | None:
        """For when its first process has exited: the footer's line, if a limit stopped it."""
        if not self._watch:
            return None
        if self._watch.has_stopped():
            return stopped(self._policy, self._watch.stopped.result())
        self._watch.stopped.add_done_callback(
            lambda exceeded: jobs.add(stopped(self._policy, exceeded.result(), job.shown_command))
        )
        return None
