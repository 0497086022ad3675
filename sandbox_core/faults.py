"""Errors that nobody expects, and that must not stop the work at hand. They go to the log."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

# A command may be able to cause one fault again and again, and must not fill the disk that way.
MAX_REPEATS = 20

_log = logging.getLogger("sandgate")
_seen: Counter[str] = Counter()


def log_fault(doing: str) -> None:
    """Log the exception that is being handled. `doing` is a fixed text, such as "removing the socket"."""
    _seen[doing] += 1
    if _seen[doing] <= MAX_REPEATS:
        last = " It will not be logged again." if _seen[doing] == MAX_REPEATS else ""
        _log.exception("Unexpected error while %s.%s", doing, last)


@contextmanager
def logged(doing: str, *errors: type[Exception]) -> Iterator[None]:
    """As `suppress`, which is for the errors that ordinary use brings. With no `errors`, it takes any."""
    caught = errors or (Exception,)
    try:
        yield
    except caught:
        log_fault(doing)
