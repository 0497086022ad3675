"""What Enter opens in Activity: a command with its decisions, or one decision with its grant."""

from sandbox_core.audit.entry import AuditEntry
from sandbox_core.policy.types import Action, Outcome, Scope
from sandbox_core.wording.decisions import headline

from ...text import counted
from .. import grants
from ..grants import Offer
from ..kit.choices import Choice
from ..kit.dialog import ChoiceDialog
from ..kit.sheet import GAP, Row
from ..kit.text import OUTCOME_MARKS, dim, safe
from ..state.context import Context
from . import text
from .line import FeedLine
from .offers import offer_for
from .run_text import run_details
from .timeline import Run

MAX_LISTED = 200
_CHANGE = "change "


def _is_plain_start(entry: AuditEntry) -> bool:
    """Every command has this line, and it says nothing."""
    is_start = entry.action == Action.COMMAND and entry.decision is Outcome.ALLOW
    return is_start and entry.by == "rule" and not entry.rule


async def open_run(context: Context, run: Run) -> None:
    rows = list(run_details(run, context))
    lines = [line for line in dict.fromkeys((*run.refusals, *run.lines)) if not _is_plain_start(line.entry)]
    if lines[MAX_LISTED:]:
        rows.append(Row(dim(f"{MAX_LISTED} of its {len(lines):,} decisions. The feed (d) has them all.")))
    choices = [Choice("", "Close")]
    for change in run.changes:
        words = f"change {change.change}: diffs and undo"
        choices.append(Choice(f"{_CHANGE}{change.change}", f"± {counted(change.paths, 'file')}", words, "f"))
    for index, entry in enumerate(line.entry for line in lines[:MAX_LISTED]):
        mark, colour = ("○", "$primary") if entry.quiet else OUTCOME_MARKS[entry.decision]
        target = context.short(entry.target) if entry.target != run.command else ""
        target = target or ("it could start" if entry.decision is Outcome.ALLOW else "it could not start")
        choices.append(Choice(str(index), f"{mark} {entry.action}", target, colour=colour))
    picked = await context.ask(ChoiceDialog(context, "Command", rows, choices)) or ""
    if picked.startswith(_CHANGE):
        from ..changes.view import open_change  # The panel opens without it.

        await open_change(context, int(picked.removeprefix(_CHANGE)))
    elif picked:
        await open_line(context, lines[int(picked)])


async def open_line(context: Context, line: FeedLine) -> None:
    rows, choices = list(text.entry_details(line, context)), []
    offer = await offer_for(context, line.entry) if context.link.status else ""
    if isinstance(offer, Offer):
        rows += [GAP, Row(safe("Revoke " if offer.scope else "Grant ") + safe(offer.words, "bold $primary"))]
        revoke = [Choice(offer.scope or "", "Revoke", f"from {offer.scope} scope", "r", "$error")]
        choices = [Choice("", "Close", key="c"), *(revoke if offer.scope else grants.scope_choices(context))]
    elif offer:
        rows += [GAP, Row(dim(offer))]
    scope = await context.ask(ChoiceDialog(context, headline(line.entry), rows, choices, must_read=True))
    if scope and isinstance(offer, Offer):
        await (grants.revoke if offer.scope else grants.grant)(context, offer, Scope(scope))
