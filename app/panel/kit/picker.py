"""One cursor that moves through the rows of several cards."""

from collections.abc import Hashable
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip

from .sheet import Card, draw


class PickCard(Card):
    """Inside a `Picker`, each row that has an `item` can be picked."""

    COMPONENT_CLASSES: ClassVar[set[str]] = {"pick--cursor"}
    picked: Hashable = None

    def render_line(self, y: int) -> Strip:
        if self.picked is None or y >= len(owners := self.owners()) or owners[y].item != self.picked:
            return super().render_line(y)
        width = self.size.width
        return draw(self.lines(width)[y], width, self.get_visual_style("pick--cursor"))

    def on_click(self, event: events.Click) -> None:
        offset, owners = event.get_content_offset(self), self.owners()
        if offset is not None and offset.y < len(owners) and (item := owners[offset.y].item) is not None:
            picker = self.query_ancestor(Picker)
            if item == self.picked:
                picker.action_choose()
            else:
                picker.pick(item)


class Picker(VerticalScroll):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("enter", "choose", show=False),
        Binding("escape", "drop", show=False),
    ]
    _picked: Hashable = None

    class Chosen(Message):
        """Enter, or a click on the row that is picked."""

    @property
    def picked(self) -> Hashable:
        """When its row goes, the cursor does not slide onto another that a key would then revoke."""
        return self._picked if self._picked is not None and self._picked in self.items else None

    @property
    def items(self) -> list[Hashable]:
        found = (row.item for card in self.query(PickCard) for row in card.rows if row.item is not None)
        return list(dict.fromkeys(found))

    def pick(self, item: Hashable) -> None:
        self._picked = item
        for card in self.query(PickCard):
            lines = [y for y, row in enumerate(card.owners()) if item is not None and row.item == item]
            card.picked = item if lines else None
            card.set_class(bool(lines), "-picked")
            card.refresh()
            if lines:
                top = card.region.y - self.region.y + int(self.scroll_y)
                # With a line above and below, so that a heading or the border shows.
                self.scroll_to_region(
                    Region(0, top + lines[0], 1, len(lines) + 2), animate=False, immediate=True
                )
        self.screen.refresh_bindings()

    def action_move(self, distance: int) -> None:
        if not (items := self.items):
            return
        if self._picked not in items:
            self.pick(items[0 if distance > 0 else -1])
        elif 0 <= (index := items.index(self._picked) + distance) < len(items):
            self.pick(items[index])
        else:
            self.scroll_relative(y=distance, animate=False)

    def action_choose(self) -> None:
        if self.picked is not None:
            self.post_message(self.Chosen())

    def action_drop(self) -> None:
        self.pick(None)
