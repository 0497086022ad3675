"""Ends `sandgate run` on a signal or its timeout when the session, which should do that, does not answer.

Nothing is sent until one of the two has come. It counts ticks of a timer, not seconds, so a client that
was itself suspended does not take its session for stuck.
"""

from __future__ import annotations

import os
import time

from sandbox_core.errors import SessionError

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal

    from sandbox_core.protocol.client import Client
    from sandbox_core.protocol.wire import Message
else:
    import _signal as signal

PATIENCE_SECONDS = 4
_TICK_SECONDS = 0.5


class StuckError(SessionError):
    """`silent` is whether nothing at all came back. If something did, hanging up ends the command."""

    def __init__(self, silent: bool) -> None:
        super().__init__("The session is stuck.")
        self.silent = silent


class Watchdog:
    """Its timer sends SIGALRM, for which the owner calls `tick`."""

    def __init__(self, client: Client, timeout: float | None) -> None:
        self._client = client
        self._deadline = timeout and time.monotonic() + timeout
        self._probe: int | None = None
        self._ticks = 0
        self._silent = True
        self._wait_for_timeout()

    def alert(self) -> None:
        if self._probe is None:
            signal.setitimer(signal.ITIMER_REAL, _TICK_SECONDS, _TICK_SECONDS)

    def tick(self) -> None:
        if self._probe is None:
            self._ticks, self._silent = 0, True
            # The first is answered at once. The second needs the policy, as ending a command may.
            self._client.send("cancel", request=0)
            self._probe = self._client.send("check", action="read", target="/")
            return
        self._ticks += 1
        if self._ticks * _TICK_SECONDS >= PATIENCE_SECONDS:
            raise StuckError(self._silent)
        if self._silent and self._ticks == 1:
            try:  # noqa: SIM105
                os.kill(self._client.session_pid, signal.SIGCONT)  # it may only have been stopped
            except OSError:
                pass  # its connection is about to say that it has ended

    def heard(self, message: Message) -> None:
        self._silent = False
        if self._probe is not None and message.get("id") == self._probe:
            self._probe = None
            self._wait_for_timeout()

    def close(self) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0)

    def _wait_for_timeout(self) -> None:
        """It goes on past the timeout, which the session extends while the command is held."""
        left = max(self._deadline - time.monotonic(), 0) + _TICK_SECONDS if self._deadline else 0
        signal.setitimer(signal.ITIMER_REAL, left, _TICK_SECONDS)
