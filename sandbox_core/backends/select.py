"""Choosing a backend. Each is imported only when it is tried, since some load on one OS alone."""

import sys
from dataclasses import replace
from importlib import import_module
from typing import Protocol, cast

from ..checks import Check
from ..errors import BackendError
from ..locations import Locations
from ..policy.model import Policy
from ..policy.settings import AUTO, BackendKind, BackendSettings, ContainerSettings
from ..policy.text import visible
from .base import Backend
from .containers import ContainerManager
from .registry import CONTAINER, KINDS


class _BackendModule(Protocol):
    def create(self, locations: Locations, settings: BackendSettings) -> Backend: ...

    def probe(self, locations: Locations, settings: BackendSettings) -> list[Check]: ...

    # Only for a backend that is `in_container`.
    def manager(self, locations: Locations, settings: ContainerSettings) -> ContainerManager: ...


def on_this_platform() -> list[BackendKind]:
    return [kind for kind in KINDS if sys.platform in kind.platforms]


def candidates(settings: BackendSettings) -> list[BackendSettings]:
    """What to try for these settings, in order."""
    if settings.kind != AUTO:
        return [settings]
    kinds = [kind for kind in on_this_platform() if kind.automatic]
    if not kinds:
        raise BackendError(f"Sandgate has no sandbox for {sys.platform}. Use Linux, macOS or WSL2.")
    # Someone who names a bwrap wants that one, not a weaker stand-in.
    if settings.bubblewrap_command != BackendSettings().bubblewrap_command:
        kinds = kinds[:1]
    return [replace(settings, kind=kind) for kind in kinds]


def create(locations: Locations, settings: BackendSettings) -> Backend:
    if settings.kind not in on_this_platform():
        raise BackendError(
            f"The {settings.kind.name} backend does not run on {sys.platform}. Set backend to auto."
        )
    return _module(settings.kind).create(locations, settings)


def probe(locations: Locations, settings: BackendSettings) -> list[Check]:
    return _module(settings.kind).probe(locations, settings)


def probe_all(
    locations: Locations, settings: BackendSettings, policy: Policy | None = None
) -> dict[str, list[Check]]:
    """The doctor's checks for every backend of this OS, strongest first."""
    return {
        kind.name: [*probe(locations, replace(settings, kind=kind)), *objections(kind, policy)]
        for kind in on_this_platform()
    }


def objections(kind: BackendKind, policy: Policy | None) -> list[Check]:
    """A backend that works here may still refuse to run anything under this policy."""
    check_policy = getattr(_module(kind), "check_policy", None)
    try:
        if check_policy and policy and policy.confined:
            check_policy(policy)
    except BackendError as error:
        return [Check("your rules", False, visible(error.message))]
    return []


def container_manager(locations: Locations, settings: ContainerSettings) -> ContainerManager:
    return _module(CONTAINER).manager(locations, settings)


def _module(kind: BackendKind) -> _BackendModule:
    return cast(_BackendModule, import_module(f".{kind.name}.backend", __package__))
