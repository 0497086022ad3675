"""`sandgate stop`."""

import os

from sandbox_core.locations import Locations
from sandbox_core.protocol.discovery import try_lock
from sandbox_core.protocol.startup import stop_session

from ..syntax import parse


def main(args: list[str]) -> int:
    # The project's folder may be gone while its session lives on.
    locations = Locations(parse("stop", args).project)
    stopped = stop_session(locations)
    if stopped:
        _clear_after_kill(locations)
    print("The session has ended." if stopped else "This project has no session.")
    return 0


def _clear_after_kill(locations: Locations) -> None:
    """A stuck session had to be killed, and left its folders."""
    if os.path.lexists(locations.session_dir) and (lock := try_lock(locations.session_dir)) is not None:
        from sandbox_core.session.server import leftovers

        leftovers.remove_own(locations)
        os.close(lock)
