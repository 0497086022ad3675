"""The list of credentials, in which one key revokes."""

from collections.abc import Iterable
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.widget import Widget

from sandbox_core.protocol.replies import CredentialInfo
from sandbox_core.protocol.requests import RevokeCredential

from ..kit.dialog import Dialog
from ..kit.rows import Rows
from ..kit.sheet import GAP, Sheet
from ..state.context import Context
from . import text

_ROWS_FOR_THE_REST = 16


class CredentialsDialog(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("r", "revoke", show=False)]
    ACTS = True

    def __init__(self, context: Context) -> None:
        super().__init__(context, "Credentials", [("r", "revoke"), ("up", "move"), ("escape", "close")])
        self.rows: Rows[tuple[CredentialInfo, bool]] = Rows(
            lambda item, width: text.list_line(*item, width), selectable=lambda item: item[1]
        )
        self.rows.empty = (
            "None yet. A token or a key appears here once a command is offered it or has used it."
        )
        self._details = Sheet()

    def contents(self) -> Iterable[Widget]:
        return self.rows, self._details

    def on_mount(self) -> None:
        self.context.link.live_changed.subscribe(self, self._update)
        self.set_focus(self.rows)
        self._update(None)

    def on_resize(self) -> None:
        self._update(None)

    def _update(self, _: None) -> None:
        credentials, picked = self.context.link.live.credentials, self.rows.selected
        items = [(info, first) for info in credentials for first in (True, False)]
        ids = [info.id for info, _first in items]
        # The cursor must not slide onto another that `r` would then revoke.
        cursor = 0 if picked is None and not self.rows.items else None
        if picked and picked[0].id in ids:
            cursor = ids.index(picked[0].id)
        self.rows.styles.height = min(len(items) or 3, max(4, self.app.size.height - _ROWS_FOR_THE_REST))
        self.rows.show(items, cursor)
        self.on_rows_moved()

    def on_rows_moved(self) -> None:
        picked = self.rows.selected
        self._details.show([GAP, *text.details(picked[0])] if picked else [])

    def action_revoke(self) -> None:
        if picked := self.rows.selected:
            self.context.attempt(self._revoke(picked[0]))

    async def _revoke(self, info: CredentialInfo) -> None:
        report = await self.context.link.ask(RevokeCredential(credential=info.id))
        self.context.files_changed.publish(None)
        self.context.toast(report.message)
