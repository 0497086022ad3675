"""Which sessions are alive. A session holds a lock on its folder for as long as it runs."""

import contextlib
import fcntl
import os
import time
from collections import namedtuple
from collections.abc import Iterator

from ..errors import SessionError
from ..locations import Locations, make_private_folder
from ..version import RELEASE
from . import quick_json

RECORD = "session.json"
# Its size is the number of prompts that wait, so that it is never read half written.
WAITING = "waiting"
# How often a client that serves every session looks for new ones.
LOOK_SECONDS = 0.2
# Others take the lock for an instant to see whether it is held.
_CLAIM_ATTEMPTS = 5


# The first command waits for this module before its session starts, and `dataclasses` is slow to import.
class SessionRecord(namedtuple("SessionRecord", "project pid release")):
    project: str
    pid: int
    release: str


def try_lock(folder: str, kind: int = fcntl.LOCK_EX) -> int | None:
    """A descriptor that holds the folder's lock, or None if it is held or the folder is gone."""
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except OSError:
        return None
    with contextlib.suppress(OSError):
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        # The last holder removes the folder, and a lock on a removed one excludes nobody.
        if os.path.samestat(os.fstat(descriptor), os.stat(folder)):
            return descriptor
    os.close(descriptor)
    return None


def claim(locations: Locations) -> int | None:
    """Become the project's session, unless there is one. The lock lasts until the process ends."""
    make_private_folder(locations.runtime_root)
    for _ in range(_CLAIM_ATTEMPTS):
        with contextlib.suppress(FileNotFoundError):
            make_private_folder(locations.session_dir)
        if (lock := try_lock(locations.session_dir)) is not None:
            for name in (RECORD, WAITING):
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(f"{locations.session_dir}/{name}")
            return lock
        time.sleep(0.01)
    return None


def announce(locations: Locations) -> None:
    try:
        with open(f"{locations.session_dir}/{RECORD}", "w") as file:
            file.write(quick_json.dumps(SessionRecord(locations.project, os.getpid(), RELEASE)._asdict()))
    except OSError as error:
        raise SessionError(
            f"The session cannot start: {locations.session_dir}: {error.strerror}. "
            "Make room there, or set XDG_RUNTIME_DIR to another folder."
        ) from None


def live_session(folder: str) -> SessionRecord | None:
    if (lock := try_lock(folder, fcntl.LOCK_SH)) is not None:
        os.close(lock)
        return None
    try:
        with open(f"{folder}/{RECORD}", "rb") as file:
            stored = quick_json.loads(file.read())
        return SessionRecord(str(stored["project"]), int(stored["pid"]), str(stored["release"]))
    except (OSError, ValueError, KeyError, TypeError):
        return None


def session_folders(locations: Locations) -> list[str]:
    try:
        return sorted(f"{locations.runtime_root}/{name}" for name in os.listdir(locations.runtime_root))
    except OSError:
        return []


def live_sessions(locations: Locations) -> list[SessionRecord]:
    """The user's sessions, in every project."""
    return [record for folder in session_folders(locations) if (record := live_session(folder))]


def post_waiting(locations: Locations, count: int) -> None:
    with open(f"{locations.session_dir}/{WAITING}", "ab") as file:
        file.truncate(count)


def waiting_in(locations: Locations) -> int:
    """Asking the session would keep it alive."""
    try:
        return os.path.getsize(f"{locations.session_dir}/{WAITING}")
    except OSError:
        return 0


@contextlib.contextmanager
def watching_all(locations: Locations) -> Iterator[None]:
    """Tell the sessions that start meanwhile that a client is on its way to them."""
    make_private_folder(locations.runtime_root)
    descriptor = os.open(locations.runtime_root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        yield
    finally:
        os.close(descriptor)


def all_are_watched(locations: Locations) -> bool:
    if (lock := try_lock(locations.runtime_root)) is not None:
        os.close(lock)
    return lock is None
