"""Whether a git push may go on.

A target is a repository and what happens to each ref: `example.com/team/app update:main delete:old`.
A rule is a repository and names: `example.com/team/app main topic/*`. A bare name may be created and
updated; only `delete:name` may be deleted. A name is a branch's unless it starts with `refs/`.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ..errors import UsageError
from .credentials import matches
from .model import Policy
from .types import DEFAULT, Decision, Ground, Outcome, Proposal, Request

CREATE, UPDATE, DELETE = "create", "update", "delete"
_BRANCHES = "refs/heads/"
_NAMED_IN_REASON = 8
# Beyond this the proposal is a pattern, since a config's entries are limited in length.
_LONGEST_PROPOSAL = 400


@dataclass(frozen=True, slots=True)
class RefChange:
    # Empty in a rule that covers both creating and updating.
    verb: str
    ref: str

    @property
    def name(self) -> str:
        short = self.ref.removeprefix(_BRANCHES)
        return self.ref if short.startswith("refs/") else short

    def covers(self, change: "RefChange") -> bool:
        verbs = (self.verb,) if self.verb else (CREATE, UPDATE)
        return (change.verb or UPDATE) in verbs and matches(self.ref, change.ref)

    def __str__(self) -> str:
        return f"{self.verb}:{self.name}" if self.verb else self.name


def repository_name(address: str) -> str:
    """The same for each way to write a remote's address."""
    host, _, path = re.sub(r"(?i)^https?://", "", address).partition("/")
    return f"{host.rpartition('@')[2].lower()}/{path.strip('/').removesuffix('.git')}".rstrip("/")


def push_target(repository: str, changes: Iterable[RefChange]) -> str:
    return " ".join([repository, *map(str, changes)])


def parse_push(text: str) -> tuple[str, list[RefChange]]:
    """A target or a rule. git allows other white space than this in a ref's name."""
    words = [word for word in re.split(r"[ \t\r\n]", text) if word]
    if len(words) < 2:
        raise UsageError('Write a repository and then its branches, as in "example.com/team/app main".')
    changes = []
    for word in words[1:]:
        verb, _, name = word.rpartition(":")
        if verb not in ("", CREATE, UPDATE, DELETE) or not name:
            raise UsageError(f"Write {word!r} as a name alone, or after create:, update: or delete:.")
        changes.append(RefChange(verb, name if name.startswith("refs/") else _BRANCHES + name))
    return repository_name(words[0]), changes


def _left_by(rule: str, repository: str, changes: list[RefChange]) -> list[RefChange]:
    pattern, allowed = parse_push(rule)
    if not matches(pattern, repository):
        return changes
    return [change for change in changes if not any(each.covers(change) for each in allowed)]


def decide_push(policy: Policy, request: Request) -> Decision:
    repository, changes = parse_push(request.target)
    left = changes
    for entry in policy.credentials.pushes:
        if not (left := _left_by(entry.text, repository, left)):
            reason = f'allowedPushes has "{entry.text}".'
            return Decision(Outcome.ALLOW, entry.text, entry.source, reason, Ground.ALLOWED)
    named = [f"{change.verb or UPDATE}s {change.name}" for change in changes[:_NAMED_IN_REASON]]
    more = f", and changes {len(changes) - len(named):,} more" if len(changes) > len(named) else ""
    reason = f"This push to {repository} {', '.join(named)}{more}."
    return Decision(Outcome.ASK, None, DEFAULT, reason, Ground.SECRET)


def propose_push(request: Request) -> Proposal:
    repository, changes = parse_push(request.target)

    def rule(refs: Iterable[str]) -> str:
        verbs = (DELETE if change.verb == DELETE else "" for change in changes)
        return push_target(repository, dict.fromkeys(map(RefChange, verbs, refs)))

    steps = [
        rule(change.ref for change in changes),
        rule(f"{change.ref.rpartition('/')[0]}/*" for change in changes),
        rule("/".join([*change.ref.split("/")[:2][: change.ref.count("/")], "*"]) for change in changes),
    ]
    fitting = tuple(step for step in dict.fromkeys(steps) if len(step) <= _LONGEST_PROPOSAL)
    return Proposal(fitting[0] if fitting else "", fitting)


def push_covers(policy: Policy, rule: str, request: Request) -> bool:
    """Together with the rules that are there already."""
    repository, left = parse_push(request.target)
    for text in (rule, *(entry.text for entry in policy.credentials.pushes)):
        left = _left_by(text, repository, left)
    return not left


def push_warning(rule: str) -> str | None:
    repository, allowed = parse_push(rule)
    if "*" in repository:
        return "This covers more than one repository."
    if any(each.verb == DELETE and "*" in each.ref for each in allowed):
        return "This lets the agent delete every ref that matches."
    return "This covers every branch." if any(each.name == "*" for each in allowed) else None
