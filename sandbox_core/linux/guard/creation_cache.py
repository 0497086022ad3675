"""Remembering that new files in a folder are allowed, so that an archive's thousands need one decision.

Two files in one folder can be decided differently only if a rule singles one out: an entry that
names it, a glob, an ignore file or a protected name. Any such path gets a decision of its own.
"""

from ...gatekeeper import Gatekeeper
from ...policy.decide import decide
from ...policy.model import Policy
from ...policy.patterns import folded
from ...policy.protected import protection_by_name
from ...policy.rule_set import RuleSet
from ...policy.types import Action, Request

MAX_FOLDERS = 1024
# Indexing the rules takes as long as a few dozen decisions, and most commands make fewer files.
_DECIDED_BEFORE_INDEXING = 30


class CreationCache:
    """For one command under one policy."""

    def __init__(self, gatekeeper: Gatekeeper, policy: Policy) -> None:
        self.gatekeeper = gatekeeper
        self.policy = policy
        self._allowed_folders: set[str] = set()
        self._decided = 0
        self._anchors: frozenset[str] | None = None
        self._globs = RuleSet()

    def may_create(self, path: str) -> bool:
        """Notes only what is allowed: a refusal may be for a call that would have failed anyway."""
        folder = path[: path.rfind("/")]
        is_ordinary = self._is_ordinary(path)
        if is_ordinary and folder in self._allowed_folders:
            return True
        request = Request(Action.WRITE, path)
        if not (decide(self.policy, request).allowed and self.gatekeeper.check(request).allowed):
            return False
        if is_ordinary:
            if len(self._allowed_folders) >= MAX_FOLDERS:
                self._allowed_folders.clear()
            self._allowed_folders.add(folder)
        return True

    def _is_ordinary(self, path: str) -> bool:
        if self._anchors is None:
            self._decided += 1
            if self._decided > _DECIDED_BEFORE_INDEXING and not self.policy.files.ignores:
                self._index()
            return False
        return (
            path.isascii()
            and not path.endswith(".")
            and path.lower() not in self._anchors
            and not (self._globs.rules and self._globs.matches(path))
            and not protection_by_name(path, project_depth=len(path))
        )

    def _index(self) -> None:
        files = self.policy.files
        holders = (files, files.host, *files.fences)
        lists = [value for holder in holders for value in vars(holder).values() if isinstance(value, RuleSet)]
        rules = [rule for rules in lists for rule in rules]
        anchors = (
            self.policy.private_temp,
            *(fence.root for fence in files.fences),
            *(rule.anchor for rule in rules),
        )
        self._anchors = frozenset(folded(anchor) for anchor in anchors)
        self._globs = RuleSet((rule for rule in rules if rule.pieces), fold_case=True)
