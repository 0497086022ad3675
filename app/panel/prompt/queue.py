"""The prompts that wait, and what the user has made of each so far."""

import time
from dataclasses import dataclass

from sandbox_core.protocol.replies import Prompt


@dataclass
class OpenPrompt:
    prompt: Prompt
    received: float
    rule: str
    # The most time that it ever had, which is the countdown bar's full length.
    allowed: float
    # What the session said against the edited rule.
    warning: str | None = None

    def remaining(self) -> float | None:
        if self.prompt.remaining is None or self.prompt.paused:
            return self.prompt.remaining
        return max(0.0, self.prompt.remaining - (time.monotonic() - self.received))


class OpenPrompts:
    """`current` stays the same object until its prompt closes, is stepped from, or says something else."""

    def __init__(self) -> None:
        self._waiting: dict[str, OpenPrompt] = {}
        self._current_id = ""

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def current(self) -> OpenPrompt | None:
        return self._waiting.get(self._current_id)

    @property
    def position(self) -> int:
        return list(self._waiting).index(self._current_id) + 1

    def put(self, prompt: Prompt) -> bool:
        """Add or update a prompt, and say whether it is new."""
        known = self._waiting.get(prompt.id)
        if known and _without_clock(known.prompt) == _without_clock(prompt):
            known.prompt, known.received = prompt, time.monotonic()
        else:
            self._waiting[prompt.id] = OpenPrompt(
                prompt, time.monotonic(), prompt.rule, prompt.remaining or 0
            )
        if self.current is None:
            self._current_id = prompt.id
        return known is None

    def remove(self, prompt_id: str) -> None:
        if prompt_id == self._current_id:
            self.step(1)
        self._waiting.pop(prompt_id, None)

    def step(self, distance: int) -> None:
        if self.current:
            ids = list(self._waiting)
            self._current_id = ids[(ids.index(self._current_id) + distance) % len(ids)]

    def clear(self) -> None:
        self._waiting.clear()


def _without_clock(prompt: Prompt) -> dict[str, object]:
    return prompt.model_dump(exclude={"remaining", "paused"})
