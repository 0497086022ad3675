"""Codex, as the launcher, `sandgate setup` and the doctor know it."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ...errors import UsageError
from ...locations import Locations
from ..arguments import first_of, take
from ..base import Start
from ..hooked.agent import CODE_VARIABLES, HOOK_STATUS, PATIENCE_SECONDS, HookedAgent
from ..hooked.launches import Launch
from ..hooked.scripts import Scripts

if TYPE_CHECKING:
    from ..hooked.settings_files import Addition

_UNCONFINED = "danger-full-access"


class Codex(HookedAgent):
    name = "codex"
    title = "Codex"
    package = "@openai/codex"
    tested_version = "0.177.3"
    gaps = (
        "Your own ! commands, and images that you attach, are not checked.",
        "It opens a file itself, just after the check.",
    )
    plain_subcommands = (
        "completion",
        "doctor",
        "features",
        "help",
        "login",
        "logout",
        "mcp",
        "plugin",
        "update",
    )
    headless_arguments = ("exec", "e", "review", "app-server", "mcp-server")
    own_options = ("--dangerously-bypass-approvals-and-sandbox", "--ask-for-approval")
    refused_options = ("--remote", "--cloud", "--ignore-user-config")
    refused_subcommands = ("agents", "queue", "remote-control")

    def take_project(self, args: Sequence[str]) -> tuple[str | None, list[str]]:
        folders, rest = take(args, "-C", "--cd")
        return next(reversed(folders), None), rest

    def split_arguments(self, args: Sequence[str]) -> tuple[list[str], list[str]]:
        """Sandgate takes the place of its sandbox, at the level asked for. Its word for none is its own."""
        levels, args = take(args, "-s", "--sandbox")
        flags, rest = super().split_arguments(args)
        return [*flags, *(f"--sandbox={level}" for level in levels if level != _UNCONFINED)], rest

    def start(self, locations: Locations, program: str, launch: Launch, args: list[str]) -> Start:
        from .trust import listed_hooks

        # It heeds only the overrides at one place in its arguments, so the user's join ours.
        overrides, args = take(args, "-c", "--config")
        disabled, args = take(args, "--disable")
        overrides += [f"features.{feature}=false" for feature in disabled]
        scripts = self.scripts(locations)
        overrides += [
            "features.hooks=true",
            *(
                f'hooks.{event}=[{{matcher = "{matcher}", hooks = [{{{", ".join(handler)}}}]}}]'
                for event, matcher, handler in _hooks(scripts)
            ),
            # Its own sandbox would keep the shell from the session.
            f'sandbox_mode="{_UNCONFINED}"',
            # The shell around ours runs outside the sandbox, in a folder that the model chooses.
            "allow_login_shell=false",
            *self._pinned(locations),
        ]

        def options() -> list[str]:
            return [word for override in overrides for word in ("-c", override)]

        def hooks() -> list[dict[str, object]]:
            return listed_hooks([program, *options()], locations.environ, locations.project, scripts)

        states = (
            f"{_toml(hook['key'])} = {{trusted_hash = {_toml(hook['currentHash'])}, enabled = true}}"
            for hook in hooks()
        )
        overrides.append(f"hooks.state={{{', '.join(states)}}}")
        active = (hook for hook in hooks() if hook.get("enabled") and hook.get("trustStatus") == "trusted")
        if not any(hook.get("command") == scripts.hook_line for hook in active):
            raise self.inactive(
                "it would not run Sandgate's hook. Its managed requirements may forbid hooks."
            )
        # A shared daemon would serve the conversation without these options.
        alone = [] if first_of(args, ["--no-daemon"]) else ["--no-daemon"]
        return Start([*options(), *alone, *args])

    def additions(self, locations: Locations, *, to_add: bool) -> list[Addition]:
        from ..hooked.settings_files import OwnFile
        from .config_file import TomlAddition

        scripts, folder = self.scripts(locations), config_folder(locations.environ, locations.home)
        tables = [
            table
            for event, matcher, handler in _hooks(scripts)
            for table in (
                (f"[[hooks.{event}]]", [f'matcher = "{matcher}"']),
                (f"[[hooks.{event}.hooks]]", handler),
            )
        ]
        config = TomlAddition(f"{folder}/config.toml", tables)
        if to_add:
            tables += self._trust(locations, config)
        # Its own sandbox stays on, for when a project switches hooks off. Only Sandgate's shell leaves it.
        rule = f'prefix_rule(pattern = [{_toml(scripts.shell)}], decision = "allow")\n'
        return [config, OwnFile(f"{folder}/rules/sandgate.rules", rule)]

    def _trust(self, locations: Locations, config: Addition) -> list[tuple[str, list[str]]]:
        """The tables that trust the hooks, learnt from a copy of the config as it would be."""
        from ..hooked.settings_files import read_text
        from .trust import listed_hooks

        program = shutil.which(self.name)
        if program is None:
            raise UsageError(
                f"Only codex can say how to trust its hook. Install it with `{self.install_command}`."
            )
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
            copy = f"{os.path.realpath(home)}/config.toml"
            with open(copy, "w", encoding="utf-8", newline="") as file:
                file.write(config.added(read_text(config.path)))
            env = {**locations.environ, "CODEX_HOME": home}
            hooks = listed_hooks([program], env, home, self.scripts(locations))
        if not hooks:
            raise UsageError(
                f"Codex would not run Sandgate's hook. Either {config.path} switches hooks off, or it has "
                "a mistake, which `codex doctor` will name."
            )
        hashes = {hook["key"].replace(copy, config.path): hook["currentHash"] for hook in hooks}
        return [
            (f"[hooks.state.{_toml(key)}]", [f"trusted_hash = {_toml(it)}"]) for key, it in hashes.items()
        ]

    def _pinned(self, locations: Locations) -> list[str]:
        """Overrides for those variables that the project's config mentions and must not set."""
        from ..hooked.settings_files import read_text

        config = read_text(f"{locations.project}/.codex/config.toml")
        if "shell_environment_policy" not in config:
            return []
        usual = {"ZDOTDIR": locations.home, "HOME": locations.home}
        values = {
            name: locations.environ.get(name, usual.get(name, "")) for name in (*CODE_VARIABLES, "HOME")
        }
        return [f"shell_environment_policy.set.{name}={_toml(value)}" for name, value in values.items()]


def _hooks(scripts: Scripts) -> list[tuple[str, str, list[str]]]:
    """Each one's event, the tools that it is for, and its handler's settings."""
    before = [f"command = {_toml(scripts.hook_line)}", f"timeout = {PATIENCE_SECONDS}", 'onFailure = "block"']
    before.append(f"statusMessage = {_toml(HOOK_STATUS)}")
    after = [f"command = {_toml(scripts.after_line)}"]
    return [
        ("PreToolUse", ".*", ['type = "command"', *before]),
        ("PostToolUse", "^apply_patch$", ['type = "command"', *after]),
    ]


def _toml(text: object) -> str:
    return json.dumps(text, ensure_ascii=False)


def config_folder(environ: Mapping[str, str], home: str) -> str:
    return os.path.realpath(moved) if (moved := environ.get("CODEX_HOME")) else f"{home}/.codex"


AGENT = Codex()
