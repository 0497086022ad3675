"""The queue as a list below the prompt, and the one rule that would answer several of it."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from textual import events

from sandbox_core.policy.types import Action, Ground
from sandbox_core.protocol.replies import Prompt
from sandbox_core.wording import prompts

from ..kit.sheet import Card, Row
from ..kit.text import BLANK, clip, dim, safe, spread
from ..state.channel import project_name
from .queue import OpenPrompt, OpenPrompts

MAX_ROWS = 12


class Cover(NamedTuple):
    rule: str
    covered: frozenset[OpenPrompt]


def _is_plain(prompt: Prompt) -> bool:
    return prompt.ground is Ground.DEFAULT and not prompt.toolchain and not prompts.is_grave(prompt)


def cover(queue: OpenPrompts) -> Cover | None:
    """The narrowest of the current prompt's rules that covers the most, if it covers another."""
    if (current := queue.current) is None or not _is_plain(current.prompt):
        return None
    # Leave to write includes reading.
    action = current.prompt.action
    actions = (Action.READ, Action.WRITE) if action is Action.WRITE else (action,)
    alike = [
        it
        for it in queue
        if it.channel is current.channel and it.prompt.action in actions and _is_plain(it.prompt)
    ]
    # But reads must not widen a rule for writing.
    counts = Counter(step for it in alike if it.prompt.action is action for step in it.prompt.steps)
    rule = max(current.prompt.modest_steps, key=counts.__getitem__, default="")
    if counts[rule] < 2:
        return None
    return Cover(rule, frozenset(it for it in alike if rule in it.prompt.steps))


class QueueList(Card):
    def __init__(self, queue: OpenPrompts, step: Callable[[int], None], name_projects: bool) -> None:
        super().__init__("Queue")
        self._queue, self._step, self._name_projects = queue, step, name_projects
        self.listed: list[OpenPrompt] = []

    def fit(self, width: int, height: int, offer: Cover | None) -> None:
        """`height` includes the border."""
        everything, position = list(self._queue), self._queue.position - 1
        count = min(len(everything), height - 2, MAX_ROWS)
        top = max(0, min(position - (count > 2), len(everything) - count))
        self.listed = everything[top : top + count] if count > 1 else []
        hidden = len(everything) - len(self.listed)
        self.show([self._row(it, width, offer) for it in self.listed], f"{hidden:,} more" if hidden else "")

    def _row(self, waiting: OpenPrompt, width: int, offer: Cover | None) -> Row:
        prompt, current = waiting.prompt, waiting is self._queue.current
        colour = "$error" if prompts.is_grave(prompt) else "$primary" if current else "dim"
        head = safe("❯ " if current else "  ", "$primary") + safe(f"{prompt.action:<8}", colour)
        asker = project_name(waiting.channel.locations.project) if self._name_projects else prompt.program
        tail = clip(safe(asker or "", "$secondary"), 16) if self._name_projects or width > 50 else BLANK
        if offer:
            tail += safe(" •" if waiting in offer.covered else "  ", "$success")
        target = safe(waiting.short(prompt.target), "bold" if current else "")
        is_path = prompt.action in (Action.READ, Action.WRITE)
        return Row(head + spread(target, tail, width - head.cell_length, keep_end=is_path))

    def on_click(self, event: events.Click) -> None:
        offset, current = event.get_content_offset(self), self._queue.current
        if offset is not None and offset.y < len(self.listed) and current in self.listed:
            self._step(offset.y - self.listed.index(current))


def offer_row(offer: Cover, waiting: OpenPrompt) -> Row:
    count = len(offer.covered)
    if waiting.rule == offer.rule:
        return Row(safe("• ", "$success") + dim(f"covers {count:,} in the queue"), safe(" " * 6))
    words = dim(f"cover {count:,} with ") + clip(safe(offer.rule, "$success"), 48, keep_end=True)
    return Row(words, safe("c".rjust(4).ljust(6), "bold $primary"))
