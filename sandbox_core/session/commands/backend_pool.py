"""The session's running backends. Clients with different flags may need different ones."""

import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

from ...backends import select
from ...backends.base import Backend
from ...errors import BackendError, SessionError
from ...limits.limiter import Limiter
from ...locations import Locations
from ...policy.model import Policy
from ...policy.settings import BackendSettings

UNUSED_SECONDS = 60


@dataclass(frozen=True)
class Chosen:
    backend: Backend
    # Why `auto` passed over a stronger backend.
    passed_over: str | None = None


class BackendPool:
    def __init__(self, locations: Locations, clock: Callable[[], float] = time.monotonic) -> None:
        self._locations = locations
        self.limiter = Limiter(locations.environ)
        self._clock = clock
        self._lock = threading.RLock()
        self._running: dict[BackendSettings, Backend] = {}
        self._chosen: dict[BackendSettings, Chosen] = {}
        self._last_used: dict[Backend, float] = {}
        self._closed = False

    def get(self, settings: BackendSettings) -> Chosen:
        """A failure is not remembered, so that a fix works without a restart."""
        chosen = self._chosen.get(settings.identity())
        if chosen is None:
            with self._lock:
                chosen = self._chosen.get(settings.identity()) or self._choose(settings)
                self._chosen[settings.identity()] = chosen
        self._last_used[chosen.backend] = self._clock()
        return chosen

    def enforcing(self, policy: Policy) -> Chosen:
        """If a stand-in cannot enforce the policy, the cause is what keeps the stronger backend out."""
        chosen = self.get(policy.backend)
        if chosen.passed_over and (objection := _objection(chosen.backend, policy)):
            # The user may have applied the fix by now.
            with self._lock:
                self._chosen.pop(policy.backend.identity(), None)
                chosen = self.get(policy.backend)
            if chosen.passed_over:
                name = chosen.backend.name
                raise BackendError(f"{objection}\nOnly {name} works here so far: {chosen.passed_over}")
        return chosen

    def running(self) -> list[Backend]:
        return list(self._running.values())

    def close_unused(
        self, wanted: Collection[BackendSettings], busy: Collection[Backend], now: bool = False
    ) -> None:
        """`now` closes containers at once, since their replacement may need the same name."""
        if not self._lock.acquire(blocking=now):
            return
        try:
            kept = {self._chosen[one.identity()].backend for one in wanted if one.identity() in self._chosen}
            for identity, backend in list(self._running.items()):
                unused_for = self._clock() - self._last_used.get(backend, 0)
                due = unused_for > UNUSED_SECONDS or (now and identity.kind.in_container)
                if due and backend not in kept and backend not in busy:
                    self._chosen = {
                        key: one for key, one in self._chosen.items() if one.backend is not backend
                    }
                    del self._running[identity]
                    self._last_used.pop(backend, None)
                    backend.close()
        finally:
            self._lock.release()

    def close(self) -> None:
        with self._lock:
            self._closed, self._chosen = True, {}
            while self._running:
                self._running.popitem()[1].close()
        self.limiter.close()

    def _choose(self, settings: BackendSettings) -> Chosen:
        if self._closed:
            raise SessionError("The session is stopping. Try again.")
        failures: list[str] = []
        for candidate in select.candidates(settings):
            if candidate.identity() not in self._running:
                try:
                    self._running[candidate.identity()] = select.create(self._locations, candidate)
                except BackendError as error:
                    failures.append(error.message)
                    continue
            return Chosen(self._running[candidate.identity()], failures[0] if failures else None)
        raise BackendError(failures[0])


def _objection(backend: Backend, policy: Policy) -> str | None:
    try:
        backend.prepare(policy)
    except BackendError as error:
        return error.message
    return None
