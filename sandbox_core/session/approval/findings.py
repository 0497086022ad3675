"""What a session comes to restrict as it runs: hooks that move, and places that a client's variables name."""

import contextlib
import os
import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace

from ...host.git_hooks import HookSurvey
from ...host.links import with_targets
from ...host.moved_places import Move, moved_secrets, moved_start_up, moves_in
from ...locations import Locations
from ...policy.model import Policy
from ...policy.patterns import PathRule
from ...policy.rule_set import RuleSet

# The longest unused are forgotten first.
MAX_MOVES = 512

_GLANCE_SECONDS = 0.02
_CHANGE_SECONDS = 2


class Findings:
    """They hold for every client, since one's secret is no less secret to another."""

    def __init__(self, locations: Locations) -> None:
        self._locations = locations
        self._lock = threading.Lock()
        self._hooks = HookSurvey(locations)
        self._hook_rules = with_targets(self._hooks.rules)
        self._own_moves = frozenset(moves_in(locations.environ, locations.home, locations.project))
        self._moves: dict[Move, None] = {}
        self._next_glance = self._changing_until = 0.0

    def note_environment(self, environ: Mapping[str, str], cwd: str) -> bool:
        """Whether it names a new place."""
        moves = [move for move in moves_in(environ, self._locations.home, cwd) if move not in self._own_moves]
        with self._lock:
            is_new = any(move not in self._moves for move in moves)
            older = (move for move in self._moves if move not in moves)
            self._moves = dict.fromkeys([*older, *moves][-MAX_MOVES:])
        return is_new

    def before_write(self, path: str) -> None:
        """After a write to git's config, the command's very next call may write a hook."""
        if self._hooks.is_config(path):
            self._next_glance, self._changing_until = 0, time.monotonic() + _CHANGE_SECONDS

    def hooks_moved(self, thorough: bool) -> bool:
        """Unless `thorough`, this is cheap enough for each of a command's calls."""
        now = time.monotonic()
        if now < self._next_glance and not thorough:
            return False
        with self._lock:
            before = self._hook_rules
            if self._hooks.is_outdated(thorough):
                self._hooks = HookSurvey(self._locations)
                self._hook_rules = with_targets(self._hooks.rules)
            if now > self._changing_until:
                self._next_glance = now + _GLANCE_SECONDS
            return self._hook_rules != before

    def added_to(self, policy: Policy) -> Policy:
        host, moves = policy.files.host, list(self._moves)
        start_up = with_targets(moved_start_up(self._locations, moves))
        secrets = _with(host.secrets, with_targets(moved_secrets(self._locations, moves)))
        protected = _with(host.protected, (*self._hook_rules, *start_up))
        if secrets is host.secrets and protected is host.protected:
            return policy
        host = replace(host, secrets=secrets, protected=protected)
        return replace(policy, files=replace(policy.files, host=host))


def environment_of(pid: int) -> dict[str, str]:
    """The variables that a client started with, where the system shows them."""
    with contextlib.suppress(OSError), open(f"/proc/{pid}/environ", "rb") as file:
        pairs = (entry.partition("=") for entry in os.fsdecode(file.read()).split("\0"))
        return {name: value for name, _, value in pairs}
    return {}


def _with(rules: RuleSet, more: Iterable[PathRule]) -> RuleSet:
    known = {rule.anchor for rule in rules}
    new = [rule for rule in more if rule.anchor not in known]
    return rules.plus(*new) if new else rules
