"""A list of one-line rows with a cursor. It asks only for the rows on screen."""

from collections.abc import Callable, Sequence
from typing import ClassVar, Generic, TypeVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from .sheet import draw
from .text import BLANK, dim, safe, wrap

Item = TypeVar("Item")


class Rows(ScrollView, Generic[Item], can_focus=True):
    """With `follow`, there is no cursor at first and the list keeps to its end, as a log does."""

    COMPONENT_CLASSES: ClassVar[set[str]] = {"rows--cursor"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", "first", show=False),
        Binding("end", "last", show=False),
        Binding("enter", "choose", show=False),
    ]

    class Moved(Message):
        """The cursor is on another row, or on none."""

    class Chosen(Message):
        """Enter, or a click on the row that has the cursor."""

    def __init__(
        self,
        line: Callable[[Item, int], Content],
        *,
        selectable: Callable[[Item], bool] = lambda item: True,
        follow: bool = False,
        id: str | None = None,
        classes: str = "",
    ) -> None:
        super().__init__(id=id, classes=classes)
        self.items: Sequence[Item] = ()
        self.cursor: int | None = None
        self.empty = ""
        self._width = 0
        self._line, self._selectable, self._follow = line, selectable, follow

    @property
    def selected(self) -> Item | None:
        return None if self.cursor is None else self.items[self.cursor]

    def show(self, items: Sequence[Item], cursor: int | None) -> None:
        at_end = self.scroll_y >= self.max_scroll_y
        self.items = items
        self.cursor = None if cursor is None else self._nearest(cursor, 1)
        self.virtual_size = Size(0, len(items))
        if self._follow and self.cursor is None and at_end:
            self.scroll_to(y=len(items), animate=False, immediate=True, force=True)
        self.refresh()

    def replace(self, items: Sequence[Item], identity: Callable[[Item], object]) -> None:
        """Show these, with the cursor on the item that it was on, or on none."""
        if items is self.items or (picked := self.selected) is None:
            self.show(items, self.cursor)
            return
        wanted = identity(picked)
        index = next((i for i in reversed(range(len(items))) if identity(items[i]) == wanted), None)
        moved = index != self.cursor
        self.show(items, index)
        if moved or (index is not None and items[index] is not picked):
            self.select(index)

    def select(self, index: int | None, direction: int = 1) -> None:
        self.cursor = None if index is None else self._nearest(index, direction)
        # The list may have grown since it was last shown.
        self.virtual_size = Size(0, len(self.items))
        if self.cursor is not None:
            # One row more, so that a heading above the cursor is shown too.
            around = Region(0, max(0, self.cursor - 1), 1, 2)
            self.scroll_to_region(around, animate=False, immediate=True, force=True)
        elif self._follow:
            self.scroll_to(y=len(self.items), animate=False, immediate=True, force=True)
        self.refresh()
        self.post_message(self.Moved())

    def _nearest(self, index: int, direction: int) -> int | None:
        count = len(self.items)
        index = max(0, min(index, count - 1))
        for step in (direction, -direction):
            for candidate in range(index, count if step > 0 else -1, step):
                if count and self._selectable(self.items[candidate]):
                    return candidate
        return None

    def action_move(self, distance: int) -> None:
        if self.cursor is None:
            self.select(int(self.scroll_y) + self.size.height - 1)
        else:
            self.select(self.cursor + distance, 1 if distance > 0 else -1)

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(1, self.size.height - 1))

    def action_first(self) -> None:
        self.select(0)

    def action_last(self) -> None:
        self.select(None if self._follow else len(self.items) - 1, -1)

    def action_choose(self) -> None:
        if self.cursor is None:
            self.action_move(0)
        else:
            self.post_message(self.Chosen())

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is None:
            return
        index = int(self.scroll_y) + offset.y
        if index == self.cursor:
            self.action_choose()
        elif index < len(self.items) and self._selectable(self.items[index]):
            self.select(index)

    def on_resize(self) -> None:
        self.select(self.cursor)

    def on_focus(self) -> None:
        self.post_message(self.Moved())

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.items) or len(wrap(dim(self.empty), width))

    def render_lines(self, crop: Region) -> list[Strip]:
        # Textual works this out anew each time that it is asked, so ask once for all the lines.
        self._width = self.scrollable_content_region.width
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        width, index = self._width, int(self.scroll_y) + y
        if not self.items:
            lines = wrap(dim(self.empty), width - 1)
            return draw(lines[y].pad_left(1) if y < len(lines) else BLANK, width, self.visual_style)
        if index >= len(self.items):
            return draw(BLANK, width, self.visual_style)
        line = self._line(self.items[index], width - 2)
        if index != self.cursor:
            return draw(line.pad_left(1), width, self.visual_style)
        caret = safe("▌", "$primary" if self.has_focus else "dim")
        return draw(caret + line, width, self.get_visual_style("rows--cursor"))
