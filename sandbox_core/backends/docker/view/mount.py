"""Getting the view into a container.

The engine runs as root, and FUSE keeps even root out of a user's mount unless it has `allow_other`.
Where that is permitted, the view is mounted first and leaves the host as soon as the container has
it. Elsewhere the engine binds the empty folder, and the view follows by mount propagation.
"""

import os
import re
import secrets
import shutil
import socket
import subprocess
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ....linux import mount_table, syscalls
from ....linux.fuse.server import FuseServer
from ....locations import Locations, make_private_folder
from ....policy.patterns import within
from ..container import IMAGE_USER, ViewError
from ..engine import Engine, one_line
from ..mounts import WORKSPACE, ContainerMount
from ..tags import Tags
from .files import Files

_CLEAN_UP = '"$0" -u -z -q -- "$1"; rmdir -- "$1"'


@dataclass(frozen=True)
class Mounting:
    fusermount: str
    allow_other: bool
    # The view is mounted after the container has started.
    late: bool


def choose_mounting(engine: Engine, locations: Locations) -> Mounting:
    """Raises ViewError with the reason if this machine cannot have the view."""
    program = shutil.which("fusermount3", path=engine.search_path)
    if program is None or not os.access("/dev/fuse", os.R_OK | os.W_OK):
        raise ViewError("FUSE is missing. Install fuse3, and make /dev/fuse readable and writable.")
    if os.getuid() == 0 or re.search(
        rb"^[ \t]*user_allow_other[ \t\r]*$", _content("/etc/fuse.conf"), re.MULTILINE
    ):
        return Mounting(program, allow_other=True, late=False)
    if engine.facts.rootless or _is_shared(locations.session_dir):
        return Mounting(program, allow_other=False, late=not engine.facts.rootless)
    raise ViewError("Docker cannot reach your FUSE mounts. Add `user_allow_other` to /etc/fuse.conf.")


class ProjectView:
    def __init__(self, mounting: Mounting, locations: Locations, name: str | None, tags: Tags) -> None:
        self._mounting, self._tags = mounting, tags
        self._project = locations.project
        # A reusable container keeps its mounts, so it needs the same folder each time.
        self._folder = f"{locations.session_dir}/view-{name or secrets.token_hex(4)}"
        self._parents = (locations.runtime_root, locations.session_dir)
        self._server: FuseServer | None = None
        self.mount = ContainerMount(WORKSPACE, self._folder, writable=True, follows_host=mounting.late)
        self.cleanup: tuple[str, ...] = ("/bin/sh", "-c", _CLEAN_UP, mounting.fusermount, self._folder)

    @property
    def running(self) -> bool:
        return self._server is not None and self._server.running

    def prepare(self) -> None:
        self._unmount()
        for parent in self._parents:
            make_private_folder(parent)
        os.makedirs(self._folder, mode=0o700, exist_ok=True)

    def before_start(self) -> None:
        if not self._mounting.late:
            self._serve()

    def after_start(self) -> None:
        if self._mounting.late:
            self._serve()
        else:
            self._unmount()

    def close(self) -> None:
        if self._server:
            self._server.close()

    def _serve(self) -> None:
        options = "nosuid,nodev,fsname=sandgate" + (",allow_other" if self._mounting.allow_other else "")
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                done = subprocess.run(
                    [self._mounting.fusermount, "-o", options, "--", self._folder],
                    env={"_FUSE_COMMFD": str(theirs.fileno())},
                    pass_fds=(theirs.fileno(),),
                    capture_output=True,
                    text=True,
                )
            devices = socket.recv_fds(ours, 1, 1, socket.MSG_CMSG_CLOEXEC)[1]
        if not devices:
            raise ViewError(f"The project could not be mounted with FUSE: {one_line(done.stderr)}")
        device = devices[0]
        os.set_inheritable(device, False)
        os.set_blocking(device, False)
        shown_owner = IMAGE_USER if os.getuid() == 0 else None
        files = Files(self._project, self._tags, shown_owner)
        self._server = FuseServer("container-view", files, device, partial(os.close, device), _clear_umask)

    def _unmount(self) -> None:
        subprocess.run([self._mounting.fusermount, "-u", "-z", "-q", "--", self._folder], capture_output=True)


def _clear_umask() -> None:
    """For this thread alone. The container's own umask has been applied to the modes that it sends."""
    syscalls.unshare(syscalls.CLONE_FS)
    os.umask(0)


def _content(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except (FileNotFoundError, PermissionError):
        return b""


def _is_shared(path: str) -> bool:
    """Whether what is mounted below `path` spreads to its binds, as systemd arranges."""
    table = mount_table.parse(_content("/proc/self/mountinfo"))
    # Of two mounts on one point, the later is on top.
    around = sorted((mount for mount in table if within(path, mount.point)), key=lambda m: len(m.point))
    return bool(around) and around[-1].shared
