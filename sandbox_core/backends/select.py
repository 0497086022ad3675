"""Choosing a backend. Each is imported only when it is tried, since some load on one OS alone."""

import sys
from dataclasses import replace
from importlib import import_module
from typing import Protocol, cast

from ..checks import Check
from ..errors import BackendError
from ..locations import Locations
from ..policy.settings import BackendName, BackendSettings
from .base import Backend

# Name: (package, the platforms that it runs on). The native ones come strongest first.
_BACKENDS = {
    BackendName.BUBBLEWRAP: ("bubblewrap", ("linux",)),
    BackendName.LANDLOCK: ("landlock", ("linux",)),
    BackendName.SEATBELT: ("seatbelt", ("darwin",)),
    BackendName.DOCKER: ("docker", ("linux", "darwin")),
}


class _Module(Protocol):
    def create(self, locations: Locations, settings: BackendSettings) -> Backend: ...

    def probe(self, locations: Locations, settings: BackendSettings) -> list[Check]: ...


def on_this_platform() -> list[BackendName]:
    return [name for name, (_, platforms) in _BACKENDS.items() if sys.platform in platforms]


def candidates(settings: BackendSettings) -> list[BackendSettings]:
    """What to try for these settings, in order."""
    if settings.name is not BackendName.AUTO:
        return [settings]
    names = [name for name in on_this_platform() if name is not BackendName.DOCKER]
    if not names:
        raise BackendError(f"Sandgate has no sandbox for {sys.platform}. Use Linux, macOS or WSL2.")
    # Someone who names a bwrap wants that one, not a weaker stand-in.
    if settings.bubblewrap_command != BackendSettings().bubblewrap_command:
        names = names[:1]
    return [replace(settings, name=name) for name in names]


def create(locations: Locations, settings: BackendSettings) -> Backend:
    if settings.name not in on_this_platform():
        raise BackendError(
            f"The {settings.name} backend does not run on {sys.platform}. Set backend to auto."
        )
    return _module(settings.name).create(locations, settings)


def probe(locations: Locations, settings: BackendSettings) -> list[Check]:
    return _module(settings.name).probe(locations, settings)


def probe_all(locations: Locations, settings: BackendSettings) -> dict[str, list[Check]]:
    """The doctor's checks for every backend of this OS, strongest first."""
    return {name.value: probe(locations, replace(settings, name=name)) for name in on_this_platform()}


def _module(name: BackendName) -> _Module:
    return cast(_Module, import_module(f"{__package__}.{_BACKENDS[name][0]}.backend"))
