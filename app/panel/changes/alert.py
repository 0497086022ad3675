"""Which change, if any, deserves a banner."""

from sandbox_core.changes.summary import Change

# It deleted or overwrote this many files that were there before it.
MANY_DESTROYED = 20


def alarming(present: Change | None, recorded: Change) -> Change | None:
    """The banner's change, once another has been recorded."""
    if recorded.undoes:
        return None if present and present.id in recorded.undoes and not recorded.only else present
    return recorded if recorded.counts.destroyed >= MANY_DESTROYED else present
