"""The decisions that Activity lists: repeats folded, filtered, and bounded in number."""

import math
import time
from collections.abc import Iterable

from sandbox_core.audit.entry import AuditEntry
from sandbox_core.policy.types import Outcome

from .line import FeedLine
from .timeline import Run, Timeline

MAX_LINES = 100_000
# A loop over a few files repeats in turns, so a repeat folds into any of the last few lines.
FOLD_WINDOW = 8
_WORDS = {Outcome.ALLOW: "allowed", Outcome.ASK: "asked", Outcome.DENY: "denied deny refused"}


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
        self.timeline = Timeline()
        # By action, rule and source.
        self.last_used: dict[tuple[str, str, str], float] = {}
        self.extend(entries)

    def extend(self, entries: Iterable[AuditEntry]) -> None:
        for entry in entries:
            self.live_since = min(self.live_since, entry.time)
            words = _words(entry)
            if (line := self._fold(entry, words)) is None:
                subject = "" if entry.action == "policy" else entry.target
                self.lines.append(line := FeedLine(tuple(vars(entry).values()), words, subject))
                self.shown += self._matching([line])
            self.timeline.add(entry, line)
            if entry.rule and line.subject:
                self.last_used[entry.action, entry.rule, entry.source] = entry.time
        # Trimming in large steps keeps its cost out of a burst.
        if len(self.lines) > MAX_LINES * 1.2:
            self._replace(self.lines)

    def _fold(self, entry: AuditEntry, words: str) -> FeedLine | None:
        """A repeat joins its first line, unless that would put it before something that it overturns."""
        for line in reversed(self.lines[-FOLD_WINDOW:]) if entry.action != "policy" else ():
            if line in self._past or not line.subject:
                break
            if line.words == words:
                line.count += 1
                return line
            if line.subject == entry.target:
                break
        return None

    def freeze_live_since(self) -> None:
        """Call before reading the log, so that an entry which arrives meanwhile is not listed twice."""
        self.live_since = min(self.live_since, time.time())

    def set_past(self, past: "Feed") -> None:
        """Put the log's entries before the live ones, in place of any that were read earlier."""
        live = [line for line in self.lines if line not in self._past]
        self._past = set(past.lines)
        self._replace(past.lines + live)
        self.timeline.set_past(past.timeline)
        self.last_used = past.last_used | self.last_used

    def shown_runs(self) -> list[Run]:
        runs = self.timeline.runs
        for term in self._terms:
            runs = [run for run in runs if run.matches(term)]
        return runs

    def clear(self) -> None:
        self.live_since, self._past, self.timeline, self.last_used = math.inf, set(), Timeline(), {}
        self._replace([])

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
