"""How each command ended and what it changed, for the panel's timeline. The audit log has decisions alone."""

import threading
import time

from ...audit.entry import CommandChange, CommandEnd
from ...audit.log import AuditLog
from ...changes.summary import Change
from ...policy.types import Action, Outcome
from ...protocol.events import ChangeRecorded, CommandEnded
from ...protocol.replies import RunResult
from ...protocol.requests import Role
from ..approval.gatekeeper import CommandGatekeeper
from ..approval.journal import Journal
from ..clients.peers import Peers

MAX_BYTES = 2 * 1024 * 1024


class CommandLog:
    """A panel hears of a command's decisions first, since they start its row."""

    def __init__(self, path: str, journal: Journal, peers: Peers) -> None:
        self._log, self._journal, self._peers = AuditLog(path, MAX_BYTES), journal, peers
        self._lock = threading.Lock()

    def ended(self, gatekeeper: CommandGatekeeper, result: RunResult, seconds: float) -> None:
        end = CommandEnd(
            time=time.time(),
            action=Action.COMMAND.value,
            target=gatekeeper.command,
            decision=Outcome.ALLOW,
            by="rule",
            client=gatekeeper.peer.name,
            run=gatekeeper.run,
            status=result.status,
            seconds=round(seconds, 3),
            timed_out=result.timed_out,
            aborted=result.aborted,
        )
        with self._lock:
            stored = self._log.append(end)
        self._journal.send_batch()
        self._peers.tell((Role.PANEL,), CommandEnded(command=stored))

    def changed(self, change: Change, run: str) -> None:
        if change.counts.paths:
            with self._lock:
                self._log.append(CommandChange.of(change, run))
        self._journal.send_batch()
        self._peers.tell((Role.PANEL,), ChangeRecorded(change=change, run=run))

    def close(self) -> None:
        with self._lock:
            self._log.close()
