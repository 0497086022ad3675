"""Gemini CLI, as the launcher, `sandgate setup` and the doctor know it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ...config.flag_table import LEVELS
from ...locations import Locations
from ..arguments import options_of
from ..base import Start
from ..hooked.agent import PATIENCE_SECONDS, HookedAgent
from ..hooked.launches import Launch
from .policy import policy_text

if TYPE_CHECKING:
    from ..hooked.settings_files import Addition

HOME_VARIABLE = "GEMINI_CLI_HOME"


class Gemini(HookedAgent):
    name = "gemini"
    title = "Gemini CLI"
    package = "@google/gemini-cli"
    tested_version = "0.72.0"
    gaps = (
        "Your own ! commands, and files that you attach with @, are not checked.",
        "It opens a file itself, just after the check.",
    )
    plain_subcommands = (
        "extension",
        "extensions",
        "gemma",
        "hook",
        "hooks",
        "mcp",
        "models",
        "skill",
        "skills",
    )
    headless_arguments = ("-p", "--prompt", "--acp", "--experimental-acp", "--list-sessions")
    # Its own sandbox is a container, which has no Sandgate in it.
    refused_options = ("-s", "--sandbox")
    private_variables = (HOME_VARIABLE, "GEMINI_CLI_CUSTOM_HEADERS")
    shell_variables = ()

    def owns(self, args: Sequence[str], index: int) -> bool:
        """With a level, `--sandbox` is Sandgate's."""
        name, _, value = args[index].partition("=")
        return name == "--sandbox" and (value or "".join(args[index + 1 : index + 2])) not in LEVELS

    def start(self, locations: Locations, program: str, launch: Launch, args: list[str]) -> Start:
        from .home import make_home
        from .project import model_variables, obstacles

        scripts, settings = self.scripts(locations), self.additions(locations, to_add=True)[0]
        for obstacle in obstacles(locations, settings.path):
            raise self.inactive(obstacle)
        home = make_home(scripts, users_home(locations.environ, locations.home), settings)
        policy = scripts.put(f"{scripts.folder}/policy.toml", policy_text(scripts))
        variables = {**model_variables(locations), HOME_VARIABLE: home, "GEMINI_SANDBOX": "false"}
        # Last, since an option that takes a list would take a prompt too.
        args.insert(len(options_of(args)), f"--admin-policy={policy}")
        return Start(args, variables)

    def additions(self, locations: Locations, *, to_add: bool) -> list[Addition]:
        from ..hooked.settings_files import JsonAddition, OwnFile
        from .project import HOOK_NAME

        folder = f"{users_home(locations.environ, locations.home)}/.gemini"
        scripts = self.scripts(locations)
        # Its name is all that Gemini shows while it runs.
        name, line = f"{HOOK_NAME} (see its panel)", scripts.hook_line
        hook = {"type": "command", "name": name, "command": line, "timeout": PATIENCE_SECONDS * 1000}
        values = {
            ("hooksConfig", "enabled"): True,
            # A command can write `.env`, and BASH_ENV there would run a file outside the sandbox.
            ("advanced", "ignoreLocalEnv"): True,
            # A held command is silent.
            ("tools", "shell", "inactivityTimeout"): PATIENCE_SECONDS,
        }
        after = {"type": "command", "name": f"{HOOK_NAME}-undo", "command": scripts.after_line}
        items: dict[tuple[str, ...], list[object]] = {
            ("hooks", "BeforeTool"): [{"matcher": ".*", "hooks": [hook]}],
            ("hooks", "AfterTool"): [{"matcher": "^(write_file|replace)$", "hooks": [after]}],
        }
        return [
            JsonAddition(f"{folder}/settings.json", values, items),
            OwnFile(f"{folder}/policies/sandgate.toml", policy_text(scripts) if to_add else ""),
        ]


def users_home(environ: Mapping[str, str], home: str) -> str:
    return environ.get(HOME_VARIABLE) or home


AGENT = Gemini()
