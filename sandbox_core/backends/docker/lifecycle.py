"""Keeps one container that fits the policy, and replaces it when it no longer does.

The caller holds one lock around everything here.
"""

import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from ...errors import BackendError
from ...locations import Locations, make_private_folder
from ...policy.model import Policy
from ...policy.settings import ContainerSettings
from ..restricted import Access, Restrictions
from .container import IMAGE_USER, ContainerPlan, DockerContainer, View, ViewError
from .engine import Engine
from .mounts import WORKSPACE, ContainerMount, moved, skill_folders
from .pins import Pins
from .relay import ContainerRelay, Destination
from .tags import Tags

ViewMaker = Callable[[str | None, Tags], View]


def view_maker(engine: Engine, locations: Locations) -> ViewMaker:
    """Raises ViewError with the reason if the project can only be bound."""
    if sys.platform != "linux" or not engine.facts.native:
        raise ViewError("The engine runs in a virtual machine, where Sandgate cannot check each call.")
    if "fuse" in locations.environ.get("SANDGATE_WITHOUT", "").split(","):
        raise ViewError("SANDGATE_WITHOUT switches FUSE off.")
    from .view.mount import ProjectView, choose_mounting

    return partial(ProjectView, choose_mounting(engine, locations), locations)


class ContainerLifecycle:
    def __init__(self, engine: Engine, locations: Locations, settings: ContainerSettings, tags: Tags) -> None:
        self._engine, self._locations, self._settings, self._tags = engine, locations, settings, tags
        self.container: DockerContainer | None = None
        self._relay: ContainerRelay | None = None
        self._restrictions: Restrictions | None = None
        self._binds: tuple[ContainerMount, ...] = ()
        self._pins = Pins(())
        # The files of a container that was replaced, until its successor has started.
        self._inheritance: str | None = None
        self._make_view: ViewMaker | None = None
        self.why_no_view = ""
        if settings.mount_cwd:
            try:
                self._make_view = view_maker(engine, locations)
            except ViewError as error:
                self.why_no_view = error.message

    @property
    def binds_project(self) -> bool:
        return self._settings.mount_cwd and self._make_view is None

    @property
    def running(self) -> DockerContainer | None:
        container = self.container
        return container if container and container.running else None

    def fitting(self, policy: Policy, make_room: Callable[[], None]) -> DockerContainer:
        """`make_room` ends what runs in a container that has to be replaced, or raises BackendError."""
        if container := self.running:
            if self._planned_binds(policy) == self._binds and self._pins.in_place:
                return container
            make_room()
            self._inheritance = container.hand_over()
        self.stop(forget=False)
        try:
            self.container = self._start(policy)
        except ViewError as error:
            self._make_view, self.why_no_view = None, error.message
            self.container = self._start(policy)
        self._inheritance = None
        return self.container

    def forward(self, address: str, destination: Destination) -> None:
        assert self.container
        if self._relay is None or not self._relay.running:
            self._relay = ContainerRelay(self.container)
        self._relay.forward(address, destination)

    def stop(self, *, forget: bool = True) -> None:
        if self._relay:
            self._relay.close()
        if self.container:
            self.container.stop()
        self._pins.close()
        self.container = self._relay = None
        if forget:
            self._inheritance = None

    def _start(self, policy: Policy) -> DockerContainer:
        # Planned only now that nothing runs which could swap a folder for a symlink before it is bound.
        self._binds = self._planned_binds(policy)
        self._pins.close()
        self._pins = Pins(bind.origin for bind in self._binds if bind.origin)
        view = self._make_view(self._settings.name, self._tags) if self._make_view else None
        mounts = (view.mount, *self._binds) if view else self._binds
        plan = ContainerPlan(replace(self._settings, network=False), policy.project, self._user(), mounts)
        # A start that failed has had its janitor remove the image.
        inherited = self._inheritance and self._engine.inspect("image", self._inheritance)
        return DockerContainer(self._engine, plan, view, self._inheritance if inherited else None)

    def _user(self) -> tuple[int, int]:
        """Whoever can use the user's files, and is not root unless that is who the user is."""
        facts = self._engine.facts
        if not (self._settings.mount_cwd or self._settings.mount_skills) or not facts.native:
            return IMAGE_USER
        if facts.rootless:
            return (0, 0)
        return IMAGE_USER if os.getuid() == 0 and not self.binds_project else (os.getuid(), os.getgid())

    def _planned_binds(self, policy: Policy) -> tuple[ContainerMount, ...]:
        if (self._settings.mount_cwd or self._settings.mount_skills) and self._engine.facts.remote:
            raise BackendError("A remote Docker engine cannot mount your files. Switch the mounts off.")
        if self._settings.mount_cwd and policy.project == "/":
            raise BackendError("The project is /, which cannot be mounted. Start in the project's folder.")
        mounts: list[ContainerMount] = []
        if self.binds_project:
            mounts += self._bind(policy, policy.project, WORKSPACE)
        if self._settings.mount_skills:
            for path, target in skill_folders(self._locations, policy).items():
                mounts += self._bind(policy, os.path.realpath(path), target, lent=True)
        return tuple(mounts)

    def _bind(
        self, policy: Policy, root: str, target: str, *, lent: bool = False
    ) -> Iterator[ContainerMount]:
        """Only what exists is mounted over, since the engine would create a missing mount point."""
        if self._restrictions is None or self._restrictions.policy is not policy:
            self._restrictions = Restrictions(policy)
        for item in self._restrictions.below(root, lent=lent):
            place = moved(item.path, root, target)
            if item.access is Access.NONE:
                source = None if item.folder else self._unreadable_file()
            else:
                source = item.path
            yield ContainerMount(place, source, item.access is Access.WRITE, item.inode, origin=item.path)

    def _unreadable_file(self) -> str:
        path = f"{self._locations.session_dir}/denied"
        if not os.path.exists(path):
            make_private_folder(self._locations.runtime_root)
            make_private_folder(self._locations.session_dir)
            os.close(os.open(path, os.O_CREAT | os.O_RDONLY, 0))
        return path
