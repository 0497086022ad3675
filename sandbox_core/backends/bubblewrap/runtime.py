"""What all of a session's sandboxes share: bubblewrap, the namespaces and the launchers."""

import contextlib
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor

from ...checks import Check
from ...errors import BackendError
from ...faults import logged
from ...linux import syscalls
from ...linux.guard.group import GuardGroup
from ...linux.guard.probe import NAME as LISTENER
from ...linux.guard.probe import probe_guard
from ...locations import Locations, make_private_folder
from ...policy.settings import BackendSettings
from . import bwrap
from .access_groups import AccessGroups
from .features import WITHOUT_VARIABLE, Features, switched_off, wanted_features
from .helper.channel import PROBE, close_all
from .launcher import Launcher
from .process_space import ProcessSpace

FUSE = "FUSE"
_FUSE_FIX = (
    "Run `sudo modprobe fuse`, and see that /dev/fuse has mode 0666, which the fuse3 package arranges. "
    "In a container, add `--device /dev/fuse`."
)
_MIRROR_PREFIX = "gate-"


class Runtime:
    """Making one really tries each mechanism. It raises `Unavailable` if no sandbox could be built."""

    def __init__(self, locations: Locations, command: str) -> None:
        if not syscalls.SUPPORTED:
            raise bwrap.Unavailable(f"{syscalls.MACHINE} is not supported.", "Use x86-64 or arm64.")
        wanted = wanted_features(locations.environ)
        self.native = "native" not in switched_off(locations.environ)
        found, named = bwrap.find(locations, command), command != BackendSettings.bubblewrap_command
        with contextlib.ExitStack() as cleanup, ThreadPoolExecutor(1, "probe") as meanwhile:
            # This and the launcher each wait for an interpreter to start.
            listener = meanwhile.submit(probe_guard) if wanted.guarded else None
            self.bubblewrap, user, network = bwrap.first_that_works(found, named=named)
            cleanup.callback(close_all, [user, network])
            self.mirror = _make_mount_point(locations)
            cleanup.callback(_remove, self.mirror)
            # A process cannot return to the host's network once it has left, so each has a launcher.
            self.private = cleanup.enter_context(contextlib.closing(Launcher([user, network])))
            self.shared = cleanup.enter_context(contextlib.closing(Launcher([user])))
            self.processes = cleanup.enter_context(contextlib.closing(ProcessSpace(self.private)))
            self.groups = cleanup.enter_context(
                contextlib.closing(AccessGroups(self.private, self.bubblewrap))
            )
            self.guard_group = cleanup.enter_context(contextlib.closing(GuardGroup(locations.environ)))
            fuse_problem = self.private.run_job(PROBE, {"mirror": self.mirror})
            self.fuse = _fuse_check(fuse_problem) if wanted.gated else _unwanted(FUSE)
            self.listener = listener.result() if listener else _unwanted(LISTENER)
            self.features = Features(gated=self.fuse.passed, guarded=self.listener.passed)
            self._cleanup = cleanup.pop_all()

    def close(self) -> None:
        self._cleanup.close()


def _fuse_check(problem: str) -> Check:
    if problem:
        return Check(FUSE, False, f"Reads cannot be held: {problem}.", _FUSE_FIX, required=False)
    return Check(FUSE, True, "Reads are held while you decide.", required=False)


def _unwanted(name: str) -> Check:
    return Check(
        name, False, f"{WITHOUT_VARIABLE} switches it off.", f"Unset {WITHOUT_VARIABLE}.", required=False
    )


def _make_mount_point(locations: Locations) -> str:
    """On the host it stays an empty folder: only each sandbox's own namespace has a mount on it."""
    make_private_folder(locations.runtime_root)
    make_private_folder(locations.session_dir)
    try:
        for name in os.listdir(locations.session_dir):
            if name.startswith(_MIRROR_PREFIX) and not os.path.exists(f"/proc/{name.split('-')[1]}"):
                _remove(f"{locations.session_dir}/{name}")
        return tempfile.mkdtemp(prefix=f"{_MIRROR_PREFIX}{os.getpid()}-", dir=locations.session_dir)
    except OSError as error:
        problem = f"Cannot make a folder in {locations.session_dir}: {error.strerror}."
        raise BackendError(f"{problem} Fix that and try again.") from None


def _remove(folder: str) -> None:
    with logged("removing the gate's mount point", OSError), contextlib.suppress(FileNotFoundError):
        os.rmdir(folder)
