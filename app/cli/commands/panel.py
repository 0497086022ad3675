"""`sandgate`: open the panel."""

import contextlib
import gc
import os
import sys
import threading
from collections.abc import Iterator

from sandbox_core.errors import SandgateError, UsageError
from sandbox_core.faults import logged
from sandbox_core.locations import Locations
from sandbox_core.protocol.discovery import live_sessions
from sandbox_core.protocol.startup import ensure_session

from ...panel.log_file import logging_to_file
from ..arguments import Parser, locations_of
from ..catalog import ALL_HELP

_SAVE_TITLE, _RESTORE_TITLE = "\x1b[22;2t", "\x1b[23;2t"


def main(args: list[str]) -> int:
    # The table in `syntax` would load the config's flags.
    parser = Parser("panel")
    parser.add_argument("--all", action="store_true", help=ALL_HELP)
    options = parser.parse_args(args)
    locations = locations_of(options)
    require_terminal("The panel needs a terminal. Scripts can use `sandgate status` and `sandgate prompts`.")
    projects = [session.project for session in live_sessions(locations)]
    # With no arguments, the folder may just be where the pane happened to open.
    pick = not args and bool(projects) and locations.project not in projects
    while True:
        with panel_process(locations, start_session=not (pick or options.all)):
            from ...panel.application import Panel

            panel = Panel(locations, pick_session=pick, every_project=options.all)
            panel.run()
        if panel.next_project is None:
            return panel.return_code or 0
        locations, pick = Locations(panel.next_project), False


def require_terminal(message: str) -> None:
    # Textual draws on stderr.
    if not (os.isatty(0) and os.isatty(2)):
        raise UsageError(message)


@contextlib.contextmanager
def panel_process(locations: Locations, start_session: bool = True) -> Iterator[None]:
    """Fit this process to a panel. Import the panel inside, so that the session starts meanwhile."""
    with logging_to_file(locations), _title_kept():
        if start_session:
            threading.Thread(target=_start_session, args=[locations], daemon=True).start()
        tune_interpreter()
        yield


def tune_interpreter() -> None:
    # Python's default would walk a long log's 100,000 lines again and again, and stall the screen.
    gc.set_threshold(50_000, 20, 100)
    # A thread that reads the log must not keep each key waiting for the default 5 ms at every turn.
    sys.setswitchinterval(0.001)


def _start_session(locations: Locations) -> None:
    # The panel tries again at once, and shows an error of ours.
    with logged("starting the session"), contextlib.suppress(SandgateError):
        ensure_session(locations)


@contextlib.contextmanager
def _title_kept() -> Iterator[None]:
    print(_SAVE_TITLE, end="", file=sys.stderr, flush=True)
    try:
        yield
    finally:
        # The terminal may have been closed.
        with contextlib.suppress(OSError):
            print(_RESTORE_TITLE, end="", file=sys.stderr, flush=True)
