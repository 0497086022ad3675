"""What of the host a container sees, and under which names."""

import csv
import io
import os
from collections.abc import Mapping
from dataclasses import dataclass

from ...locations import Locations
from ...policy.decide import decide
from ...policy.model import Policy
from ...policy.patterns import within
from ...policy.types import Action, Ground, Request

WORKSPACE = "/workspace"
SKILLS = "/skills"
HOME = "/home/node"
TEMP = "/tmp"
# Sandgate's scripts and sockets. Commands can read them and change none.
HELPERS = "/.sandgate"


@dataclass(frozen=True)
class ContainerMount:
    """A bind of `source`, or without one an empty folder that cannot be listed."""

    target: str
    source: str | None = None
    writable: bool = False
    # A bind follows the file and not its name, so a replaced file needs a new container.
    inode: int = 0
    # What the host mounts on `source` later shows in the container.
    follows_host: bool = False
    # The host's path that it shows or hides.
    origin: str | None = None

    def argument(self) -> str:
        fields = ["type=bind", f"source={self.source}"] if self.source else ["type=tmpfs", "tmpfs-mode=111"]
        fields.append(f"target={self.target}")
        if not self.writable:
            fields.append("readonly")
        if self.follows_host:
            fields.append("bind-propagation=rslave")
        row = io.StringIO()
        csv.writer(row, quoting=csv.QUOTE_ALL, lineterminator="").writerow(fields)
        return f"--mount={row.getvalue()}"


def moved(path: str, old: str, new: str) -> str:
    """`path`, which is within `old`, at the same place within `new`."""
    return (new.rstrip("/") + path[len(old.rstrip("/")) :]).rstrip("/") or "/"


@dataclass(frozen=True)
class PathMap:
    """The agent lives on the host, and names files both ways."""

    # By the folder on the host, its place in the container.
    places: Mapping[str, str]

    def inside(self, path: str) -> str:
        """The container's name for an absolute path. One that is not mapped is the container's own."""
        path = "/" + os.path.normpath(path).lstrip("/")
        around = [folder for folder in self.places if folder != "/" and within(path, folder)]
        if not around:
            return path
        folder = max(around, key=len)
        return moved(path, folder, self.places[folder])


def skill_folders(locations: Locations, policy: Policy) -> dict[str, str]:
    """Each skill as the agent names it, and its place in the container."""
    global_roots = (f"{locations.agent_dir}/skills", f"{locations.home}/.agents/skills")
    project_roots = (f"{locations.project}/.pi/skills", f"{locations.project}/.agents/skills")
    found: dict[str, str] = {}
    for root in dict.fromkeys((*global_roots, *project_roots)):
        try:
            names = sorted(os.listdir(root))
        except OSError:
            continue
        for name in names:
            path = f"{root}/{name}"
            if name.startswith(".") or not os.path.exists(path):
                continue
            real = os.path.realpath(path)
            decision = decide(policy, Request(Action.READ, real, by_shell=False, folder=os.path.isdir(real)))
            # A link in the project may be the agent's work, so it leads only where the policy allows.
            users_own = root in global_roots and decision.ground is Ground.DEFAULT
            if decision.allowed or (users_own and not within(locations.home, real)):
                target = f"{SKILLS}/{name}"
                found[path] = f"{target}-{len(found)}" if target in found.values() else target
    return found
