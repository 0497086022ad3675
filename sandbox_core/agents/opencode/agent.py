"""OpenCode, as the launcher, `sandgate setup` and the doctor know it."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...locations import Locations
from ..arguments import take
from ..base import Start
from ..hooked.agent import HookedAgent
from ..hooked.launches import LAUNCH_VARIABLE, Launch

if TYPE_CHECKING:
    from ..hooked.settings_files import Addition, JsonAddition

_CONFIG_VARIABLE = "OPENCODE_CONFIG_CONTENT"
# A rule for every tool, under a name that no user's rule has. The plugin takes it away as it loads.
_LOCK = ("permission", "**")


class OpenCode(HookedAgent):
    name = "opencode"
    title = "OpenCode"
    package = "opencode-ai"
    tested_version = "1.19.5"
    gaps = (
        "A file that you attach is not checked.",
        "For apply_patch it opens a file itself, just after the check.",
    )
    plain_subcommands = (
        *("auth", "completion", "db", "export", "import", "mcp", "models", "providers", "session", "stats"),
        *("uninstall", "upgrade"),
    )
    headless_arguments = ("run", "acp", "serve", "web", "debug")
    refused_options = ("--pure", "--attach")
    refused_subcommands = ("attach",)
    private_variables = (_CONFIG_VARIABLE,)

    def take_project(self, args: Sequence[str]) -> tuple[str | None, list[str]]:
        if args and os.path.isdir(args[0]) and self.is_interactive(args):
            return args[0], list(args[1:])
        folders, rest = take(args, "--dir")
        return next(reversed(folders), None), rest

    def write_files(self, locations: Locations) -> None:
        super().write_files(locations)
        scripts = self.scripts(locations)
        scripts.put(f"{scripts.folder}/plugin.js", Path(__file__).with_name("plugin.js").read_text("utf-8"))

    def start(self, locations: Locations, program: str, launch: Launch, args: list[str]) -> Start:
        from ..hooked.settings_files import value_at

        given = locations.environ.get(_CONFIG_VARIABLE, "")
        # A project's `.env` cannot change a variable that is set.
        variables = {
            _CONFIG_VARIABLE: self._addition(locations, _CONFIG_VARIABLE).added(given),
            "OPENCODE_PURE": "0",
        }
        said = self.try_out(
            [program, "debug", "config"], locations, {**variables, LAUNCH_VARIABLE: launch.name}
        )
        config = _first_object(said)
        if config.get("shell") != self.scripts(locations).shell or value_at(config, _LOCK):
            raise self.inactive(f"it did not load Sandgate's plugin. {'' if config else said[-500:]}")
        return Start(args, variables)

    def additions(self, locations: Locations, *, to_add: bool) -> list[Addition]:
        folder = f"{locations.environ.get('XDG_CONFIG_HOME') or f'{locations.home}/.config'}/opencode"
        commented = f"{folder}/opencode.jsonc"
        return [
            self._addition(locations, commented if os.path.exists(commented) else f"{folder}/opencode.json")
        ]

    def _addition(self, locations: Locations, path: str) -> JsonAddition:
        from .config_file import OpenCodeAddition

        scripts = self.scripts(locations)
        plugin = Path(scripts.folder, "plugin.js").as_uri()
        return OpenCodeAddition(path, {("shell",): scripts.shell, _LOCK: "deny"}, {("plugin",): [plugin]})


def _first_object(text: str) -> dict[str, Any]:
    try:
        found: dict[str, Any] = json.JSONDecoder().raw_decode(text, f"\n{text}".index("\n{"))[0]
    except ValueError:
        return {}
    return found


AGENT = OpenCode()
