"""The session's socket and its life: it accepts clients until it is stopped or has been idle."""

import contextlib
import os
import socket
import threading
import time
from collections.abc import Mapping
from functools import partial

from ...config.watch import watch
from ...errors import SessionError
from ...faults import log_fault
from ..clients.threads import in_thread
from ..core import Session
from .call import Operation
from .conversation import Conversation

IDLE_SECONDS = 180
MAX_CLIENTS = 2048
_TICK_SECONDS = 0.2
_TIDY_EVERY_TICKS = 25


class Server:
    def __init__(self, session: Session, operations: Mapping[str, Operation], umask: int) -> None:
        self._session = session
        self._operations = operations
        self._umask = umask
        self._seats = threading.Semaphore(MAX_CLIENTS)
        self._listener = socket.socket(socket.AF_UNIX)
        path = session.locations.socket
        try:
            self._listener.bind(path)
        except OSError as error:
            raise SessionError(
                f"Cannot listen on {path}: {error.strerror or error}. "
                "Set XDG_RUNTIME_DIR to a short folder of yours."
            ) from None
        os.chmod(path, 0o600)
        self._listener.listen(MAX_CLIENTS)
        self._bound = os.stat(path)

    def serve(self, idle_seconds: float = IDLE_SECONDS) -> None:
        session = self._session
        store = session.policies.store
        threading.Thread(
            target=watch, args=(store, session.refresh, session.stopping), name="config", daemon=True
        ).start()
        threading.Thread(target=self._accept, name="accept", daemon=True).start()
        ticks = 0
        try:
            while not session.stopping.wait(_TICK_SECONDS) and session.peers.idle_seconds() < idle_seconds:
                session.tick()
                ticks += 1
                if ticks % _TIDY_EVERY_TICKS == 0:
                    session.close_unused_backends()
                    if not self._still_reachable():
                        break
        finally:
            session.stopping.set()
            if self._still_reachable():
                os.unlink(session.locations.socket)
            session.close()
            for peer in session.peers:
                peer.connection.flush(0.2)

    def _still_reachable(self) -> bool:
        """If the runtime folder is removed, nobody could find this session to stop it."""
        with contextlib.suppress(OSError):
            return os.path.samestat(os.stat(self._session.locations.socket), self._bound)
        return False

    def _accept(self) -> None:
        while not self._session.stopping.is_set():
            try:
                stream, _ = self._listener.accept()
            except OSError:
                log_fault("accepting a client")
                time.sleep(_TICK_SECONDS)  # out of descriptors, until some client leaves
                continue
            if self._session.stopping.is_set() or not self._seats.acquire(blocking=False):
                stream.close()
            else:
                in_thread("client", partial(self._converse, stream))
        self._listener.close()

    def _converse(self, stream: socket.socket) -> None:
        try:
            Conversation(self._session, self._operations, stream, self._umask).serve()
        finally:
            self._seats.release()
