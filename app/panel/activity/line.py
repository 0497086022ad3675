"""One decision and its repeats."""

from dataclasses import dataclass
from typing import Any

from sandbox_core.audit.entry import AuditEntry


@dataclass(slots=True, eq=False)
class FeedLine:
    """The first entry is kept, as a tuple, which takes a fifth of a model's memory."""

    stored: tuple[Any, ...]
    # Equal for repeats, and what the filter searches.
    words: str
    # Equal for decisions about the same thing. Empty for a change of policy.
    subject: str
    count: int = 1

    @property
    def entry(self) -> AuditEntry:
        return AuditEntry.model_construct(**dict(zip(AuditEntry.model_fields, self.stored, strict=True)))
