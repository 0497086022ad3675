"""The commands that are running, and the background jobs that they left."""

import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ..backends.base import Backend, Process
from .audit_masking import masked
from .keeper import Keeper
from .views import CommandView

MAX_JOBS = 1024
_SHOWN_LENGTH = 2000


@dataclass(eq=False)
class Job:
    keeper: Keeper
    process: Process
    # None outside the sandbox.
    backend: Backend | None
    abort: Callable[[], None]
    started: float = field(default_factory=time.time)
    outlived: list[str] = field(default_factory=list)

    def view(self) -> CommandView:
        running = not self.process.exited.done()
        return CommandView(
            id=self.keeper.command_id,
            command=masked(self.keeper.command[:_SHOWN_LENGTH]),
            client=self.keeper.peer.name,
            started=self.started,
            state="held" if self.keeper.waiting else "running" if running else "background",
            confined=self.backend is not None,
            outlived=self.outlived,
        )


class Jobs:
    def __init__(self) -> None:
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

    def _remove(self, job: Job) -> None:
        with self._lock:
            self._jobs.discard(job)
