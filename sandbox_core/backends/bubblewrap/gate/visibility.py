"""What a command may learn of a path without reading it. This is pure, and never asks."""

from enum import Enum, auto
from functools import cached_property

from ....policy.decide import decide
from ....policy.model import Policy
from ....policy.patterns import parents, within
from ....policy.quiet import is_stripped
from ....policy.types import Action, Ground, Quiet, Request
from ..plan import opening_rules

# Under the approval policy `never`, everything unlisted is denied too. It stays as visible as before.
_CONCEALING = (Ground.DENIED, Ground.OWN, Ground.LOCKED)


class Visibility(Enum):
    READABLE = auto()
    # Its size and times show, and reading it is up to the gatekeeper.
    NAMED = auto()
    # A tool's settings, which it reads without their credentials.
    STRIPPED = auto()
    DENIED = auto()
    ABSENT = auto()


OPEN = (Visibility.READABLE, Visibility.STRIPPED)


class VisibilityRules:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy

    def of(self, path: str, folder: bool) -> Visibility:
        # Also with the sandbox switched off, which a command that is still inside one may live to see.
        # Our /proc is the session's: a command has its own.
        if self.policy.files.host.sealed.match(path) or within(path, "/proc"):
            return Visibility.DENIED
        decision = decide(self.policy, Request(Action.READ, path, folder=folder))
        if not folder and is_stripped(self.policy, path, decision):
            return Visibility.STRIPPED
        if decision.allowed:
            return Visibility.READABLE
        if decision.quiet is Quiet.ABSENT:
            return Visibility.ABSENT
        return Visibility.DENIED if decision.ground in _CONCEALING else Visibility.NAMED

    def leads_on(self, path: str) -> bool:
        """Whether something allowed, or the project, lies below this folder."""
        return path in self._passages

    @cached_property
    def _passages(self) -> frozenset[str]:
        found = {self.policy.project, *parents(self.policy.project), *parents(self.policy.private_temp)}
        for rule in opening_rules(self.policy):
            if rule.pieces:
                found.update((rule.anchor, *parents(rule.anchor)))
            elif self.of(rule.anchor, folder=False) in OPEN:
                found.update(parents(rule.anchor))
        return frozenset(found)
