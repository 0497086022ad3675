"""The prompt's frame and its parts, fitted to the screen."""

from collections.abc import Callable

from textual.containers import Vertical, VerticalScroll

from ...text import counted
from ..kit.choices import Choices
from ..kit.sheet import GAP, Row, Sheet
from ..kit.text import DIVIDER, safe
from ..state.context import Context
from . import text
from .message_box import MessageBox
from .queue import OpenPrompt
from .rule_editor import RuleEditor

# The state line, the keys and the border.
FRAME_ROWS = 4
# The request keeps this many lines before the answers get more than one.
LEAST_BODY = 3
LEAST_WIDTH = 16
TOO_SMALL = Row(safe("Too small to answer. Enlarge it, or press Esc.", "bold $warning"))


class PromptBox(Vertical):
    def __init__(self, context: Context, on_change: Callable[[], None]) -> None:
        self.body, self.cautions, self.offer, self.foot = Sheet(), Sheet(), Sheet(), Sheet()
        self.scroller = VerticalScroll(self.body, can_focus=False)
        self.divider, self.choices = Sheet(), Choices()
        self.rule, self.message = RuleEditor(context, on_change), MessageBox(context)
        parts = (self.scroller, self.divider, self.cautions, self.rule, self.offer, self.choices)
        super().__init__(*parts, self.message, self.foot, classes="dialog")
        # The request, its cautions, its rule and the chosen answer are all on screen.
        self.fits = False
        self.shows_first_row_to_its_end = False

    def fit(
        self,
        waiting: OpenPrompt,
        width: int,
        height: int,
        notice: list[Row],
        offer: list[Row],
        confirming: bool,
    ) -> int:
        """Lay the parts out in a screen of this height, and return the rows left over.

        While `confirming`, the notice names the file, and so must be on screen too.
        """
        answers, countdown = len(self.choices.choices), Row(text.countdown(waiting, width))
        least = min(LEAST_BODY, len(self.body.lines(width)))
        room = height - FRAME_ROWS - len(self.cautions.lines(width)) - self.rule.height(width)
        room -= self.message.editing + 1  # and the divider
        foot = [*(notice or [GAP]), countdown]
        tight = room - _height([*foot, *offer], width) - answers - 1 < least
        if tight:
            # What the user is being told takes the countdown's place.
            foot, offer = notice or [countdown], []
            if room - _height(foot, width) < 2 and not confirming:
                foot = []
        divided = room - _height(foot, width) >= 2
        room += not divided
        room -= _height([*foot, *offer], width) + (not tight)
        listed = max(1, min(answers, room - least))
        if listed < answers and self.choices.fits_one_row(width):
            listed = 1
        room -= listed
        self.fits = room > 0 and width >= LEAST_WIDTH
        for part in (self.scroller, self.cautions, self.rule, self.choices):
            part.display = self.fits
        self.divider.display = self.fits and divided
        self.set_class(tight, "-tight")
        self.choices.limit(listed)
        self.offer.show(offer)
        self.foot.show(foot if self.fits else [TOO_SMALL])
        self.foot.display, self.offer.display = bool(self.foot.rows), bool(offer)
        self.shows_first_row_to_its_end = False
        return self._fit_body(width, room) if self.fits else 0

    def _fit_body(self, width: int, room: int) -> int:
        scrolls = len(self.body.lines(width)) > room
        length = len(self.body.lines(width - scrolls))
        self.scroller.styles.height = min(length, room)
        bottom = int(self.scroller.scroll_y) + room
        self.shows_first_row_to_its_end = bottom >= len(self.body.rows[0].lines(width - scrolls))
        more = f" ↓ {counted(length - bottom, 'more line')} · pgdn " if length > bottom else ""
        more = " ↓ pgdn " if len(more) >= width else more
        rule = "─" * (width - len(more) - 1)
        self.divider.show([Row(safe(rule, DIVIDER) + safe(more, "bold $warning") + safe("─", DIVIDER))])
        return max(0, room - length)

    def scroll_body(self, key: str) -> None:
        page, now = max(1, self.scroller.size.height - 1), self.scroller.scroll_y
        goal = {"pageup": now - page, "pagedown": now + page, "home": 0, "end": self.scroller.max_scroll_y}
        self.scroller.scroll_to(y=goal[key], animate=False, immediate=True)


def _height(rows: list[Row], width: int) -> int:
    return sum(len(row.lines(width)) for row in rows)
