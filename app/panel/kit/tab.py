"""The base of the five tabs."""

from typing import ClassVar

from textual.widget import Widget

from ..state.context import Context
from .bar import Hint


class PanelTab(Widget):
    # Each key with what it does, for the help page.
    KEYS: ClassVar[list[Hint]]

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context, self.link = context, context.link

    def enter(self) -> None:
        """The tab came to the front."""
        raise NotImplementedError

    def hints(self) -> list[Hint]:
        """The keys that matter now, the most useful first."""
        raise NotImplementedError
