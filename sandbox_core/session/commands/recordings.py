"""Gives each command a recorder, and says what became of its changes."""

import contextlib
import os
import threading
import time
import weakref
from collections.abc import Iterator
from concurrent.futures import Future
from typing import TYPE_CHECKING

from ...audit.masking import masked
from ...backends.base import Backend, Process
from ...changes.ledger import Scope
from ...changes.recorder import NO_RECORDER, Destination, Recorder
from ...changes.scope import scope_of
from ...changes.summary import Change
from ...changes.worker import Worker
from ...changes.writer import Gap
from ...locations import Locations
from ...policy.model import Policy
from ...policy.types import Level
from ...protocol.replies import RunResult
from ...wording.changes import shortfall
from ..approval.gatekeeper import CommandGatekeeper
from .command_log import CommandLog

if TYPE_CHECKING:
    from ...changes.history import History

_STORED_LENGTH = 2000
# With a longer journal, of some 300 paths, the command's end is reported before its change is sealed.
_PROMPT_SEAL_BYTES = 48 * 1024


class Recordings:
    def __init__(self, locations: Locations, log: CommandLog) -> None:
        self.worker = Worker(locations.changes, log.changed)
        self._scopes: weakref.WeakKeyDictionary[Policy, Scope] = weakref.WeakKeyDictionary()
        self._backend_told = threading.Event()
        # A sandbox can hide it only if it is there. A failure shows at the first change.
        with contextlib.suppress(OSError):
            for folder in (locations.state_dir, locations.changes_root):
                os.makedirs(folder, mode=0o700, exist_ok=True)

    def of_command(
        self, gatekeeper: CommandGatekeeper, backend: Backend | None, *, by_user: bool
    ) -> "Recording":
        policy = gatekeeper.policy
        if backend is None:
            is_escalated = policy.confined and not (by_user and not policy.sandbox_user_shell)
            return Recording(self, gatekeeper, Gap.ESCALATED if is_escalated else Gap.UNCONFINED)
        is_blind = policy.backend.kind.in_container or not backend.abilities.holds_writes
        return Recording(self, gatekeeper, Gap.BACKEND if is_blind else None)

    @contextlib.contextmanager
    def of_tool(self, gatekeeper: CommandGatekeeper, *, on_host: bool) -> Iterator[None]:
        recording = Recording(self, gatekeeper, None if on_host else Gap.BACKEND)
        # A narrow list would show nothing but the project's own path.
        for folder, short in ((gatekeeper.policy.project, ""), (gatekeeper.policy.home, "~/")):
            recording.command = recording.command.replace(f" {folder}/", f" {short}")
        try:
            yield
            recording.conclude(None)
        finally:
            recording.follow(None)

    def caught_up(self) -> "History":
        """With every command that has ended, and what background jobs have done so far."""
        return self.worker.catch_up()

    def close(self) -> None:
        self.worker.close()

    def scope(self, policy: Policy) -> Scope:
        return self._scopes.get(policy) or self._scopes.setdefault(policy, scope_of(policy))

    def is_news(self, gap: Gap) -> bool:
        """That the sandbox is off is plain enough, and a backend's limit is said once."""
        if gap is Gap.BACKEND and not self._backend_told.is_set():
            self._backend_told.set()
            return True
        return gap is Gap.ESCALATED


class Recording:
    """One run of a command. What its background jobs do after it has exited makes further changes."""

    def __init__(self, recordings: Recordings, gatekeeper: CommandGatekeeper, blind: Gap | None) -> None:
        policy = gatekeeper.policy
        self._recordings, self._worker, self._blind = recordings, recordings.worker, blind
        self.command = gatekeeper.command
        self._client, self._run = gatekeeper.peer.name, gatekeeper.run
        self._settings, self._started, self._has_exited = policy.changes, time.time(), False
        writes_nothing = blind is Gap.BACKEND and (
            policy.level is Level.READ
            or (policy.backend.kind.in_container and not policy.backend.container.mount_cwd)
        )
        self._is_wanted = policy.changes.enabled and not writes_nothing
        self._recorder = NO_RECORDER
        if self._is_wanted:
            self._worker.start()
            if not blind:
                self._recorder = Recorder(recordings.scope(policy), self._begin)
        gatekeeper.recorder = self._recorder

    def conclude(self, result: RunResult | None) -> list[str]:
        """The command has exited. Gives the footer's lines."""
        status = result.status if result else None
        if not self._is_wanted:
            return []
        if self._blind:
            change = self._change()
            change.status, change.recorded, change.gaps = status, "none", [self._blind]
            self._worker.note(change, self._settings, self._run)
            return [shortfall(change) or ""] if result and self._recordings.is_news(self._blind) else []
        with self._recorder.lock:
            self._has_exited = True
            if (gaps := self._recorder.cut()) is None:
                return []
            is_prompt = bool(gaps) or self._recorder.ledger.length <= _PROMPT_SEAL_BYTES
            number, sealed = self._worker.seal(self._recorder, gaps, status, late=not is_prompt)
        if not is_prompt:
            if result:
                result.change = number
            return []
        return self._report(sealed, result)

    def follow(self, process: Process | None) -> None:
        """Whether or not it got as far as `conclude()`."""
        self._has_exited = True
        if process and not process.ended.done():
            process.ended.add_done_callback(lambda _: self._worker.end(self._recorder))
        else:
            self._worker.end(self._recorder)

    def _report(self, sealed: Future[Change | None], result: RunResult | None) -> list[str]:
        try:
            change = sealed.result()
        except OSError:
            change = self._change()
            change.recorded, change.gaps = "none", [Gap.DISK]
        if result and change and change.id:
            result.change, result.counts = change.id, change.counts
        return [text] if change and (text := shortfall(change)) else []

    def _change(self) -> Change:
        started = time.time() if self._has_exited else self._started
        command = masked(self.command[:_STORED_LENGTH])
        return Change(0, started, command, self._client, background=self._has_exited)

    def _begin(self) -> Destination:
        return self._worker.begin(self._recorder, self._change(), self._settings, self._run)
