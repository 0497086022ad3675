"""The doctor's checks of the config, the session and the agents. Backends have probes of their own."""

import contextlib
import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from .agents.registry import all_agents
from .agents.versions import version_check
from .backends.registry import kind_named
from .backends.select import probe_all
from .checks import Check
from .config.flags import parse_flags
from .config.store import ConfigStore
from .errors import ConfigError, SandgateError
from .limits.limiter import Limiter
from .locations import Locations, make_private_folder
from .policy.home import open_home_warning
from .policy.model import Policy
from .policy.settings import BackendSettings
from .policy.text import visible
from .protocol.client import Client


def try_basics(locations: Locations, flags: list[str]) -> tuple[list[Check], BackendSettings]:
    """The checks that concern no backend, and the settings with which to try the backends."""
    options = parse_flags(flags, locations.ceiling)
    try:
        policy = ConfigStore(locations).policy(options)
    except ConfigError as error:
        config = Check("Config", False, visible(error.message), "Correct it with `sandgate config edit`.")
        limits, settings = [], BackendSettings(kind_named(options.backend or "auto"))
    else:
        config, limits, settings = _try_config(policy), list(_try_limits(locations, policy)), policy.backend
    machine = [_try_session(locations), *_try_fast_path(locations, settings), *limits]
    return [config, *machine, *_try_agents(locations)], settings


def try_backends(locations: Locations, flags: list[str], settings: BackendSettings) -> dict[str, list[Check]]:
    """Each backend's own checks, and whether it can enforce this project's rules."""
    policy = None
    with contextlib.suppress(ConfigError):  # A broken config has a check of its own.
        policy = ConfigStore(locations).policy(parse_flags(flags, locations.ceiling))
    return probe_all(locations, settings, policy)


def _try_fast_path(locations: Locations, settings: BackendSettings) -> Iterator[Check]:
    """Not among a backend's checks, since no rule is weaker without it."""
    if sys.platform == "linux" and not settings.kind.in_container:
        from .linux.guard.native import library

        yield library.check(locations.environ)


def _try_limits(locations: Locations, policy: Policy) -> Iterator[Check]:
    if policy.limits and policy.confined and not policy.backend.kind.in_container:
        with contextlib.closing(Limiter(locations.environ)) as limiter:
            yield Check("Limits", True, f"{limiter.describe(policy.limits)}.", required=False)


def _try_config(policy: Policy) -> Check:
    if policy.locked:
        return Check("Config", False, visible(policy.locked))
    if not policy.confined:
        detail, fix = "It is valid, but the sandbox is off.", "`sandgate config show` says what turns it off."
        return Check("Config", False, detail, fix, required=False)
    if warning := open_home_warning(policy):
        return Check("Config", False, warning, required=False)
    return Check("Config", True, "It is valid.")


def _try_session(locations: Locations) -> Check:
    try:
        make_private_folder(locations.runtime_root)
        make_private_folder(locations.temp_root)
        client = Client.attach(locations, "cli", name="sandgate")
    except SandgateError as error:
        return Check("Session", False, error.message)
    if client is None:
        return Check("Session", True, "None is running, and its folders are private.")
    with client:
        return Check("Session", True, f"Process {client.session_pid} answers.")


def _try_agents(locations: Locations) -> Iterator[Check]:
    installed = {agent: program for agent in all_agents() if (program := shutil.which(agent.name))}
    with ThreadPoolExecutor() as pool:
        versions = list(pool.map(version_check, installed, installed.values()))
    for agent, version in zip(installed, versions, strict=True):
        yield version
        yield from agent.checks(locations)
    if not installed:
        first = all_agents()[0]
        detail = "It is not on your PATH, nor is another agent. `sandgate run` works without one."
        yield Check(first.name, False, detail, first.install_command, required=False)
