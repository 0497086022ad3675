"""The session's process: `python -I -m sandbox_core.daemon PROJECT`, started by `protocol.startup`.

It reports on stdout whether it listens, and then closes it.
"""

import contextlib
import gc
import logging
import os
import resource
import signal
import sys
import threading

from .errors import SandgateError
from .locations import Locations, make_private_folder
from .protocol import discovery
from .protocol.startup import READY, TAKEN
from .session.server import leftovers

_WANTED_DESCRIPTORS = 65536
_MAX_LOG_BYTES = 1024 * 1024


def main() -> int:
    # The child is adopted by init, so a long-lived client is left with no zombie.
    if os.fork():
        os._exit(0)
    try:
        locations = Locations(sys.argv[1])
        if discovery.claim(locations) is None:
            print(TAKEN)
            return 0
        try:
            _serve(locations)
        finally:
            leftovers.remove_own(locations)
    except SandgateError as error:
        print(error.message)
        return 1
    except OSError as error:
        print(f"The session cannot start: {error.filename or 'the system says'}: {error.strerror}.")
        return 1
    return 0


def _serve(locations: Locations) -> None:
    discovery.announce(locations)
    leftovers.clear_own(locations)
    make_private_folder(locations.temp_root)
    make_private_folder(locations.private_temp)
    _raise_descriptor_limit()
    # A client may have ignored or blocked signals, and the session would inherit that.
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for number in (signal.SIGCHLD, signal.SIGQUIT, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU):
        signal.signal(number, signal.SIG_DFL)
    umask = os.umask(0)
    os.umask(umask)

    # Only the process that won the lock pays for these. They make much that lasts, and little garbage.
    gc.disable()
    from .agents.registry import all_agents
    from .session.core import Session
    from .session.server.catalog import Catalog
    from .session.server.listener import IDLE_SECONDS, Server

    gc.freeze()
    gc.enable()
    session = Session(locations)
    server = Server(session, Catalog(lambda: [agent.operations() for agent in all_agents()]), umask)

    def stop(*_: object) -> None:
        # From a thread, since the handler may have interrupted the holder of the event's lock.
        threading.Thread(target=session.stopping.set).start()

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, stop)
    leftovers.remove_dead_sessions(locations)
    with contextlib.suppress(BrokenPipeError):
        os.write(1, READY.encode())
    _log_to(locations.session_log)
    server.serve(float(os.environ.get("SANDGATE_IDLE_SECONDS") or IDLE_SECONDS))


def _raise_descriptor_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _WANTED_DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, _WANTED_DESCRIPTORS)
    with contextlib.suppress(ValueError):  # macOS has a ceiling of its own, below the hard limit
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _log_to(path: str) -> None:
    """Faults of our own go to a file. The session works without one, as on a full disk."""
    try:
        os.makedirs(os.path.dirname(os.path.dirname(path)), mode=0o700, exist_ok=True)
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        log = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        if os.fstat(log).st_size > _MAX_LOG_BYTES:
            os.ftruncate(log, 0)
    except OSError:
        log = os.open(os.devnull, os.O_WRONLY)
    os.dup2(log, 1)
    os.dup2(log, 2)
    os.close(log)
    logging.basicConfig(format="%(asctime)s %(name)s: %(message)s")


if __name__ == "__main__":
    status = main()
    with contextlib.suppress(OSError):
        sys.stdout.flush()
    # Threads that are still inside a system call must not keep a finished session alive.
    os._exit(status)
