"""The doctor's checks of the config, the session and the agents. Backends have probes of their own."""

import shutil

from .agents.pi import loader
from .backends.registry import kind_named
from .checks import Check
from .config.flags import Options, parse_flags
from .config.store import ConfigStore
from .errors import ConfigError, SandgateError
from .locations import Locations, make_private_folder
from .policy.settings import BackendSettings
from .policy.text import visible
from .protocol.client import Client


def try_basics(locations: Locations, flags: list[str]) -> tuple[list[Check], BackendSettings]:
    """The checks that concern no backend, and the settings with which to try the backends."""
    config, settings = _try_config(locations, parse_flags(flags, locations.ceiling))
    return [config, _try_session(locations), *_try_agent(locations)], settings


def _try_config(locations: Locations, options: Options) -> tuple[Check, BackendSettings]:
    store = ConfigStore(locations)
    try:
        policy = store.policy(options)
    except ConfigError as error:
        failed = Check("Config", False, visible(error.message), "Correct it with `sandgate config edit`.")
        return failed, BackendSettings(kind_named(options.backend or "auto"))
    if policy.locked:
        return Check("Config", False, visible(policy.locked)), policy.backend
    if not policy.confined:
        detail, fix = "It is valid, but the sandbox is off.", "`sandgate config show` says what turns it off."
        return Check("Config", False, detail, fix, required=False), policy.backend
    return Check("Config", True, "It is valid."), policy.backend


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


def _try_agent(locations: Locations) -> list[Check]:
    if (pi := shutil.which("pi")) is None:
        fix = "npm install -g @earendil-works/pi-coding-agent"
        return [Check("pi", False, "It is not on your PATH. `sandgate run` works without it.", fix, False)]
    if loader.installed_path(locations).exists():
        bridge = Check("Bridge", True, "Every pi loads it, subagents too.", required=False)
    else:
        detail = "Only `sandgate pi` loads it, so plain `pi` and subagents have no sandbox."
        bridge = Check("Bridge", False, detail, "sandgate setup pi", required=False)
    return [Check("pi", True, pi, required=False), bridge]
