"""Which backends the picker may offer."""

from sandbox_core.doctor import try_backends, try_basics
from sandbox_core.locations import Locations
from sandbox_core.policy.settings import AUTO


def obstacles(locations: Locations, names: tuple[str, ...]) -> dict[str, str]:
    """Why each backend that cannot run here cannot. This tries them, and so takes a moment."""
    tried = try_backends(locations, [], try_basics(locations, [])[1])
    found = {name: "It is for another system." for name in names if name not in (*tried, AUTO.name)}
    for name, checks in tried.items():
        if failed := [check for check in checks if check.required and not check.passed]:
            found[name] = failed[0].detail
    return found
