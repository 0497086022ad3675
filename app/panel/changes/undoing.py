"""Undoing a change, after a confirmation that shows what it will do."""

from sandbox_core.protocol.changes import Undo
from sandbox_core.wording import changes as wording

from ..kit.dialog import confirm
from ..state.context import Context
from .text import plan_rows

_LISTED_PATHS = 200


async def undo(context: Context, change: int | None, *only: str) -> bool:
    """None is the latest change. True if something was undone."""
    request, project = Undo(change=change, only=list(only), limit=_LISTED_PATHS), context.locations.project
    report = await context.link.ask(request)
    if not report.has_work:
        context.toast("\n".join(wording.lost(report, project) or [wording.NOTHING_TO_UNDO]))
        return False
    force = bool(report.conflicts)
    title = f"{'Finish undoing' if report.resumes else 'Undo'} change {report.changes[0].id}?"
    yes = "Replace later work too; it is kept" if force else "Undo"
    if not await confirm(context, title, plan_rows(report, project), "Leave it", yes):
        return False
    report = await context.link.ask(request.confirmed(report, force=force))
    if report.done:
        context.toast(wording.outcome(report))
    elif report.conflicts:
        context.toast(
            "\n".join([wording.refusal(report), *wording.conflicts(report, project)]), severity="error"
        )
    return report.done is not None
