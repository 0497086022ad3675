"""Keeping a client waiting while the user reads its prompt."""

import contextlib
import select
import socket
from concurrent.futures import CancelledError, Future

from ...policy.types import Decision

_LOOK_AT_CLIENT_SECONDS = 0.5
# pip and npm time out and try again while the user reads. The retry joins the same prompt.
_RETRY_SECONDS = 3.0


def hold(client: socket.socket, question: Future[Decision]) -> Decision:
    """Hold the client until the user answers, or withdraw the question once it has given up."""
    try:
        while True:
            with contextlib.suppress(TimeoutError):
                return question.result(_LOOK_AT_CLIENT_SECONDS)
            if _has_hung_up(client):
                break
        with contextlib.suppress(TimeoutError):
            question.result(_RETRY_SECONDS)
    except CancelledError:
        pass
    question.cancel()
    raise ConnectionAbortedError("the client went away")


def _has_hung_up(client: socket.socket) -> bool:
    poller = select.poll()
    # Only Linux has POLLRDHUP. macOS reports a closed peer as POLLHUP, but only to a reader.
    poller.register(client, getattr(select, "POLLRDHUP", select.POLLIN))
    return any(events & ~select.POLLIN for _, events in poller.poll(0))
