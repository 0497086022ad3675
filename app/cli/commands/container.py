"""`sandgate container`: look after the project's containers, with or without a session."""

import argparse
from dataclasses import asdict

from sandbox_core.backends.containers import TOGGLES, ContainerManager, settings_details
from sandbox_core.backends.registry import CONTAINER
from sandbox_core.backends.select import container_manager
from sandbox_core.config.edit.editor import ConfigEditor
from sandbox_core.config.flag_table import split_flags
from sandbox_core.errors import UsageError
from sandbox_core.locations import Locations
from sandbox_core.policy.settings import BackendSettings
from sandbox_core.policy.types import Scope
from sandbox_core.protocol.client import Client
from sandbox_core.protocol.requests import BackendAction, GetStatus
from sandbox_core.session import offline

from ..arguments import Parser, locations_of
from ..output import Output
from .doctor import show_checks

_ACTIONS = ("status", "doctor", "stop", "restart", "rebuild", "prune")
_EPILOG = """\
actions:
  status   this project's containers, their use of resources, and the settings
  doctor   try the engine and each tool in the image
  stop     stop this project's containers; the next command starts one again
  restart  the same, and start a fresh one now
  rebuild  build the image
  prune    remove the stopped containers that Sandgate made, in any project

switches, which are saved:
  network on|off   reach the network, through the proxy and its prompts
  cwd on|off       mount the project at /workspace
  skills on|off    mount the agent's skills at /skills, read-only
  ssh on|off       forward the SSH agent

The policy options of `sandgate run`, such as --sandbox-name, work here too."""
_NOT_CHOSEN = (
    f"Commands use the container only with `--backend {CONTAINER.name}`, "
    f'or "backend": "{CONTAINER.name}" in the config.'
)


def main(args: list[str]) -> int:
    flags, rest = split_flags(args)
    options = _parse(rest)
    locations = locations_of(options)
    output = Output()
    if options.action in TOGGLES:
        return _switch(output, locations, options)
    settings = offline.load(locations, flags).backend
    manager = container_manager(locations, settings.container)
    if options.action == "doctor":
        checks = manager.checks()
        show_checks(output, checks, matters=True)
        return 0 if all(check.passed for check in checks if check.required) else 1
    if options.action == "status":
        _status(output, manager, settings, options.json)
    elif options.action == "rebuild":
        manager.rebuild(lambda line: _progress(output, line))
        output.line(
            (f"Built {settings.container.image}.", "bold green"), " A container uses it after a restart."
        )
    elif options.action == "prune":
        output.line(manager.prune())
    else:
        stopped = manager.stop()
        output.line(
            f"Stopped {', '.join(stopped)}." if stopped else "No container was running for this project."
        )
        if options.action == "restart":
            output.line(_start(manager, locations, settings, flags))
    return 0


def _parse(args: list[str]) -> argparse.Namespace:
    parser = Parser("container", _EPILOG, "%(prog)s [ACTION | SWITCH on|off] [OPTION…]")
    words = (*_ACTIONS, *TOGGLES)
    parser.add_argument("action", nargs="?", choices=words, default="status", help=argparse.SUPPRESS)
    parser.add_argument("value", nargs="?", choices=("on", "off"), help=argparse.SUPPRESS)
    parser.add_argument("--json", action="store_true", help="print the status as JSON")
    parser.add_argument(
        "--scope",
        choices=("project", "global"),
        default="project",
        help="where a switch is saved (default: project)",
    )
    options = parser.parse_intermixed_args(args)
    if options.action in TOGGLES and options.value is None:
        raise UsageError(f"Say `sandgate container {options.action} on`, or `off`.")
    if options.action in _ACTIONS and options.value:
        raise UsageError(f"`sandgate container {options.action}` takes no `{options.value}`.")
    return options


def _switch(output: Output, locations: Locations, options: argparse.Namespace) -> int:
    toggle, value, scope = TOGGLES[options.action], options.value == "on", Scope(options.scope)
    editor = ConfigEditor(locations)
    editor.set(scope, toggle.key_path, value)
    settings = offline.load(locations).backend
    output.field("", f"Saved in {editor.path(scope, toggle.key_path)}.", "dim")
    if (settings_details(settings.container)[options.action] == "on") != value:
        output.field("", "This project's config says otherwise, and wins here.", "yellow")
    else:
        output.field("", toggle.sentence(value))
    if not settings.kind.in_container:
        output.field("", _NOT_CHOSEN, "dim")
    return 0


def _status(output: Output, manager: ContainerManager, settings: BackendSettings, as_json: bool) -> None:
    facts = {"engine": manager.engine_version(), **settings_details(settings.container)}
    built = manager.is_built()
    containers = [asdict(container) for container in manager.containers()]
    if as_json:
        output.json({**facts, "built": built, "containers": containers}, 2)
        return
    if not built:
        facts["image"] += " (missing: run `sandgate container rebuild`)"
    for container in containers:
        output.field("container  ", ", ".join(filter(None, container.values())), "bold")
    if not containers:
        output.field("container  ", "none for this project", "bold")
    for label, text in facts.items():
        output.field(label.ljust(11), text)
    if not settings.kind.in_container and not containers:
        output.field("", _NOT_CHOSEN, "dim")


def _start(
    manager: ContainerManager, locations: Locations, settings: BackendSettings, flags: list[str]
) -> str:
    if not settings.kind.in_container:
        # An agent may have chosen the container with flags that only its own next command knows.
        renewed = manager.discard_if_outdated()
        return f"The next command that uses the {CONTAINER.name} backend starts a container.{renewed}"
    with Client.connect(locations, "cli", name="sandgate", flags=flags) as client:
        # The status gives the backend its policy.
        client.ask(GetStatus())
        return client.ask(BackendAction(action="restart")).message


def _progress(output: Output, line: str) -> None:
    output.line((line, "bold" if line.startswith("Step ") else "dim"))
    output.stream.flush()
