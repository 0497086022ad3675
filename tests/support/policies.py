"""Policies and a gatekeeper for tests of the layers below the session."""

import threading
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path

from sandbox_core.host.links import with_targets
from sandbox_core.host.survey import survey
from sandbox_core.policy.decide import decide
from sandbox_core.policy.file_rules import FileRules
from sandbox_core.policy.model import Policy
from sandbox_core.policy.patterns import PathRule
from sandbox_core.policy.rule_set import RuleSet
from sandbox_core.policy.types import Outcome


def make_policy(world, allow_read=(".",), allow_write=(".",), deny_read=(), deny_write=(), **fields):
    places = world.locations
    Path(places.temp_root).mkdir(mode=0o700, exist_ok=True)
    Path(places.private_temp).mkdir(mode=0o700, exist_ok=True)

    def rules(entries, deny=False):
        parsed = (
            PathRule.parse(str(e), "test", base=places.project, home=places.home, deny=deny) for e in entries
        )
        return RuleSet(with_targets(parsed))

    files = FileRules(
        allow_read=rules(allow_read),
        allow_write=rules(allow_write),
        deny_read=rules(deny_read, deny=True),
        deny_write=rules(deny_write, deny=True),
        host=survey(places, {}),
    )
    return Policy(places.project, places.home, places.private_temp, files, **fields)


class ScriptedGatekeeper:
    """A gatekeeper whose prompts wait in `waiting` until the test calls `grant` or `abort`."""

    def __init__(self, policy, abort_all=False):
        self.policy = policy
        self.abort_all = abort_all
        self.checked, self.asked, self.waiting, self.notices, self.remarks = [], [], [], [], []
        self.uses = []
        self._lock = threading.RLock()

    def check(self, request, program=None):
        decision = decide(self.policy, request)
        self.checked.append((request, decision))
        return decision

    def ask(self, request, program=None, detail=None):
        future = Future()
        with self._lock:
            decision = self.check(request, program)
            if decision.outcome is Outcome.ASK and decision.quiet is None:
                self.asked.append(request)
                if not self.abort_all:
                    self.waiting.append((request, future))
                    return future
                decision = replace(decision, outcome=Outcome.DENY)
        future.set_result(decision)
        return future

    def used(self, request, decision, what, program=None):
        self.uses.append((request.target, what))

    def barred(self, request, why):
        self.remark(why)

    def noticed(self, request):
        self.notices.append(request)

    def remark(self, sentence):
        self.remarks.append(sentence)

    def grant(self, policy):
        """Replace the policy, and release the requests that it allows."""
        with self._lock:
            self.policy = policy
            released = [pair for pair in self.waiting if decide(policy, pair[0]).allowed]
            self.waiting = [pair for pair in self.waiting if pair not in released]
        for request, future in released:
            if future.set_running_or_notify_cancel():
                future.set_result(decide(policy, request))

    def abort(self):
        with self._lock:
            refused, self.waiting = self.waiting, []
        for request, future in refused:
            if future.set_running_or_notify_cancel():
                future.set_result(replace(decide(self.policy, request), outcome=Outcome.DENY))
