"""One answer for all that a command writes to a project's hook, agent and editor files."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple

from ...host.requests import is_repository
from ...policy.git_folder import is_gits_own
from ...policy.model import Policy
from ...policy.patterns import as_entry, folded, parents, within
from ...policy.types import Action, Decision, Ground, Outcome, Request

# A command can be a shell that runs all day.
ANSWER_SECONDS = 60
ALLOWED_IN_BATCH = "The user allowed it with the command's other such writes."


class Batch(NamedTuple):
    tree: str
    by_git: bool

    def offer(self, policy: Policy) -> str:
        """What the prompt must say, since the answer reaches further than its path."""
        where = as_entry(self.tree, project=policy.project, home=policy.home)
        return (
            f"For a minute, your answer also covers what {'git in ' * self.by_git}this command writes to "
            f"other hook, agent and editor files in {'the project' if where == '.' else where}."
        )


def batch_of(policy: Policy, request: Request, decision: Decision, program: str | None) -> Batch | None:
    """`program` is known only where a call is held. Nothing but its protection may stand in the way."""
    path = request.target
    if decision.ground is not Ground.PROTECTED or request.action is not Action.WRITE or request.change:
        return None
    names = [folded(name) + "/" for name in (path, request.written) if name]
    if program is None or not request.by_shell or not policy.files.allow_write.match(path):
        return None
    if is_gits_own(policy, path) or any("/.git/" in name for name in names):
        return None
    # `.pi` can switch Sandgate off, so it rides along only in a checkout.
    if program != "git" and any("/.pi/" in name for name in names):
        return None
    in_project = within(path, policy.project) and not within(policy.home, policy.project)
    for folder in reversed(parents(path)):
        is_top = folder == policy.project if in_project else is_repository(folder)
        if is_top and not within(policy.home, folder):
            is_start_up = within(folder, f"{policy.home}/.config") or policy.files.host.protected.match(
                folder
            )
            return None if is_start_up and not in_project else Batch(folder, program == "git")
    return None


class Batches:
    """Those of one command."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._answers: dict[Batch, tuple[bool, float]] = {}
        self._asking: dict[Batch, Future[Decision]] = {}

    def answered(self, batch: Batch, allowed: bool) -> None:
        self._answers[batch] = allowed, self._clock() + ANSWER_SECONDS

    def outcome(self, batch: Batch | None) -> Outcome:
        allowed, until = self._answers.get(batch, (False, 0)) if batch else (False, 0)
        if not until or self._clock() > until:
            return Outcome.ASK
        return Outcome.ALLOW if allowed else Outcome.DENY

    def first_to_ask(self, batch: Batch, answer: Future[Decision]) -> Future[Decision]:
        """The answer that the batch waits for, which is this one if there is no other."""
        with self._lock:
            if batch not in self._asking or self._asking[batch].done():
                self._asking[batch] = answer
            return self._asking[batch]
