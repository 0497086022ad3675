"""pi, as the launcher, `sandgate setup`, the doctor and the session know it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...checks import Check
from ...locations import Locations
from ..arguments import options_of
from ..base import Agent, FileChange, SetupResult, Start
from . import loader

if TYPE_CHECKING:
    from ...session.server.call import Operations

# pi knows these only as its first argument, and they run no agent.
_SUBCOMMANDS = ("install", "remove", "uninstall", "update", "list", "config", "mcp", "auth")
_HEADLESS_FLAGS = {"-p", "--print", "--mode", "--export", "--list-models", "-v", "--version"}


class Pi(Agent):
    name = "pi"
    package = "@earendil-works/pi-coding-agent"
    tested_version = "1.10.0"
    can_prompt = True
    setup_reason = "Subagents are separate pi processes, so only this puts them in the sandbox."

    def operations(self) -> Operations:
        from .operations import OPERATIONS

        return OPERATIONS

    def is_interactive(self, args: Sequence[str]) -> bool:
        return _runs_an_agent(args) and _HEADLESS_FLAGS.isdisjoint(options_of(args))

    def confine(self, locations: Locations, program: str, flags: Sequence[str], args: Sequence[str]) -> Start:
        if not _runs_an_agent(args):
            return Start(list(args))
        # pi gives any flag the word after it, so `-e` stands between ours and a prompt.
        return Start([*flags, "-e", str(loader.for_one_run(locations)), *args])

    def set_up(self, locations: Locations, plan: Sequence[FileChange]) -> SetupResult:
        effect = "Every pi now starts in the sandbox, subagents too. In one that is running, type /reload."
        return SetupResult(str(loader.install(locations)), True, effect)

    def remove_setup(self, locations: Locations, plan: Sequence[FileChange]) -> SetupResult:
        effect = "Plain `pi` now runs without a sandbox. `sandgate pi` still has one."
        return SetupResult(str(loader.installed_path(locations)), loader.uninstall(locations), effect)

    def checks(self, locations: Locations) -> list[Check]:
        if loader.is_installed(locations):
            return [Check("Bridge", True, "Every pi loads it, subagents too.", required=False)]
        detail = "Only `sandgate pi` loads it, so plain `pi` and subagents have no sandbox."
        return [Check("Bridge", False, detail, "sandgate setup pi", required=False)]


def _runs_an_agent(args: Sequence[str]) -> bool:
    return not (args and args[0] in _SUBCOMMANDS)


AGENT = Pi()
