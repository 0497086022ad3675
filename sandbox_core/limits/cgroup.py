"""One command's cgroup. Version 2 has one folder for it, and version 1 a folder for each controller."""

import contextlib
import errno
import os
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from ..policy.limits import Limits, Resource

CONTROLLERS = {Resource.MEMORY: "memory", Resource.PROCESSES: "pids"}
PREFIX = "sandgate-"
PROCS = "cgroup.procs"
_REMOVAL_ATTEMPTS, _REMOVAL_PAUSE = 100, 0.02

# The cgroups below which a command's are made.
Parents = Mapping[Resource, Path]


def is_version_2(folder: Path) -> bool:
    return (folder / "cgroup.controllers").exists()


class Cgroup:
    """Raises OSError, and leaves nothing, if it cannot be made."""

    def __init__(self, parents: Parents, limits: Limits) -> None:
        # A process joins by writing "0" to each.
        self.entrances: list[int] = []
        self._folders: dict[Path, Path] = {}
        # For each resource, the file and the line that count how often the limit was hit.
        self._counters: dict[Resource, tuple[Path, str]] = {}
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.remove)
            if limits.memory_bytes:
                self._limit_memory(self._below(parents[Resource.MEMORY]), limits.memory_bytes)
            if limits.processes:
                folder = self._below(parents[Resource.PROCESSES])
                (folder / "pids.max").write_text(str(limits.processes))
                self._counters[Resource.PROCESSES] = (folder / "pids.events", "max")
            on_failure.pop_all()

    def _below(self, parent: Path) -> Path:
        if parent not in self._folders:
            folder = Path(tempfile.mkdtemp(prefix=f"{PREFIX}{os.getpid()}-", dir=parent))
            self._folders[parent] = folder
            # Node and Java size their heaps by what they read here.
            folder.chmod(0o755)
            self.entrances.append(os.open(folder / PROCS, os.O_WRONLY))
        return self._folders[parent]

    def _limit_memory(self, folder: Path, most: int) -> None:
        if is_version_2(folder):
            limit, others = "memory.max", {"memory.swap.max": 0, "memory.oom.group": 1}
            self._counters[Resource.MEMORY] = (folder / "memory.events", "oom")
        else:
            limit, others = "memory.limit_in_bytes", {"memory.memsw.limit_in_bytes": most}
            self._counters[Resource.MEMORY] = (folder / "memory.oom_control", "oom_kill")
        (folder / limit).write_text(str(most))
        for name, value in others.items():
            # A kernel that does not count swap has no file for it.
            if (folder / name).exists():
                (folder / name).write_text(str(value))

    def exceeded(self) -> Resource | None:
        for resource, (file, name) in self._counters.items():
            if dict(map(str.split, file.read_text().splitlines())).get(name, "0") != "0":
                return resource
        return None

    def remove(self) -> None:
        while self.entrances:
            os.close(self.entrances.pop())
        while self._folders:
            _remove(self._folders.popitem()[1])


def _remove(folder: Path) -> None:
    """The last processes may still be dying. If one never does, a later session removes the folder."""
    for _ in range(_REMOVAL_ATTEMPTS):
        try:
            return folder.rmdir()
        except OSError as error:
            if error.errno != errno.EBUSY:
                return None
        time.sleep(_REMOVAL_PAUSE)
    return None


def remove_leftovers(parent: Path) -> None:
    """Those of sessions that were killed. The kernel refuses to remove one that is in use."""
    for folder in parent.glob(f"{PREFIX}[0-9]*-*"):
        if not os.path.exists(f"/proc/{folder.name.split('-')[1]}"):
            with contextlib.suppress(OSError):
                folder.rmdir()
