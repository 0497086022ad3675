"""`sandgate stop`."""

from sandbox_core.locations import Locations
from sandbox_core.protocol.startup import stop_session

from ..syntax import parse


def main(args: list[str]) -> int:
    # The project's folder may be gone while its session lives on.
    stopped = stop_session(Locations(parse("stop", args).project))
    print("The session has ended." if stopped else "This project has no session.")
    return 0
