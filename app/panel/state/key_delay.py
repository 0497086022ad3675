"""Keeps keys that were meant for something else from answering a question."""

import time

KEY_DELAY_SECONDS = 0.7


class KeyDelay:
    """Once armed, it admits no key until the keyboard has been still for a moment.

    Keys are judged by when they were pressed, so one that waited in a queue gains nothing by it.
    """

    def __init__(self, seconds: float = KEY_DELAY_SECONDS) -> None:
        self.seconds = seconds
        self._since = float("-inf")

    def arm(self, now: float | None = None) -> None:
        self._since = max(self._since, time.monotonic() if now is None else now)

    def covers(self, moment: float) -> bool:
        return moment < self._since + self.seconds

    def admits(self, pressed: float) -> bool:
        """A key that comes too early is typing, and starts the wait again."""
        if self.covers(pressed):
            self.arm(pressed)
            return False
        return True

    @property
    def armed(self) -> bool:
        return self.covers(time.monotonic())
