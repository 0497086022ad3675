"""`python -I -m sandbox_core.session.launch PROJECT` starts the project's session and prints its socket.

Bridges that are already loaded in a running agent call it by this name, so the name stays.
"""

import sys

from ..errors import SandgateError
from ..locations import Locations
from ..protocol.discovery import live_session
from ..protocol.startup import ensure_session
from ..protocol.wire import check_release


def main() -> int:
    try:
        locations = Locations(sys.argv[1])
        ensure_session(locations)
        if record := live_session(locations.session_dir):
            check_release(record.release)
    except SandgateError as error:
        print(error.message, file=sys.stderr)
        return 1
    print(locations.socket)
    return 0


if __name__ == "__main__":
    sys.exit(main())
