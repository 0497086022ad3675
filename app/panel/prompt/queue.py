"""The prompts that wait, and what the user has made of each so far."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from sandbox_core.protocol.replies import Prompt

from ..state.channel import Channel
from ..state.short_paths import shorten

Key = tuple[Channel, str]


@dataclass(eq=False)
class OpenPrompt:
    channel: Channel
    prompt: Prompt
    received: float
    rule: str
    # The most time that it ever had, which is the countdown bar's full length.
    allowed: float
    # What the session said against the edited rule.
    warning: str | None = None
    arrived: float = field(default_factory=time.monotonic)

    def short(self, text: str) -> str:
        return shorten(text, self.channel.locations.project, self.channel.locations.home)

    def remaining(self) -> float | None:
        if self.prompt.remaining is None or self.prompt.paused:
            return self.prompt.remaining
        return max(0.0, self.prompt.remaining - (time.monotonic() - self.received))


class OpenPrompts:
    """`current` stays the same object until its prompt closes, is stepped from, or says something else."""

    def __init__(self) -> None:
        self._waiting: dict[Key, OpenPrompt] = {}
        self._current: Key | None = None

    def __len__(self) -> int:
        return len(self._waiting)

    def __iter__(self) -> Iterator[OpenPrompt]:
        return iter(self._waiting.values())

    @property
    def current(self) -> OpenPrompt | None:
        return self._waiting.get(self._current) if self._current else None

    @property
    def position(self) -> int:
        return list(self._waiting).index(self._current) + 1 if self._current else 0

    @property
    def following(self) -> OpenPrompt | None:
        return list(self)[self.position % len(self)] if len(self) > 1 else None

    def put(self, channel: Channel, prompt: Prompt) -> bool:
        """Add or update a prompt, and say whether it is new."""
        key = channel, prompt.id
        known = self._waiting.get(key)
        if known and _without_clock(known.prompt) == _without_clock(prompt):
            known.prompt, known.received = prompt, time.monotonic()
        else:
            self._waiting[key] = OpenPrompt(
                channel, prompt, time.monotonic(), prompt.rule, prompt.remaining or 0
            )
        if self.current is None:
            self._current = key
        return known is None

    def remove(self, channel: Channel, prompt_id: str) -> OpenPrompt | None:
        if (channel, prompt_id) == self._current:
            self.step(1)
        return self._waiting.pop((channel, prompt_id), None)

    def step(self, distance: int) -> None:
        if self.current:
            self._current = list(self._waiting)[(self.position - 1 + distance) % len(self)]

    def clear(self, channel: Channel) -> None:
        self._waiting = {key: waiting for key, waiting in self._waiting.items() if key[0] is not channel}
        if self.current is None:
            self._current = next(iter(self._waiting), None)


def _without_clock(prompt: Prompt) -> dict[str, object]:
    return prompt.model_dump(exclude={"remaining", "paused", "watched"})
