"""What `/sandbox` and `sandgate container` do with a backend that runs in a container."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from ..checks import Check
from ..policy.settings import ContainerSettings


@dataclass(frozen=True)
class ContainerState:
    name: str
    state: str
    # Its use of resources, while it runs.
    use: str | None


class ContainerManager(Protocol):
    """Needs no session. A method that returns text says what it did."""

    def checks(self) -> list[Check]:
        """Try the engine, and each program that the image should have."""

    def engine_version(self) -> str: ...

    def is_built(self) -> bool: ...

    def containers(self) -> list[ContainerState]:
        """Those of this project."""

    def rebuild(self, progress: Callable[[str], None]) -> None: ...

    def stop(self) -> list[str]:
        """Returns the names of those that were running."""

    def discard_if_outdated(self) -> str: ...

    def prune(self) -> str: ...


@dataclass(frozen=True)
class Toggle:
    # Its place in sandbox.json.
    key_path: tuple[str, str]
    subject: str
    needs_restart: bool = True

    def sentence(self, value: bool) -> str:
        """What to say once it has been saved."""
        if not self.needs_restart:
            return f"{self.subject} is {_on_off(value)}. No restart is needed."
        return (
            f"{self.subject} is {_on_off(value)}. That needs a restart, which the next command does. "
            "Unless the container has a name, its own files are not kept."
        )


TOGGLES = {
    "network": Toggle(("container", "network"), "The container's network", needs_restart=False),
    "ssh": Toggle(("container", "mountSsh"), "SSH agent forwarding"),
    "cwd": Toggle(("container", "mountCwd"), "The project's mount"),
    "skills": Toggle(("container", "mountSkills"), "The skills' mount"),
}


def _on_off(value: bool) -> str:
    return "on" if value else "off"


def settings_details(settings: ContainerSettings) -> dict[str, str]:
    return {
        "image": settings.image,
        "limits": f"{settings.memory} of memory, {settings.cpus:g} CPUs",
        "network": _on_off(settings.network),
        "cwd": _on_off(settings.mount_cwd),
        "skills": _on_off(settings.mount_skills),
        "ssh": _on_off(settings.mount_ssh),
    }
