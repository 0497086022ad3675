"""The session's side of the PID namespace that its commands share, and of that namespace's keeper."""

import os
import threading

from ...errors import BackendError
from .helper.channel import MAKE_KEEPER, Channel, close_all
from .launcher import Launcher, has_hung_up, is_readable

DEATH_SECONDS = 10


class ProcessSpace:
    """It is made when it is first needed, and again if its keeper has died."""

    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._lock = threading.Lock()
        self._closed = False
        self._channel: Channel | None = None
        self._descriptors: list[int] = []

    def open(self) -> list[int]:
        """New descriptors for the keeper's pidfd, its PID and mount namespaces, and its channel."""
        with self._lock:
            if self._closed:
                raise BackendError("The sandbox has been closed.")
            if self._channel is None or has_hung_up(self._channel.fileno()):
                self._stop()
                self._channel, _, self._descriptors = self._launcher.start_job(MAKE_KEEPER, {})
            return copies([*self._descriptors, self._channel.fileno()])

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._stop()

    def _stop(self) -> None:
        if self._channel:
            self._channel.hang_up()
            is_readable(self._descriptors[0], DEATH_SECONDS)  # process 1 is the last to go
            self._channel.close()
            close_all(self._descriptors)
        self._channel = None


def copies(descriptors: list[int]) -> list[int]:
    made: list[int] = []
    try:
        for descriptor in descriptors:
            made.append(os.dup(descriptor))
    except OSError:
        close_all(made)
        raise
    return made
