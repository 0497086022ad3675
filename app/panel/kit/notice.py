"""What the panel has just done or failed to do. It takes rows of its own, and so covers nothing."""

from textual.content import Content

from ..state.context import Context
from .sheet import Row, Sheet
from .text import BLANK, dim, safe, safe_lines

_COLOURS = {"information": "$success", "warning": "$warning", "error": "$error"}


class NoticeBar(Sheet):
    def __init__(self, context: Context, errors_only: bool = False) -> None:
        super().__init__()
        self.context, self._errors_only, self.display = context, errors_only, False

    def on_mount(self) -> None:
        self.context.notice_changed.subscribe(self, self._update, immediate=True)

    def on_click(self) -> None:
        self.context.dismiss_notice()

    def lines(self, width: int) -> list[Content]:
        lines, most = super().lines(width), max(2, self.app.size.height // 4)
        return lines if len(lines) <= most else [*lines[:most], self.rows[0].head + dim("…")]

    def _update(self, _: None) -> None:
        notice = self.context.notice
        self.display = notice is not None and (notice.severity == "error" or not self._errors_only)
        if notice:
            colour = _COLOURS[notice.severity]
            title = safe(f"{notice.title}. ", f"bold {colour}") if notice.title else BLANK
            self.show([Row(title + safe_lines(notice.message), safe("▌", colour), fenced=True)])
