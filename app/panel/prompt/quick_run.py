"""Tells a deliberate run of answers from stray typing."""

import time

from textual import events

from sandbox_core.wording import prompts

from ..state.key_delay import KeyDelay
from .queue import OpenPrompt

MAX_KEYS_AHEAD = 64


class QuickRun:
    """Someone who has just answered is looking at the queue, so its next prompt needs no pause.

    That holds only for the very prompt that was next, had been there a while, and is not grave.
    """

    def __init__(self, key_delay: KeyDelay) -> None:
        self._key_delay = key_delay
        self._next: OpenPrompt | None = None
        self._next_was_listed = False
        self._ahead: list[events.Key] = []
        self._last_letter: events.Key | None = None

    def answered(self, following: OpenPrompt | None, listed: bool) -> None:
        settled = following and time.monotonic() - following.arrived >= self._key_delay.seconds
        self._next = following if following and settled and not prompts.is_grave(following.prompt) else None
        self._next_was_listed = listed

    def leads_to(self, waiting: OpenPrompt) -> bool:
        return waiting is self._next

    def hold(self, event: events.Key) -> bool:
        """Keep a key that came before the next prompt was drawn, if the list showed that request."""
        held = bool(self._next and self._next_was_listed and len(self._ahead) < MAX_KEYS_AHEAD)
        if held:
            self._ahead.append(event)
        return held

    def end(self) -> list[events.Key]:
        """The keys that were held."""
        ahead, self._ahead, self._next = self._ahead, [], None
        return ahead

    def is_a_word(self, event: events.Key) -> bool:
        """Two letters in quick succession are typing, even if each is an answer's, as in "no" or "go"."""
        last, self._last_letter = self._last_letter, event if event.is_printable else None
        if last is None or not event.is_printable or last.key == "c":
            return False
        return event.time - last.time < self._key_delay.seconds / 2
