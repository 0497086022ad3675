"""What the user changed, latest last, with the way back and the way forward again."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from sandbox_core.errors import SandgateError

Revert = Callable[[], Awaitable[object]]
# Makes a change, and returns what takes it back.
Make = Callable[[], Awaitable[Revert]]


async def make_both(first: Make, second: Make) -> Revert:
    """Two steps as one change, which is not left half made."""
    revert_first = await first()
    try:
        revert_second = await second()
    except SandgateError:
        await revert_first()
        raise

    async def revert() -> None:
        await revert_second()
        await revert_first()

    return revert


@dataclass(frozen=True)
class Change:
    # It follows "Took back", as in "the grant of read ~/data (session)".
    what: str
    # None if it cannot be taken back. It still holds its place, or `u` would reach past it unawares.
    revert: Revert | None
    again: Make | None = None


class History:
    def __init__(self) -> None:
        self.done: list[Change] = []
        self.undone: list[Change] = []
        # Each key starts its own worker. Without turns, an undo could overtake the change it is meant for.
        self._turn = asyncio.Lock()

    async def make(self, what: str, make: Make, again: Make | None) -> None:
        async with self._turn:
            self.add(Change(what, await make(), again))

    async def make_final(self, what: str, act: Awaitable[object]) -> None:
        async with self._turn:
            await act
            self.add(Change(what, None))

    def add(self, change: Change) -> None:
        if change.revert is None and self.done and self.done[-1].revert is None:
            self.done.pop()
        self.done.append(change)
        self.undone.clear()

    def clear(self) -> None:
        self.done.clear()
        self.undone.clear()

    async def undo(self) -> str:
        """Says what happened."""
        async with self._turn:
            if not self.done:
                return "There is nothing to undo."
            change = self.done.pop()
            if change.revert is None:
                onward = f" Press u again to take back {self.done[-1].what}." if self.done else ""
                return f"Nothing changed: {change.what} cannot be undone.{onward}"
            await change.revert()
            if change.again is None:
                self.undone.clear()
                return f"Took back {change.what}."
            self.undone.append(change)
            return f"Took back {change.what}. Press U to redo."

    async def redo(self) -> str:
        async with self._turn:
            if not self.undone:
                return "There is nothing to redo."
            change = self.undone.pop()
            assert change.again
            self.done.append(Change(change.what, await change.again(), change.again))
            return f"Redid {change.what}."
