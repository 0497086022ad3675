"""Which command a process in the container belongs to.

`run.sh` gives each command a hard limit on resident memory as its tag. Tags only grow, and a process
can only lower its limit, so none can pass for a later command or for one of the user's own.
"""

import threading
from concurrent.futures import Future
from dataclasses import dataclass, field

from ...gatekeeper import Gatekeeper
from ...policy.model import Policy
from ...policy.patterns import within
from ...policy.types import Decision, Request

# In KiB, and so large that a program which heeds the limit never meets it.
_FIRST_TAG = 1 << 40


@dataclass(eq=False)
class Owner:
    gatekeeper: Gatekeeper
    # A file tool has asked already, and passes over what else it may not read.
    may_ask: bool = True
    # What that file tool was allowed. An approval need not add a rule.
    approved: Request | None = None
    retired: bool = False
    questions: set[Future[Decision]] = field(default_factory=set)

    def was_approved(self, request: Request) -> bool:
        if self.approved is None or request.action is not self.approved.action:
            return False
        leads_there = request.new_folder and within(self.approved.target, request.target)
        return leads_there or request.target == self.approved.target

    def ask(self, request: Request, program: str | None) -> Future[Decision]:
        answer = self.gatekeeper.ask(request, program)
        self.questions.add(answer)
        answer.add_done_callback(self.questions.discard)
        if self.retired:
            answer.cancel()
        return answer


class Tags:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._highest = _FIRST_TAG
        self._live: dict[int, Owner] = {}
        self.latest: Owner | None = None

    def issue(self, owner: Owner) -> int:
        with self._lock:
            self._highest += 1
            self._live[self._highest] = self.latest = owner
            return self._highest

    def retire(self, tag: int) -> None:
        """Withdraw the command's prompts. What is left of it may touch the project no more."""
        with self._lock:
            owner = self._live.pop(tag, None)
        if owner:
            owner.retired = True
            for question in list(owner.questions):
                question.cancel()

    def owner(self, tag: int) -> Owner | None:
        return self._live.get(tag)

    def policies(self) -> list[Policy]:
        with self._lock:
            return [owner.gatekeeper.policy for owner in self._live.values()]

    def highest_and_live(self) -> tuple[int, ...]:
        with self._lock:
            return (self._highest, *self._live)
