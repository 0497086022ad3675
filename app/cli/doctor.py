"""`sandgate doctor`: try each mechanism for real, and print the fix for each that fails."""

import shutil
from dataclasses import asdict

from sandbox_core.agents.pi import loader
from sandbox_core.backends import select
from sandbox_core.backends.base import Check
from sandbox_core.config.flags import Options, parse_flags
from sandbox_core.config.store import ConfigStore
from sandbox_core.errors import ConfigError, SandgateError
from sandbox_core.locations import Locations, make_private_folder
from sandbox_core.policy.settings import BackendSettings

from .arguments import locations_of
from .output import Output
from .state import attached, ceiling_of
from .syntax import parse
from .text import visible


def main(args: list[str]) -> int:
    options = parse("doctor", args)
    locations = locations_of(options)
    basics, settings = try_basics(locations, options.flags)
    backends = select.probe_all(locations, settings)
    wanted = [candidate.name.value for candidate in select.candidates(settings)]
    chosen = next((name for name in wanted if name in backends and _usable(backends[name])), None)
    healthy = chosen is not None and _usable(basics)

    output = Output()
    if options.json:
        listed = {name: list(map(asdict, checks)) for name, checks in backends.items()}
        output.json(
            {"ok": healthy, "backend": chosen, "basics": list(map(asdict, basics)), "backends": listed}, 2
        )
        return 0 if healthy else 1
    output.line(("Basics", "bold"))
    show_checks(output, basics, matters=True)
    # The failures of a backend matter unless a better one works, or the settings do not ask for it.
    needed = wanted[: wanted.index(chosen) + 1] if chosen else wanted
    for name, checks in backends.items():
        output.line()
        output.line(
            (name, "bold"), ("  in use" if name == chosen else "" if name in needed else "  optional", "dim")
        )
        show_checks(output, checks, matters=name in needed)
    output.line()
    if not healthy or chosen is None:
        output.field("", "Nothing can run until what is marked ✗ is fixed.", "bold red")
    elif chosen == wanted[0] and all(check.passed for check in backends[chosen]):
        output.field("", f"Ready. Commands run in {chosen}.", "bold green")
    else:
        output.field(
            "", f"Commands run in {chosen}, but the fixes above would make it stronger.", "bold yellow"
        )
    return 0 if healthy else 1


def try_basics(locations: Locations, flags: list[str]) -> tuple[list[Check], BackendSettings]:
    """The checks that concern no backend, and the settings with which to try the backends."""
    config, settings = _try_config(locations, parse_flags(flags, ceiling_of(locations)))
    return [config, _try_session(locations), *_try_agent(locations)], settings


def _usable(checks: list[Check]) -> bool:
    return all(check.passed for check in checks if check.required)


def show_checks(output: Output, checks: list[Check], matters: bool) -> None:
    for check in checks:
        if check.passed:
            mark, style = "✓", "green"
        elif not matters:
            mark, style = "-", "dim"
        else:
            mark, style = ("✗", "bold red") if check.required else ("!", "bold yellow")
        output.field(f"  {mark} ", f"{check.name}: {check.detail}", label_style=style)
        if not check.passed:
            # Not wrapped: a fix is often a command to copy.
            for index, line in enumerate(check.fix.splitlines()):
                output.line(
                    ("         " if index else "    fix: ", "dim"), (line, "cyan" if matters else "dim")
                )


def _try_config(locations: Locations, options: Options) -> tuple[Check, BackendSettings]:
    store = ConfigStore(locations)
    try:
        policy = store.policy(options)
    except ConfigError as error:
        failed = Check("Config", False, visible(error.message), "Correct it with `sandgate config edit`.")
        return failed, BackendSettings(options.backend) if options.backend else BackendSettings()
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
        client = attached(locations, [])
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
