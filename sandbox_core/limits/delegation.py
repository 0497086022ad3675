"""Finding a cgroup that was handed over to us. One that is merely writable is its manager's to arrange."""

import contextlib
import os
import select
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from ..policy.limits import Limits, Resource
from .cgroup import CONTROLLERS, PROCS, Cgroup, Parents, is_version_2, remove_leftovers

VARIABLE = "SANDGATE_CGROUP"
_ROOT = Path("/sys/fs/cgroup")
# A cgroup that passes controllers on can hold no process itself, so those move here.
_LEAF = "sandgate-rest"
_SYSTEM_PATH = "/usr/bin:/bin:/run/current-system/sw/bin"
_BUS_VARIABLES = ("XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS")
_PATIENCE_SECONDS = 5
_TRIAL = Limits("64m", 16)


class NoCgroup(Exception):
    """Its text says why, as a clause."""


def find(environ: Mapping[str, str], cleanup: contextlib.ExitStack) -> Parents:
    """Parents in which a trial worked. They are ours until `cleanup` is closed."""
    if sys.platform != "linux":
        raise NoCgroup("this system has no cgroups")
    try:
        if named := environ.get(VARIABLE):
            parents = _named(named)
        else:
            folder = _already_delegated() or _new_scope(environ, cleanup)
            _vacate(folder)
            parents = _controlled([folder])
        _try(parents)
        for parent in set(parents.values()):
            remove_leftovers(parent)
    except OSError as error:
        raise NoCgroup(f"{error.filename or 'the cgroup'} cannot be used: {error.strerror}") from None
    return parents


def _named(value: str) -> Parents:
    if value == "off":
        raise NoCgroup(f"{VARIABLE} is off")
    folders = [Path(name) for name in value.split(os.pathsep)]
    for folder in folders:
        if not folder.is_absolute() or not (folder / PROCS).exists():
            raise NoCgroup(f"{VARIABLE} names {folder}, which is not a cgroup")
    return _controlled(folders)


def _controlled(folders: list[Path]) -> Parents:
    parents: dict[Resource, Path] = {}
    for resource, controller in CONTROLLERS.items():
        for folder in folders:
            if not is_version_2(folder):
                if any(folder.glob(f"{controller}.*")):
                    parents[resource] = folder
            elif controller in (folder / "cgroup.controllers").read_text().split():
                (folder / "cgroup.subtree_control").write_text(f"+{controller}")
                parents[resource] = folder
        if resource not in parents:
            raise NoCgroup(f"the delegated cgroup lacks the {controller} controller")
    return parents


def _cgroup_of(pid: int) -> Path:
    lines = Path(f"/proc/{pid}/cgroup").read_bytes().splitlines()
    paths = [os.fsdecode(line.removeprefix(b"0::/")) for line in lines if line.startswith(b"0::/")]
    if not paths or not is_version_2(_ROOT):
        raise NoCgroup("this machine does not use cgroup v2")
    return _ROOT / paths[0]


def _already_delegated() -> Path | None:
    """The session's own, if it was started in a unit with `Delegate=yes`."""
    own = _cgroup_of(os.getpid())
    folder = own.parent if own.name == _LEAF else own
    with contextlib.suppress(OSError):
        if os.getxattr(folder, "user.delegate") == b"1" and os.access(folder, os.W_OK):
            return folder
    return None


def _new_scope(environ: Mapping[str, str], cleanup: contextlib.ExitStack) -> Path:
    """From systemd's user manager. A shell holds it open, and ends with the session however that ends."""
    program = shutil.which("systemd-run", path=_SYSTEM_PATH)
    if not program or not os.path.isdir(f"{environ.get('XDG_RUNTIME_DIR', '/nonexistent')}/systemd"):
        raise NoCgroup("no cgroup is delegated, and no systemd user manager runs")
    options = ["--user", "--scope", "--quiet", "--collect", "--property=Delegate=yes"]
    holder = subprocess.Popen(
        [program, *options, "--description=Sandgate's commands", "/bin/sh", "-c", "echo held; read line"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd="/",
        env={name: environ[name] for name in _BUS_VARIABLES if name in environ},
        start_new_session=True,
    )
    cleanup.enter_context(holder)
    cleanup.callback(holder.kill)
    assert holder.stdout
    answer = select.poll()
    answer.register(holder.stdout, select.POLLIN)
    if not answer.poll(1000 * _PATIENCE_SECONDS) or holder.stdout.readline() != b"held\n":
        raise NoCgroup("systemd's user manager gave no cgroup")
    if (scope := _cgroup_of(holder.pid)) == _cgroup_of(os.getpid()):
        raise NoCgroup("systemd's user manager gave no cgroup")
    return scope


def _vacate(folder: Path) -> None:
    (folder / _LEAF).mkdir(exist_ok=True)
    for pid in (folder / PROCS).read_text().split():
        with contextlib.suppress(ProcessLookupError):
            (folder / _LEAF / PROCS).write_text(pid)


def _try(parents: Parents) -> None:
    """Moving a process also takes the right to write where both cgroups meet, which a login by ssh lacks."""
    trial = Cgroup(parents, _TRIAL)
    try:
        for entrance in trial.entrances:
            moved = subprocess.run(
                ["/bin/sh", "-c", "echo 0"], stdout=entrance, stderr=subprocess.DEVNULL, cwd="/", env={}
            )
            if moved.returncode:
                raise NoCgroup("this login may not move processes into the delegated cgroup")
    finally:
        trial.remove()
