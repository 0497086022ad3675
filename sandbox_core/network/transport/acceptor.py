"""One thread that waits on every listening socket, and gives each connection a thread of its own."""

import contextlib
import selectors
import socket
import threading
import time
from collections.abc import Callable
from functools import partial

from .relay import reset_on_close
from .workers import Workers

MAX_CONNECTIONS = 4096

_BACKLOG = 4096
_PAUSE_WHEN_OUT_OF_DESCRIPTORS = 0.05

Handler = Callable[[socket.socket], None]


def family_of(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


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
        with self._lock:
            while self._listeners:
                self._listeners.popitem()[0].close()
            self._selector.close()
            self._stop_reader.close()

    def _run(self) -> None:
        while not self._closed:
            for key, _ in self._selector.select():
                with self._lock:
                    if isinstance(key.fileobj, socket.socket) and key.fileobj in self._listeners:
                        self._accept(key.fileobj)

    def _accept(self, listener: socket.socket) -> bool:
        try:
            connection, _ = listener.accept()
        except (BlockingIOError, ConnectionAbortedError):
            return False
        except OSError:
            time.sleep(_PAUSE_WHEN_OUT_OF_DESCRIPTORS)
            return False
        if not self._workers.start(partial(_serve, self._listeners[listener], connection)):
            reset_on_close(connection)
            connection.close()
        return True


def _serve(handler: Handler, connection: socket.socket) -> None:
    # A peer may go away at any point, and that ends only its own connection.
    with connection, contextlib.suppress(OSError):
        handler(connection)
