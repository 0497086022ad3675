"""A session's one thread that writes to the store, besides the journals.

It works in order, so a command's first change waits until the commands before it are sealed. A guard
cannot do this work itself: it has given up its rights, and taken on its caller's umask.
"""

import contextlib
import glob
import os
import queue
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

from ..errors import SandgateError
from ..faults import log_fault, logged
from ..policy.settings import ChangeSettings
from .recorder import Destination, Recorder
from .summary import Change
from .writer import Gap

if TYPE_CHECKING:
    from .history import History
    from .sealing import Sealer

# A command that has changed nothing for this long has its files looked at.
SETTLE_SECONDS = 0.05
# A background job's change ends after a pause this long.
PAUSE_SECONDS = 5
_SETTLED_AT_ONCE = 500
_PRUNE_SECONDS = 1
_CLOSE_SECONDS = 10

_Result = TypeVar("_Result")


@dataclass
class _Open:
    sealer: "Sealer"
    settings: ChangeSettings
    run: str
    # The journal's length when it was last looked at, and since when it has had that.
    length: int = -1
    since: float = 0


class Worker:
    def __init__(self, folder: str, announce: Callable[[Change, str], None]) -> None:
        self._folder, self._announce = folder, announce
        self._tasks: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()
        self._open: dict[Recorder, _Open] = {}
        self._started = threading.Lock()
        # The settings under which the store is due to be pruned, and when.
        self._pruning: tuple[ChangeSettings, float] | None = None
        self._has_swept = False

    @cached_property
    def history(self) -> "History":
        from .history import History

        return History(self._folder)

    def start(self) -> None:
        if self._started.acquire(blocking=False):
            threading.Thread(target=self._run, name="changes", daemon=True).start()

    def begin(self, recorder: Recorder, change: Change, settings: ChangeSettings, run: str) -> Destination:
        return self._submit(partial(self._begin, recorder, change, settings, run)).result()

    def seal(
        self, recorder: Recorder, gaps: set[Gap], status: int | None, *, late: bool
    ) -> tuple[int | None, Future[Change | None]]:
        """After `cut()`, under the recorder's lock. The future has an OSError if the change is not stored."""
        if (opened := self._open.pop(recorder, None)) is None:
            failed: Future[Change | None] = Future()
            failed.set_exception(OSError())
            return None, failed
        change = opened.sealer.draft.change
        change.status = status
        return change.id, self._submit(partial(self._seal, opened, gaps, time.time_ns() if late else None))

    def end(self, recorder: Recorder) -> None:
        """Seal whatever it still has open."""
        with recorder.lock:
            if (gaps := recorder.cut()) is not None:
                self.seal(recorder, gaps, None, late=False)

    def note(self, change: Change, settings: ChangeSettings, run: str) -> None:
        """List a command whose changes were not seen."""
        self._submit(partial(self._note, change, settings, run))

    def catch_up(self) -> "History":
        self.start()
        for recorder, opened in list(self._open.items()):
            if opened.sealer.draft.change.background:
                self.end(recorder)
        self._submit(self._prune).result()
        return self.history

    def close(self) -> None:
        if self._started.locked():
            for recorder in list(self._open):
                self.end(recorder)
            with logged("sealing the last changes"):
                self._submit(self._prune).result(_CLOSE_SECONDS)

    def _submit(self, task: Callable[[], _Result]) -> Future[_Result]:
        future: Future[_Result] = Future()
        self._tasks.put((task, future))
        return future

    def _run(self) -> None:
        while True:
            with contextlib.suppress(queue.Empty):
                self._perform(
                    *self._tasks.get(timeout=SETTLE_SECONDS if self._open or self._pruning else None)
                )
            with logged("looking after open changes"):
                for recorder, opened in list(self._open.items()):
                    self._watch(recorder, opened)
                if self._pruning and self._pruning[1] < time.monotonic():
                    self._prune()

    def _perform(self, task: Callable[[], Any], future: Future[Any]) -> None:
        try:
            future.set_result(task())
        except (OSError, SandgateError) as error:
            future.set_exception(OSError(str(error)))
        except Exception:  # noqa: BLE001
            log_fault("writing the history of changes")
            future.set_exception(OSError())

    def _begin(self, recorder: Recorder, change: Change, settings: ChangeSettings, run: str) -> Destination:
        from .sealing import Sealer

        draft = self.history.store.begin(change, settings)
        self._open[recorder] = _Open(Sealer(self.history.store, draft), settings, run)
        # On a disk that is nearly full, a removal must really make room.
        disk = os.fstatvfs(draft.kept)
        room = min(settings.max_size, disk.f_bavail * disk.f_frsize // 2)
        return Destination(draft.journal, draft.kept, room, settings.max_file_size)

    def _seal(self, opened: _Open, gaps: set[Gap], ended: int | None) -> Change | None:
        if change := opened.sealer.seal(gaps, ended):
            self._announce(change, opened.run)
        self._plan_pruning(opened.settings)
        return change

    def _note(self, change: Change, settings: ChangeSettings, run: str) -> None:
        change.state, change.ended = "done", time.time()
        self.history.store.begin(change, settings).close()
        self._announce(change, run)
        self._plan_pruning(settings)

    def _watch(self, recorder: Recorder, opened: _Open) -> None:
        # Its guard may hold the lock while it waits for this thread.
        if not recorder.lock.acquire(blocking=False):
            return
        try:
            ledger, now = recorder.ledger, time.monotonic()
            if self._open.get(recorder) is not opened:
                return
            if ledger.busy or ledger.length != opened.length:
                opened.length, opened.since = ledger.length, now
            elif opened.sealer.draft.change.background and now - opened.since > PAUSE_SECONDS:
                self.end(recorder)
            elif now - opened.since >= SETTLE_SECONDS and sys.platform == "linux":
                self._settle(recorder, opened)
        finally:
            recorder.lock.release()

    def _settle(self, recorder: Recorder, opened: _Open) -> None:
        """With the lock held and the ledger shut, the command changes no name meanwhile."""
        ledger, sealer = recorder.ledger, opened.sealer
        if ledger.open and sealer.has_unsettled(opened.length):
            ledger.stop()
            try:
                if ledger.length == opened.length:
                    sealer.settle(opened.length, _SETTLED_AT_ONCE)
            finally:
                ledger.open = not ledger.failed

    def _plan_pruning(self, settings: ChangeSettings) -> None:
        self._pruning = settings, self._pruning[1] if self._pruning else time.monotonic() + _PRUNE_SECONDS

    def _prune(self) -> None:
        if due := self._pruning:
            self._pruning = None
            with contextlib.suppress(OSError, SandgateError):
                self.history.store.prune(due[0])
            threading.Thread(target=self._sweep, name="changes-trash", daemon=True).start()

    def _sweep(self) -> None:
        """Once for each session, also what has expired in projects that are no longer worked on."""
        from .history import History

        self.history.store.empty_trash()
        if not self._has_swept:
            self._has_swept = True
            for folder in glob.glob(glob.escape(os.path.dirname(self._folder)) + "/*/"):
                with contextlib.suppress(OSError, SandgateError):
                    other = History(folder.rstrip("/"))
                    if other.store.may_have_expired():
                        other.changes()
                        other.store.prune()
                    other.store.empty_trash()
