"""The decisions that Activity lists: repeats folded, filtered, and bounded in number."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sandbox_core.audit.entry import AuditEntry
from sandbox_core.policy.types import Outcome

MAX_LINES = 100_000
# A loop over a few files repeats in turns, so a repeat folds into any of the last few lines.
FOLD_WINDOW = 8
_WORDS = {Outcome.ALLOW: "allowed", Outcome.ASK: "asked", Outcome.DENY: "denied deny refused"}


@dataclass(slots=True, eq=False)
class FeedLine:
    """The entry is kept as a tuple, which takes a fifth of a model's memory."""

    stored: tuple[Any, ...]
    # Equal for repeats, and what the filter searches.
    words: str
    count: int = 1

    @property
    def entry(self) -> AuditEntry:
        return AuditEntry.model_construct(**dict(zip(AuditEntry.model_fields, self.stored, strict=True)))


def _words(entry: AuditEntry) -> str:
    about = (entry.action, entry.target, entry.rule or "", entry.program or "", entry.command, entry.client)
    return "\n".join((_WORDS[entry.decision], entry.by, "hidden" if entry.quiet else "", *about))


class Feed:
    def __init__(self, entries: Iterable[AuditEntry] = ()) -> None:
        self.lines: list[FeedLine] = []
        self.shown: list[FeedLine] = []
        # The log supplies what is older than this, and the session all the rest.
        self.live_since = math.inf
        self._past: set[FeedLine] = set()
        self._terms: list[str] = []
        self.extend(entries)

    def extend(self, entries: Iterable[AuditEntry]) -> None:
        for entry in entries:
            self.live_since = min(self.live_since, entry.time)
            words, stored = _words(entry), tuple(vars(entry).values())
            for line in self.lines[-FOLD_WINDOW:]:
                if line.words == words and line not in self._past:
                    line.stored, line.count = stored, line.count + 1
                    break
            else:
                self.lines.append(FeedLine(stored, words))
                self.shown += self._matching(self.lines[-1:])
        # Trimming in large steps keeps its cost out of a burst.
        if len(self.lines) > MAX_LINES * 1.2:
            self._replace(self.lines)

    def freeze_live_since(self) -> None:
        """Call before reading the log, so that an entry which arrives meanwhile is not listed twice."""
        self.live_since = min(self.live_since, time.time())

    def set_past(self, past: "Feed") -> None:
        """Put the log's entries before the live ones, in place of any that were read earlier."""
        live = [line for line in self.lines if line not in self._past]
        self._past = set(past.lines)
        self._replace(past.lines + live)

    def filter(self, text: str) -> None:
        """Show the lines that hold every word of `text`."""
        self._terms = text.lower().split()
        self.shown = self._matching(self.lines)

    def _replace(self, lines: list[FeedLine]) -> None:
        self.lines = lines[-MAX_LINES:]
        self.shown = self._matching(self.lines)

    def _matching(self, lines: list[FeedLine]) -> list[FeedLine]:
        for term in self._terms:
            lines = [line for line in lines if term in line.words.lower()]
        return list(lines)
