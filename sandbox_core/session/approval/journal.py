"""Writes decisions to the audit log, and feeds them to the panels in batches."""

import os
import threading
import time
from typing import Any

from ...audit.entry import AuditEntry
from ...audit.log import AuditLog
from ...protocol.events import Audited, StatusChanged
from ...protocol.requests import Role
from ..clients.peers import Peers

MAX_BATCH = 5000


class Journal:
    def __init__(self, path: str, peers: Peers) -> None:
        self.path = path
        # Commands are numbered afresh in each session, and the log outlasts it.
        self.session_mark = os.urandom(4).hex()
        self._peers = peers
        self._lock = threading.Lock()
        # Several threads send, and one batch must not overtake another.
        self._sending = threading.Lock()
        self._log = AuditLog(path)
        self._unsent: list[AuditEntry] = []
        self._lost_elsewhere = 0
        self._announced: str | None = None

    @property
    def lost(self) -> int:
        return self._lost_elsewhere + self._log.lost

    @property
    def loss(self) -> str | None:
        """What to tell the user, once entries have been lost."""
        count = f"{self.lost:,} {'entry' if self.lost == 1 else 'entries'}"
        if problem := self._log.problem:
            return f"{problem} It has lost {count}. Make room there, or set auditLog to another file."
        return f"The audit log lost {count} while it could not be written." if self.lost else None

    def record(self, **fields: Any) -> None:
        entry = AuditEntry(time=time.time(), **fields)
        with self._lock:
            stored = self._log.append(entry)
            if len(self._unsent) < MAX_BATCH and self._peers.of(Role.PANEL):
                self._unsent.append(stored)

    def send_batch(self) -> None:
        with self._sending:
            with self._lock:
                batch, self._unsent = self._unsent, []
            if batch:
                self._peers.tell((Role.PANEL,), Audited(entries=batch))
        if (loss := self.loss) != self._announced:
            self._announced = loss
            self._peers.tell((Role.PANEL,), StatusChanged())

    def move_to(self, path: str) -> None:
        with self._lock:
            if path != self.path:
                self._log.close()
                self._lost_elsewhere = self.lost
                self.path, self._log = path, AuditLog(path)

    def close(self) -> None:
        self._log.close()
