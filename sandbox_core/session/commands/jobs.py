"""The commands that are running, and the background jobs that they left.

Not every backend lets a command signal another's processes, yet an agent must be able to restart its
dev server. So each background job has a file in the private temp folder, and removing it stops the job.
"""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ...audit.masking import masked
from ...backends.base import Backend, Process
from ...faults import logged
from ...protocol.replies import CommandInfo
from ..approval.gatekeeper import CommandGatekeeper

MAX_JOBS = 1024
_SHOWN_LENGTH = 2000


@dataclass(eq=False)
class Job:
    gatekeeper: CommandGatekeeper
    process: Process
    # None outside the sandbox.
    backend: Backend | None
    abort: Callable[[], None]
    started: float = field(default_factory=time.time)
    outlived: list[str] = field(default_factory=list)
    handle: str | None = None

    @property
    def shown_command(self) -> str:
        return masked(self.gatekeeper.command[:_SHOWN_LENGTH])

    def info(self) -> CommandInfo:
        running = not self.process.exited.done()
        return CommandInfo(
            id=self.gatekeeper.command_id,
            command=self.shown_command,
            client=self.gatekeeper.peer.name,
            started=self.started,
            state="held" if self.gatekeeper.waiting else "running" if running else "background",
            confined=self.backend is not None,
            outlived=self.outlived,
            run=self.gatekeeper.run,
        )


class Jobs:
    def __init__(self, private_temp: str) -> None:
        self._private_temp = private_temp
        self._lock = threading.Lock()
        self._jobs: set[Job] = set()

    def __iter__(self) -> Iterator[Job]:
        with self._lock:
            return iter(sorted(self._jobs, key=lambda job: job.started))

    def __len__(self) -> int:
        return len(self._jobs)

    def add(self, job: Job) -> None:
        with self._lock:
            self._jobs.add(job)
        job.process.ended.add_done_callback(lambda _: self._remove(job))

    def follow_handles(self) -> None:
        """Give each new background job its file, and stop those whose file is gone."""
        with self._lock:
            background = [job for job in self._jobs if job.backend and job.process.exited.done()]
            unwanted = [job for job in background if job.handle and not os.path.lexists(job.handle)]
            for job in background:
                job.handle = job.handle or self._make_handle(job)
        for job in unwanted:
            job.abort()

    def _make_handle(self, job: Job) -> str | None:
        path = f"{self._private_temp}/sandgate-job-{job.gatekeeper.command_id}"
        # Commands write in this folder, so never follow or reuse a name that is already there.
        with (
            logged("making a job's file", OSError),
            contextlib.suppress(FileExistsError, FileNotFoundError),
            open(path, "xb") as file,
        ):
            file.write(os.fsencode(job.shown_command) + b"\n")
            return path
        return None

    def _remove(self, job: Job) -> None:
        with self._lock:
            self._jobs.discard(job)
            if job.handle:
                with logged("removing a job's file", OSError), contextlib.suppress(FileNotFoundError):
                    os.unlink(job.handle)
