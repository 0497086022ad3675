"""Connecting to a project's session. This is on the hot path of `sandgate run`."""

import _socket  # `socket` adds enums and selectors, which cost more than running `true`

from ..errors import SessionError
from ..locations import Locations, require_private_folder


def dial(locations: Locations) -> _socket.socket | None:
    """A connection to the project's session, or None if it has none."""
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    try:
        require_private_folder(locations.runtime_root)
        connection.connect(locations.socket)
    except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
        connection.close()
        return None
    except OSError as error:
        connection.close()
        raise SessionError(
            f"Cannot reach {locations.socket}: {error.strerror or error}. Sandgate cannot be used from "
            "inside its own sandbox; outside it, set XDG_RUNTIME_DIR to a short folder of your own."
        ) from None
    return connection
