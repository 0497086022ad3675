"""One thread that waits on every listening socket, and gives each connection a thread of its own."""

import errno
import selectors
import socket
import threading
import time
from collections.abc import Callable
from functools import partial

from ...faults import log_fault
from .relay import reset_on_close
from .workers import Workers

MAX_CONNECTIONS = 4096

_BACKLOG = 4096
_PAUSE_WHEN_OUT_OF_DESCRIPTORS = 0.05

Handler = Callable[[socket.socket], None]


class Acceptor:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._selector = selectors.DefaultSelector()
        self._stop_reader, self._stop_writer = socket.socketpair()
        self._selector.register(self._stop_reader, selectors.EVENT_READ)
        self._workers = Workers(MAX_CONNECTIONS)
        self._listeners: dict[socket.socket, Handler] = {}
        self._thread: threading.Thread | None = None
        self._closed = False

    def listen(
        self, listener: socket.socket, address: tuple[str, int] | str, handler: Handler
    ) -> socket.socket:
        """Take over a new socket. A connection is closed when its handler returns."""
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(address)
            listener.listen(_BACKLOG)
            listener.setblocking(False)
            with self._lock:
                if self._closed:
                    raise ConnectionAbortedError("the network is closed")
                self._selector.register(listener, selectors.EVENT_READ)
                self._listeners[listener] = handler
                if self._thread is None:
                    self._thread = threading.Thread(target=self._run, name="network-accept", daemon=True)
                    self._thread.start()
        except OSError:
            listener.close()
            raise
        return listener

    def remove(self, listener: socket.socket) -> None:
        """Free the port. Connections that are already waiting are still served."""
        with self._lock:
            if listener in self._listeners:
                while self._accept(listener):
                    pass
                del self._listeners[listener]
                self._selector.unregister(listener)
                listener.close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._stop_writer.close()
        if self._thread:
            self._thread.join()
        self._shut()

    def _shut(self) -> None:
        with self._lock:
            self._closed = True
            while self._listeners:
                self._listeners.popitem()[0].close()
            self._selector.close()
            self._stop_reader.close()

    def _run(self) -> None:
        try:
            while not self._closed:
                for key, _ in self._selector.select():
                    with self._lock:
                        if isinstance(key.fileobj, socket.socket) and key.fileobj in self._listeners:
                            self._accept(key.fileobj)
        except Exception:  # noqa: BLE001
            log_fault("waiting for connections")
            # With nobody to accept them, clients must be refused and not left waiting.
            self._shut()

    def _accept(self, listener: socket.socket) -> bool:
        try:
            connection, _ = listener.accept()
        except (BlockingIOError, ConnectionAbortedError):
            return False
        except OSError:
            log_fault("accepting a connection")
            time.sleep(_PAUSE_WHEN_OUT_OF_DESCRIPTORS)
            return False
        if not self._workers.start(partial(_serve, self._listeners[listener], connection)):
            reset_on_close(connection)
            connection.close()
        return True


def _serve(handler: Handler, connection: socket.socket) -> None:
    with connection:
        try:
            handler(connection)
        except Exception as error:  # noqa: BLE001
            if not _is_the_peers_doing(error):
                log_fault("serving a connection")
                reset_on_close(connection)


def _is_the_peers_doing(error: Exception) -> bool:
    """A peer may go away or fall silent at any point, and that ends only its own connection."""
    return isinstance(error, ConnectionError | TimeoutError) or (
        isinstance(error, OSError) and error.errno == errno.ENOTCONN
    )
