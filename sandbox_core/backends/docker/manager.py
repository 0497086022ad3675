"""Looking after a project's containers from outside their session."""

from collections.abc import Callable
from functools import cached_property

from ...checks import Check
from ...locations import Locations
from ...policy.settings import ContainerSettings
from ..containers import ContainerState
from . import image, maintenance
from .container import LABEL, PROJECT_LABEL
from .engine import Engine


class DockerManager:
    def __init__(self, locations: Locations, settings: ContainerSettings) -> None:
        self._locations, self._settings = locations, settings

    @cached_property
    def _engine(self) -> Engine:
        return Engine(self._locations)

    def checks(self) -> list[Check]:
        return maintenance.checks(self._locations, self._settings, tools=True)

    def engine_version(self) -> str:
        return f"Docker {self._engine.facts.version}"

    def is_built(self) -> bool:
        return self._engine.inspect("image", self._settings.image) is not None

    def containers(self) -> list[ContainerState]:
        return [
            ContainerState(
                name, state, maintenance.measure(self._engine, name) if state == "running" else None
            )
            for name, state in self._states().items()
        ]

    def rebuild(self, progress: Callable[[str], None]) -> None:
        image.build(self._engine, self._settings, progress)

    def stop(self) -> list[str]:
        """Their session notices."""
        running = [name for name, state in self._states().items() if state == "running"]
        stopped = [name for name in running if self._engine.attempt("kill", name).returncode == 0]
        if stopped:
            self._engine.attempt("wait", *stopped)
        return stopped

    def discard_if_outdated(self) -> str:
        return maintenance.discard_if_outdated(self._engine, self._settings)

    def prune(self) -> str:
        return maintenance.prune(self._engine)

    def _states(self) -> dict[str, str]:
        return self._engine.states(f"label={LABEL}", f"label={PROJECT_LABEL}={self._locations.project}")
