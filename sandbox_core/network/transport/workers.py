"""A thread for each connection. One that is done waits a moment for the next, as a new one is slow."""

import queue
import threading
from collections.abc import Callable

from ...faults import log_fault

_IDLE_SECONDS = 1


class Workers:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._lock = threading.Lock()
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._count = 0
        # Waiting threads that no job has been promised to.
        self._idle = 0

    def start(self, job: Callable[[], None]) -> bool:
        """False if there is no thread to be had. A job never waits for another to end."""
        with self._lock:
            if self._idle:
                self._idle -= 1
                self._jobs.put(job)
                return True
            if self._count >= self._limit:
                return False
            try:
                threading.Thread(target=self._work, name="network", daemon=True).start()
            except RuntimeError:
                log_fault("starting a thread for a connection")
                return False
            self._count += 1
            self._jobs.put(job)
            return True

    def _work(self) -> None:
        try:
            while job := self._next_job():
                job()
                with self._lock:
                    self._idle += 1
        finally:
            with self._lock:
                self._count -= 1

    def _next_job(self) -> Callable[[], None] | None:
        while True:
            try:
                return self._jobs.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                with self._lock:
                    if self._idle:
                        self._idle -= 1
                        return None
