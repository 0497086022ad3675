"""Threads for clients, requests and output. A few are kept, since each command needs up to three."""

import queue
import threading
from collections.abc import Callable

MAX_WAITING = 3

_Job = tuple[str, Callable[[], object]]

_lock = threading.Lock()
# An inbox for each thread that waits for more work.
_waiting: list[queue.SimpleQueue[_Job]] = []


def in_thread(name: str, work: Callable[[], object]) -> None:
    """It never waits for other work to end. The work must not change its thread's rights or signals."""
    with _lock:
        inbox = _waiting.pop() if _waiting else None
    if inbox is None:
        inbox = queue.SimpleQueue()
        inbox.put((name, work))
        threading.Thread(target=_serve, args=(inbox,), name=name, daemon=True).start()
    else:
        inbox.put((name, work))


def _serve(inbox: queue.SimpleQueue[_Job]) -> None:
    while True:
        threading.current_thread().name, work = inbox.get()
        work()
        del work
        with _lock:
            if len(_waiting) >= MAX_WAITING:
                return
            _waiting.append(inbox)
