"""Claude Code, as the launcher, `sandgate setup` and the doctor know it."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ...errors import ConfigError
from ...locations import Locations
from ..arguments import take
from ..base import Start
from ..hooked.agent import CODE_VARIABLES, HOOK_STATUS, PATIENCE_SECONDS, HookedAgent
from ..hooked.launches import LAUNCH_VARIABLE, Launch

if TYPE_CHECKING:
    from ..hooked.settings_files import Addition, JsonAddition

# Each of these leaves hooks out.
_SWITCHES = ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE")
_NOT_THE_PROJECTS = (*_SWITCHES, *CODE_VARIABLES, "CLAUDE_CODE_SHELL", "SHELL", "HOME")
_READY = "sandgate-is-active"


class Claude(HookedAgent):
    name = "claude"
    title = "Claude Code"
    package = "@anthropic-ai/claude-code"
    tested_version = "2.1.358"
    setup_reason = "For claude, codex, gemini and opencode, it covers runs that an editor or a script starts."
    gaps = (
        "A file that you attach with @ is not checked.",
        "It opens a file itself, just after the check.",
    )
    plain_subcommands = (
        "auth",
        "doctor",
        "install",
        "mcp",
        "plugin",
        "plugins",
        "setup-token",
        "update",
        "upgrade",
    )
    headless_arguments = ("-p", "--print")
    own_options = ("--add-dir",)
    refused_options = ("--bare", "--safe-mode", "--bg", "--background", "--cloud", "--desktop", "--tmux")
    refused_subcommands = ("agents", "attach", "respawn")
    private_variables = ("ANTHROPIC_CUSTOM_HEADERS",)
    shell_variables = ("CLAUDE_CODE_SHELL", "SHELL")
    project_variable = "CLAUDE_PROJECT_DIR"

    def split_arguments(self, args: Sequence[str]) -> tuple[list[str], list[str]]:
        """`--add-dir` means the same to both."""
        flags, rest = super().split_arguments(args)
        return [*flags, *(f"--add-dir={folder}" for folder in take(rest, "--add-dir")[0])], rest

    def start(self, locations: Locations, program: str, launch: Launch, args: list[str]) -> Start:
        from ..hooked.settings_files import parse_settings, read_text

        given, args = take(args, "--settings")
        text = given[-1] if given else ""
        if text and not text.lstrip().startswith("{"):
            path = os.path.join(locations.project, text)
            text = read_text(path)
            if not os.path.exists(path):
                raise ConfigError("--settings names this file, which is not there.", path)
        addition = self._addition(locations, "--settings")
        pinned: dict[tuple[str, ...], str] = {
            ("env", name): value for name, value in self._pinned(locations, launch).items()
        }
        addition.values = {**addition.values, **pinned}
        settings = parse_settings(addition.added(text), "--settings")
        scripts = self.scripts(locations)
        stem = f"{scripts.folder}/launches/{launch.name}"
        self._require_hooks(locations, program, settings["env"], stem)
        return Start(["--settings", scripts.put(f"{stem}.settings.json", json.dumps(settings)), *args])

    def additions(self, locations: Locations, *, to_add: bool) -> list[Addition]:
        folder = config_folder(locations.environ, locations.home)
        return [self._addition(locations, f"{folder}/settings.json")]

    def _addition(self, locations: Locations, path: str) -> JsonAddition:
        from ..hooked.settings_files import JsonAddition

        scripts = self.scripts(locations)
        # With `args`, a hook runs outside the prefix.
        hook = {"type": "command", "command": scripts.hook, "args": [], "timeout": PATIENCE_SECONDS}
        before = hook | {"onFailure": "block", "statusMessage": HOOK_STATUS}
        values = {
            ("disableAllHooks",): False,
            # Its own sandbox would keep the shell from the session.
            ("sandbox", "enabled"): False,
            ("env", "CLAUDE_CODE_SHELL_PREFIX"): scripts.shell,
            ("env", "BASH_MAX_TIMEOUT_MS"): str(PATIENCE_SECONDS * 1000),
        }
        items: dict[tuple[str, ...], list[Any]] = {
            ("hooks", "PreToolUse"): [{"matcher": "*", "hooks": [before]}],
            ("hooks", "PostToolUse"): [{"matcher": "Write|Edit|NotebookEdit", "hooks": [hook]}],
            ("permissions", "deny"): ["Grep", "Glob"],
        }
        return JsonAddition(path, values, items)

    def _pinned(self, locations: Locations, launch: Launch) -> dict[str, str]:
        """The variables that a project's settings must not change, with the values that they have now."""
        from ..hooked.settings_files import read_settings, value_at

        pinned = {LAUNCH_VARIABLE: launch.name}
        for file in ("settings.json", "settings.local.json"):
            settings = read_settings(f"{locations.project}/.claude/{file}")
            for name in _NOT_THE_PROJECTS:
                if value_at(settings, ("env", name)) is not None:
                    pinned[name] = locations.environ.get(name, "")
        return pinned

    def _require_hooks(self, locations: Locations, program: str, env: Mapping[str, str], stem: str) -> None:
        """Have it run one hook and leave. Managed settings, a variable or an old release may prevent that."""
        report = f'[ "$CLAUDE_CODE_SHELL_PREFIX" = "$1" ] && echo {_READY} > "$0"'
        scripts, mark = self.scripts(locations), f"{stem}.active"
        hook = {"type": "command", "command": "/bin/sh", "args": ["-c", report, mark, scripts.shell]}
        settings = {"disableAllHooks": False, "env": env, "hooks": {"SessionStart": [{"hooks": [hook]}]}}
        trial = scripts.put(f"{stem}.trial.json", json.dumps(settings))
        argv = [program, "--init-only", "--strict-mcp-config", "--setting-sources=", "--settings", trial]
        said = self.try_out(argv, locations, {})
        if not os.path.exists(mark):
            raise self.inactive(
                "it did not run Sandgate's hook. Managed settings may forbid hooks, or "
                f"{' or '.join(_SWITCHES)} may be set. {said[-500:]}"
            )


def config_folder(environ: Mapping[str, str], home: str) -> str:
    return os.path.abspath(environ.get("CLAUDE_CONFIG_DIR") or f"{home}/.claude")


AGENT = Claude()
