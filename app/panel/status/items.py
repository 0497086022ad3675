"""What the rows of Status stand for."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Self

from sandbox_core.policy.types import Action, Scope
from sandbox_core.protocol.replies import RuleInfo


class Topic(Enum):
    STATE = auto()
    SANDBOX = auto()
    LEVEL = auto()
    APPROVAL = auto()
    NETWORK = auto()
    SAVE_GRANTS = auto()
    RUNTIME = auto()


@dataclass(frozen=True)
class Project:
    folder: str


@dataclass(frozen=True)
class Rule:
    list: str
    text: str
    source: str
    scope: Scope | None
    action: Action | None
    escalated: bool

    @classmethod
    def of(cls, rule: RuleInfo) -> Self:
        return cls(rule.list, rule.text, rule.source, rule.scope, rule.action, rule.escalated)
