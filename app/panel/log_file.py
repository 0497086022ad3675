"""Where the panel's log records go. Textual owns the terminal, so they cannot go there."""

import contextlib
import logging
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from sandbox_core.locations import Locations

MAX_BYTES = 1024 * 1024


class PrivateFileHandler(logging.Handler):
    """Opens its file for each record, so there is none until something goes wrong."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self.setFormatter(logging.Formatter("%(asctime)s %(name)s: %(message)s"))

    def emit(self, record: logging.LogRecord) -> None:
        # On a full disk there is nowhere left to say so, and the panel works without a log.
        with contextlib.suppress(OSError):
            for folder in (self._path.parent.parent, self._path.parent):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(self._path, "ab", opener=partial(os.open, mode=0o600)) as file:
                if file.tell() > MAX_BYTES:
                    file.truncate(0)
                file.write(f"{self.format(record)}\n".encode(errors="backslashreplace"))


def panel_log(locations: Locations) -> Path:
    return Path(locations.session_log).with_suffix(".panel.log")


@contextlib.contextmanager
def logging_to_file(locations: Locations) -> Iterator[None]:
    handler = PrivateFileHandler(panel_log(locations))
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
