"""Starting and stopping a project's session."""

import contextlib
import os
import select
import signal
import subprocess
import sys
import time

from ..errors import SessionError
from ..locations import CEILING_VARIABLE, Locations, make_private_folder
from .dialing import dial
from .discovery import live_session

START_SECONDS = 60
STOP_SECONDS = 15
# A session that heeds SIGTERM first removes its socket. One that has not done so by now is stuck.
HEED_SECONDS = 3
# What a new session writes to its stdout. Anything else is an error for the user.
READY = "ready"
TAKEN = "taken"


def ensure_session(locations: Locations) -> None:
    """Return once a session listens. Of several that start at once, one wins and the rest leave."""
    locations.require_project()
    deadline = time.monotonic() + START_SECONDS
    while True:
        if connection := dial(locations):
            connection.close()
            return
        if time.monotonic() > deadline:
            raise SessionError("The session did not start in time. Run `sandgate stop`, then try again.")
        # A session that is starting or leaving holds the lock, and needs only a moment.
        if live_session(locations.session_dir) or _spawn(locations, deadline) == TAKEN:
            time.sleep(0.02)


def _spawn(locations: Locations, deadline: float) -> str:
    make_private_folder(locations.runtime_root)
    environment = {name: value for name, value in locations.environ.items() if name != CEILING_VARIABLE}
    with subprocess.Popen(
        [sys.executable, "-I", "-m", "sandbox_core.daemon", locations.project],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd="/",
        env=environment,
        start_new_session=True,
    ) as starter:
        assert starter.stdout
        if not select.select([starter.stdout], [], [], max(0, deadline - time.monotonic()))[0]:
            return TAKEN
        report = starter.stdout.read().decode(errors="replace").strip()
    if report not in (READY, TAKEN):
        raise SessionError(report or "The session ended as it started. Try again.")
    return report


def stop_session(locations: Locations, heed_seconds: float = HEED_SECONDS) -> bool:
    """End the session and wait for it; False if there was none. Signals work on any release, even stuck."""
    record = live_session(locations.session_dir)
    if record is None:
        return False
    for number in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError):
            os.kill(record.pid, number)
            os.kill(record.pid, signal.SIGCONT)
        started = time.monotonic()
        while (waited := time.monotonic() - started) < STOP_SECONDS:
            if live_session(locations.session_dir) != record:
                return True
            if number == signal.SIGTERM and waited > heed_seconds and os.path.lexists(locations.socket):
                break
            time.sleep(0.02)
    raise SessionError(f"The session (process {record.pid}) does not end. Check it with `ps`.")
