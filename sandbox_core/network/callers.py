"""The commands that use the network, and how a connection is traced to one of them."""

import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from ..gatekeeper import Gatekeeper
from ..policy.decide import decide
from ..policy.model import Policy
from ..policy.types import Decision, Outcome, Request
from .brokering import Broker

# How long after the guard lets a `connect()` go its connection is expected.
ARRIVAL_SECONDS = 5
_MAX_ARRIVALS = 4096


@dataclass(eq=False)
class NetworkCaller:
    """One command. `env` is its environment as it would have been outside the sandbox."""

    gatekeeper: Gatekeeper
    env: Mapping[str, str] = field(repr=False)
    guarded: bool
    # Its loopback is the namespace's, not the host's.
    private: bool
    secret: str = field(default_factory=lambda: secrets.token_hex(16), repr=False)
    ended: bool = False
    broker: Broker | None = None
    _questions: set[Future[Decision]] = field(default_factory=set)

    def ask(self, request: Request, program: str | None) -> Future[Decision]:
        """Ask the gatekeeper, and withdraw the question if the command ends first."""
        question = self.gatekeeper.ask(request, program)
        if not question.done():
            self._questions.add(question)
            question.add_done_callback(self._questions.discard)
            if self.ended:
                question.cancel()
        return question

    def end(self) -> None:
        self.ended = True
        for question in self._questions.copy():
            question.cancel()

    def allows(self, request: Request) -> bool:
        return decide(self.gatekeeper.policy, request).allowed

    def revocation_check(self, request: Request, asked_under: Policy) -> Callable[[], bool]:
        """For a request that was just let through: a test of whether it still may go on."""
        answered_under = self.gatekeeper.policy

        def still_allowed() -> bool:
            policy = self.gatekeeper.policy
            if policy is asked_under is answered_under:
                return True
            outcome = decide(policy, request).outcome
            if outcome is not Outcome.ASK:
                return outcome is Outcome.ALLOW
            # If it was approved with no rule, then no rule has been taken from it.
            return not any(decide(then, request).allowed for then in (asked_under, answered_under))

        return still_allowed


@dataclass(frozen=True)
class Arrival:
    """A `connect()` that the guard has let go, and that has not been accepted yet."""

    caller: NetworkCaller
    program: str | None
    expires: float = field(default_factory=lambda: time.monotonic() + ARRIVAL_SECONDS)


class NetworkCallers:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_secret: dict[bytes, NetworkCaller] = {}
        self._arrivals: deque[Arrival] = deque(maxlen=_MAX_ARRIVALS)
        self._by_source: dict[tuple[str, int], Arrival] = {}

    def add(self, caller: NetworkCaller) -> None:
        with self._lock:
            self._by_secret[caller.secret.encode()] = caller

    def remove(self, caller: NetworkCaller) -> None:
        with self._lock:
            self._by_secret.pop(caller.secret.encode(), None)
            kept = [arrival for arrival in self._arrivals if arrival.caller is not caller]
            self._arrivals = deque(kept, maxlen=_MAX_ARRIVALS)
            self._by_source = {at: seen for at, seen in self._by_source.items() if seen.caller is not caller}
        caller.end()

    def live(self) -> list[NetworkCaller]:
        with self._lock:
            return list(self._by_secret.values())

    def expect(self, arrival: Arrival) -> None:
        with self._lock:
            self._arrivals.append(arrival)

    def arrived(self) -> list[Arrival]:
        """A connection reached the proxy. It is one of these, if the guard saw it."""
        with self._lock:
            now = time.monotonic()
            while self._arrivals and self._arrivals[0].expires < now:
                self._arrivals.popleft()
            candidates = list(self._arrivals)
            if len({(arrival.caller, arrival.program) for arrival in candidates}) == 1:
                self._arrivals.popleft()
            return candidates

    def vouch(self, source: tuple[str, int], arrival: Arrival) -> None:
        """The guard made this connection to the proxy. It says so before the program can send anything."""
        with self._lock:
            if len(self._by_source) >= _MAX_ARRIVALS:
                del self._by_source[next(iter(self._by_source))]
            self._by_source[source] = arrival

    def take_vouched(self, source: tuple[str, int]) -> Arrival | None:
        """Once for each connection, and before it is closed, since its address then goes to another."""
        with self._lock:
            arrival = self._by_source.pop(source, None)
        return (
            arrival if arrival and not arrival.caller.ended and arrival.expires > time.monotonic() else None
        )

    def identify(
        self, secret: bytes | None, candidates: Sequence[Arrival], vouched: Arrival | None = None
    ) -> Arrival | None:
        """Whose connection this is. The program is named only where there is no doubt."""
        if vouched:
            # A daemon may have been handed another command's password, and must not act as that one.
            return vouched if secret is None or secret in self._by_secret else None
        caller = self._without_secret(candidates) if secret is None else self._by_secret.get(secret)
        if caller is None:
            return None
        programs = {arrival.program for arrival in candidates if arrival.caller is caller}
        return Arrival(caller, programs.pop() if len(programs) == 1 else None)

    def _without_secret(self, candidates: Sequence[Arrival]) -> NetworkCaller | None:
        """Some clients, such as Chromium and Java, send no password.

        With no guard to vouch for them, they are served where no stranger can connect, only one
        command can be meant, and no command could gain by passing for another.
        """
        inside = [caller for caller in self.live() if caller.private]
        seen = {arrival.caller for arrival in candidates}
        possible = [caller for caller in inside if caller in seen or not caller.guarded]
        if len(possible) == 1 and len({caller.gatekeeper.policy for caller in inside}) == 1:
            return possible[0]
        return None
