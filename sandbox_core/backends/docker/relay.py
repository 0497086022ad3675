"""Carries connections from the container to the proxy and the SSH agent. `relay.js` is its other half.

It uses the pipes of `docker exec`, since a bound socket does not cross into Docker Desktop's virtual
machine. The container names only the address that it listened on; where that leads is decided here.

A frame is a kind, a stream's id, a length and a payload. Each side may have `_WINDOW` frames of a
stream's data unconfirmed, so one slow reader stalls no other stream.
"""

import contextlib
import queue
import socket
import struct
import subprocess
import threading
from enum import IntEnum

from ...errors import BackendError
from .container import HELPER_USER, DockerContainer
from .engine import PATIENCE_SECONDS
from .mounts import HELPERS

MAX_STREAMS = 512
_HEADER = struct.Struct(">BII")
_WINDOW = 16
_CHUNK = 1 << 16
_NO_NODE = "The network and the SSH agent need `node` in the image. Run `sandgate container doctor`."

# A port on the host's loopback, or the path of a socket.
Destination = int | str


class _Kind(IntEnum):
    LISTEN = 0
    OPEN = 1
    DATA = 2
    TAKEN = 3
    END = 4
    CLOSE = 5


class _Stream:
    def __init__(self, destination: Destination) -> None:
        self.destination = destination
        self.socket = socket.socket(socket.AF_UNIX if isinstance(destination, str) else socket.AF_INET)
        # An empty item is the end of the data.
        self.outgoing: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self.credit = threading.Semaphore(_WINDOW)
        self.cut_off = False

    def cut(self) -> None:
        self.cut_off = True
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self.outgoing.put(b"")
        self.credit.release()


class ContainerRelay:
    def __init__(self, container: DockerContainer) -> None:
        arguments = container.exec_arguments("--interactive", user=HELPER_USER)
        self._client = container.engine.spawn(
            [*arguments, "node", f"{HELPERS}/relay.js"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._sending = threading.Lock()
        self._destinations: dict[str, Destination] = {}
        self._streams: dict[int, _Stream] = {}
        self._listen_errors: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._receive, name="container-relay", daemon=True)
        self._reader.start()

    @property
    def running(self) -> bool:
        return self._reader.is_alive()

    def forward(self, address: str, destination: Destination) -> None:
        """Listen on a port or path in the container. Only one thread may call this at a time."""
        if address not in self._destinations:
            self._send(_Kind.LISTEN, 0, address.encode())
            try:
                error = self._listen_errors.get(timeout=PATIENCE_SECONDS)
            except queue.Empty:
                error = _NO_NODE
            if error:
                raise BackendError(f"The container cannot be connected. {error}")
        self._destinations[address] = destination

    def close(self) -> None:
        self._client.kill()
        self._reader.join()

    def _send(self, kind: _Kind, number: int, payload: bytes = b"") -> None:
        assert self._client.stdin
        # When the client has gone, the reader cuts every stream.
        with self._sending, contextlib.suppress(OSError, ValueError):
            self._client.stdin.write(_HEADER.pack(kind, number, len(payload)) + payload)
            self._client.stdin.flush()

    def _receive(self) -> None:
        source = self._client.stdout
        assert source and self._client.stdin
        while len(header := source.read(_HEADER.size)) == _HEADER.size:
            kind, number, length = _HEADER.unpack(header)
            if kind > max(_Kind) or length > _CHUNK:
                break
            self._handle(_Kind(kind), number, source.read(length))
        self._client.kill()
        self._client.wait()
        source.close()
        with self._sending, contextlib.suppress(OSError):
            self._client.stdin.close()
        self._listen_errors.put(_NO_NODE)
        for stream in list(self._streams.values()):
            stream.cut()

    def _handle(self, kind: _Kind, number: int, payload: bytes) -> None:
        if kind is _Kind.LISTEN:
            self._listen_errors.put(payload.decode(errors="replace"))
        elif kind is _Kind.OPEN:
            destination = self._destinations.get(payload.decode(errors="replace"))
            if destination is None or number in self._streams or len(self._streams) >= MAX_STREAMS:
                self._send(_Kind.CLOSE, number)
            else:
                self._streams[number] = opened = _Stream(destination)
                threading.Thread(target=self._carry, args=(number, opened), daemon=True).start()
        elif stream := self._streams.get(number):
            if kind is _Kind.TAKEN:
                stream.credit.release()
            elif kind is _Kind.CLOSE or stream.outgoing.qsize() > 2 * _WINDOW:
                stream.cut()
            else:
                stream.outgoing.put(payload)

    def _carry(self, number: int, stream: _Stream) -> None:
        destination = stream.destination
        with stream.socket, contextlib.suppress(OSError):
            stream.socket.connect(destination if isinstance(destination, str) else ("127.0.0.1", destination))
            downward = threading.Thread(target=self._carry_down, args=(number, stream), daemon=True)
            downward.start()
            # A peer that stops reading may still have an answer on its way.
            with contextlib.suppress(OSError):
                while data := stream.outgoing.get():
                    stream.socket.sendall(data)
                    self._send(_Kind.TAKEN, number)
                stream.socket.shutdown(socket.SHUT_WR)
            downward.join()
        del self._streams[number]
        self._send(_Kind.CLOSE, number)

    def _carry_down(self, number: int, stream: _Stream) -> None:
        try:
            while stream.credit.acquire() and not stream.cut_off and (data := stream.socket.recv(_CHUNK)):
                self._send(_Kind.DATA, number, data)
            self._send(_Kind.END, number)
        except OSError:
            stream.cut()
