"""From a policy to the files and folders that Landlock lets a command read.

Landlock can only allow, and an allowed folder is allowed to any depth. To hide something inside
one, the folder is split: each of its other entries is allowed by itself. Entries that appear later
are then unreadable, so a rule that would split a folder in which commands work is refused.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from ...errors import BackendError
from ...policy.decide import decide
from ...policy.model import Policy
from ...policy.patterns import PathRule, parents, within
from ...policy.types import Action, Outcome, Request

MAX_GLOB_SEARCH = 50_000
_FIX = "Use the bubblewrap backend, which can, or {}. To stop only writes, denyWrite works here."


@dataclass
class ReadPlan:
    # Readable to any depth.
    granted: list[str] = field(default_factory=list)
    # Allowed folders that were split. Their names, and all names below them, can be listed.
    split: list[str] = field(default_factory=list)
    # Sandgate's own sealed folders that lie in a writable folder, and so can be read.
    exposed: list[str] = field(default_factory=list)


def require_enforceable(policy: Policy) -> None:
    files = policy.files
    roots = [root for root in _roots(policy) if root != policy.private_temp and _may_read(policy, root)]
    for ignore in files.ignores:
        if root := _overlapping(ignore.root, roots):
            raise BackendError(
                f"Landlock cannot hide what the ignore files in {ignore.root} name, because {root} is "
                f"readable. {_FIX.format('stop using ignore files as rules')}"
            )
    for rule in files.deny_read:
        if rule.pieces and rule.covers(policy.project):  # Such as /home/*, which only restates the default.
            root = next((root for root in roots if within(rule.anchor, root)), None)
        elif rule.pieces:
            root = _overlapping(rule.anchor, [root for root in roots if not os.path.isfile(root)])
        elif decide(policy, Request(Action.READ, rule.anchor)).outcome is Outcome.DENY:
            root = _writable_around(policy, rule.anchor)
        else:
            root = None
        if root:
            raise BackendError(
                f"Landlock cannot enforce the denyRead entry “{rule.text}” ({rule.source}): it cannot hide "
                f"files inside {root}, which is allowed. {_FIX.format('remove that entry')}"
            )


def plan_reads(policy: Policy) -> ReadPlan:
    plan = ReadPlan()
    if policy.locked:
        return plan
    pending, seen = [*_roots(policy), *_glob_matches(policy)], set()
    around = {folder for path in _boundaries(policy, set(pending), plan) for folder in parents(path)}
    while pending:
        path = pending.pop()
        if path in seen or (within(path, "/dev") and not path.startswith("/dev/shm/")):
            continue
        seen.add(path)
        allowed = _may_read(policy, path)
        if path not in around:
            plan.granted += [path] if allowed else []
        elif allowed and os.path.realpath(path) == path:
            plan.split.append(path)
            pending += _entries(path)
    return plan


def _roots(policy: Policy) -> list[str]:
    files, host = policy.files, policy.files.host
    lists = [files.allow_read, files.allow_write, host.agent_read, host.runtime_read, host.runtime_write]
    lists += [rules for fence in files.fences for rules in (fence.readable, fence.writable) if rules]
    anchors = (rule.anchor for rules in lists for rule in rules if not rule.pieces)
    return list(dict.fromkeys((*anchors, policy.private_temp)))


def _may_read(policy: Policy, path: str) -> bool:
    return decide(policy, Request(Action.READ, path)).allowed


def _overlapping(folder: str, roots: list[str]) -> str | None:
    return next((root for root in roots if within(root, folder) or within(folder, root)), None)


def _writable_around(policy: Policy, path: str) -> str | None:
    rules = (*policy.files.allow_write.matches(path), *policy.files.host.runtime_write.matches(path))
    return next(
        (rule.anchor for rule in rules if rule.anchor != path and _may_read(policy, rule.anchor)), None
    )


def _boundaries(policy: Policy, roots: set[str], plan: ReadPlan) -> Iterator[str]:
    """The places below which an allowance from above no longer holds."""
    files = policy.files
    yield "/dev"
    yield from (fence.root for fence in files.fences if fence.readable is not None)
    for rule in (*files.deny_read, *files.host.secrets):
        if rule.pieces or roots.isdisjoint(parents(rule.anchor)):
            continue
        harmless = not os.path.lexists(rule.anchor) and _writable_around(policy, rule.anchor)
        if not harmless and not _may_read(policy, rule.anchor):
            yield rule.anchor
    for rule in files.host.sealed:
        if not _writable_around(policy, rule.anchor):
            yield rule.anchor
        elif os.path.exists(rule.anchor):
            plan.exposed.append(rule.anchor)


def _glob_matches(policy: Policy) -> Iterator[str]:
    for rule in (*policy.files.allow_read, *policy.files.allow_write):
        if rule.pieces and not _may_read(policy, rule.anchor):
            yield from (path for path in islice(_below(rule), MAX_GLOB_SEARCH) if rule.covers(path))


def _below(rule: PathRule) -> Iterator[str]:
    """Breadth first, and not into a folder that the rule already covers."""
    folders = [rule.anchor]
    for folder in folders:
        for path in _entries(folder):
            yield path
            if not rule.covers(path) and os.path.isdir(path):
                folders.append(path)


def _entries(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return [entry.path for entry in entries if not entry.is_symlink()]
    except OSError:  # Nothing in it is allowed, then.
        return []
