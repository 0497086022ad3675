"""The handlers that list and undo changes. What does the work is loaded when it is first needed."""

import contextlib

from ...errors import ConfigError
from ...policy.settings import ChangeSettings
from ...policy.types import Outcome
from ...protocol.changes import (
    ChangeDetail,
    ChangeList,
    ClearChanges,
    ListChanges,
    ShowChange,
    Undo,
    UndoReport,
)
from ...protocol.events import ChangeRecorded, Undone
from ...protocol.replies import Report
from ...protocol.requests import Role
from ...wording import changes as wording
from .call import Call, Operations

OPERATIONS = Operations()


@OPERATIONS.handler()
def _changes(call: Call, _: ListChanges) -> ChangeList:
    from ..change_reports import listing

    return listing(call.session.recordings.caught_up())


@OPERATIONS.handler()
def _change(call: Call, asked: ShowChange) -> ChangeDetail:
    from ..change_reports import detail

    return detail(call.session.recordings.caught_up(), asked)


@OPERATIONS.handler()
def _clear(call: Call, _: ClearChanges) -> Report:
    from ..change_reports import clear

    return clear(call.session.recordings.caught_up())


@OPERATIONS.handler()
def _undo(call: Call, asked: Undo) -> UndoReport:
    from ..change_reports import undo

    session, settings = call.session, ChangeSettings()
    # A broken config may be the very thing to undo.
    with contextlib.suppress(ConfigError):
        settings = call.policy.changes
    report = undo(session.recordings.caught_up(), asked, settings, call.peer.name)
    if report.done:
        what = f"undo {wording.subject(report)}"
        session.journal.record(
            action="policy", target=what, decision=Outcome.ALLOW, by="user", client=call.peer.name
        )
        session.peers.tell((Role.PANEL,), ChangeRecorded(change=report.done))
        news = wording.for_model(report, session.locations.project)
        session.peers.tell((Role.AGENT,), Undone(text=news))
        session.residents.leave_news(news)
    return report
