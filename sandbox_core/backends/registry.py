"""The backends by name. Nothing outside a backend's package asks which one it has, only what it can do."""

from importlib import import_module

from ..policy.settings import AUTO, BackendKind
from . import NAMES

KINDS: tuple[BackendKind, ...] = tuple(
    import_module(f".{name}.declaration", __package__).KIND for name in NAMES
)
# The one that the container's settings, flags and subcommand are for.
CONTAINER = next(kind for kind in KINDS if kind.in_container)


def kind_named(name: str) -> BackendKind:
    return {kind.name: kind for kind in (AUTO, *KINDS)}[name]
