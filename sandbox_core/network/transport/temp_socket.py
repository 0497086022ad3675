"""A socket in the private temp folder, which every backend lets a command reach."""

import contextlib
import os
import secrets
import socket

from ...faults import logged
from .acceptor import Acceptor, Handler


class TempSocket:
    def __init__(self, acceptor: Acceptor, private_temp: str, kind: str, handler: Handler) -> None:
        self._acceptor = acceptor
        self.path = f"{private_temp}/.{kind}-{secrets.token_hex(4)}"
        self._listener = acceptor.listen(socket.socket(socket.AF_UNIX), self.path, handler)

    def close(self) -> None:
        self._acceptor.remove(self._listener)
        with logged("removing an agent's socket", OSError), contextlib.suppress(FileNotFoundError):
            os.unlink(self.path)
