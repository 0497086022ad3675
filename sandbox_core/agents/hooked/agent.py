"""An agent that has a hook and a shell, as the launcher, `setup` and the doctor know it."""

from __future__ import annotations

import json
import os
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from ...checks import Check
from ...config.flag_table import split_flags
from ...errors import SandgateError, SessionError
from ...locations import Locations
from ..arguments import first_of, options_of
from ..base import Agent, FileChange, SetupResult, Start
from .launches import LAUNCH_VARIABLE, Launch
from .scripts import Scripts

if TYPE_CHECKING:
    from ...session.server.call import Operations
    from .settings_files import Addition

# The event with which a launcher tries the hook.
PROBE = "SandgateProbe"
# The longest that an agent is told to wait. Its timers overflow above 24 days.
PATIENCE_SECONDS = 7 * 24 * 3600
# An agent shows this for as long as the hook runs. It cannot be changed meanwhile.
HOOK_STATUS = "Waiting for Sandgate (see its panel)"
_CHECK_SECONDS = 90
# With these, a shell outside the sandbox would run a project's code before it ran ours.
CODE_VARIABLES = ("BASH_ENV", "ENV", "ZDOTDIR", "LD_PRELOAD", "LD_AUDIT", "LD_LIBRARY_PATH")


class HookedAgent(Agent):
    """Its package also has a `translator` module with a `TRANSLATOR`, which only the session loads."""

    title: str
    # What it can do that Sandgate does not see. docs/agents.md has the same in one table.
    gaps: tuple[str, ...]
    # First arguments that start no model, so that they run as they are.
    plain_subcommands: tuple[str, ...]
    # Arguments with which there is no conversation on the terminal.
    headless_arguments: tuple[str, ...]
    # Its options that have the name of one of Sandgate's.
    own_options: tuple[str, ...] = ()
    # Its options that would leave the hook out, or run the tools elsewhere.
    refused_options: tuple[str, ...] = ()
    refused_subcommands: tuple[str, ...] = ()
    # Variables that may hold its key, although their names do not say so.
    private_variables: tuple[str, ...] = ()
    shell_variables: tuple[str, ...] = ("SHELL",)
    # Where its hook finds the project, if it runs in the folder of the last `cd`.
    project_variable: str | None = None

    @abstractmethod
    def start(self, locations: Locations, program: str, launch: Launch, args: list[str]) -> Start:
        """Raises unless the agent, so started, will call the hook and the shell."""

    @abstractmethod
    def additions(self, locations: Locations, *, to_add: bool) -> list[Addition]:
        """What `setup` adds to the user's files. Unless `to_add`, the agent may be gone."""

    def operations(self) -> Operations:
        # By name, since its handlers look agents up in turn.
        operations: Operations = import_module(".operations", __package__).OPERATIONS
        return operations

    def scripts(self, locations: Locations) -> Scripts:
        return Scripts(locations, self.name)

    def write_files(self, locations: Locations) -> None:
        self.scripts(locations).write(self.project_variable)

    def split_arguments(self, args: Sequence[str]) -> tuple[list[str], list[str]]:
        """An option that switches the agent's own guards off must not switch Sandgate off too."""
        count = len(options_of(args))
        masked = [
            f"\0{word}" if index < count and self.owns(args, index) else word
            for index, word in enumerate(args)
        ]
        flags, rest = split_flags(masked)
        return flags, [word.removeprefix("\0") for word in rest]

    def owns(self, args: Sequence[str], index: int) -> bool:
        return args[index].partition("=")[0] in self.own_options

    def is_interactive(self, args: Sequence[str]) -> bool:
        return self._runs_a_model(args) and not first_of(args, self.headless_arguments)

    def confine(self, locations: Locations, program: str, flags: Sequence[str], args: Sequence[str]) -> Start:
        if not self._runs_a_model(args):
            return Start(list(args))
        if option := first_of(args, self.refused_options) or first_of(args[:1], self.refused_subcommands):
            raise self.inactive(f"with {option} its tools would not reach Sandgate. Leave that out.")
        self.write_files(locations)
        launch = Launch.begin(locations, self.name, os.getpid(), list(flags))
        named = {LAUNCH_VARIABLE: launch.name}
        probe = json.dumps({"hook_event_name": PROBE, "cwd": locations.project})
        answer = self.try_out([self.scripts(locations).hook], locations, named, probe)
        if launch.name not in answer:
            raise self.inactive(f"its hook does not work. {answer}")
        start = self.start(locations, program, launch, list(args))
        return Start(start.arguments, {**start.variables, **named})

    def inactive(self, why: str) -> SandgateError:
        return SessionError(f"{self.title} was not started: {why.strip()}")

    def try_out(
        self, argv: Sequence[str], locations: Locations, more: Mapping[str, str], given: str = ""
    ) -> str:
        """All that a program prints."""
        import subprocess
        import tempfile

        # Into a file: some agents lose the end of what they print to a pipe.
        with tempfile.TemporaryFile() as output:
            try:
                subprocess.run(
                    argv,
                    input=given.encode(),
                    stdout=output,
                    stderr=output,
                    cwd=locations.project,
                    env={**locations.environ, **more},
                    timeout=_CHECK_SECONDS,
                )
            except subprocess.TimeoutExpired:
                raise self.inactive(
                    f"{argv[0]} did not answer in {_CHECK_SECONDS} seconds. Try again."
                ) from None
            output.seek(0)
            return output.read().decode(errors="replace")

    def plan_setup(self, locations: Locations, remove: bool) -> list[FileChange]:
        from .settings_files import Installer

        return Installer(locations, self.name).plan(self.additions(locations, to_add=not remove), remove)

    def set_up(self, locations: Locations, plan: Sequence[FileChange]) -> SetupResult:
        self.write_files(locations)
        Launch.install(locations, self.name)
        effect = (
            f"Every new {self.title} now uses the sandbox, and asks in the panel. "
            f"Only `sandgate {self.name}` checks first that a project's settings have not switched that off."
        )
        return self._apply(locations, plan, False, effect)

    def remove_setup(self, locations: Locations, plan: Sequence[FileChange]) -> SetupResult:
        effect = f"Plain `{self.name}` now runs without Sandgate. `sandgate {self.name}` still has it."
        return self._apply(locations, plan, True, effect)

    def checks(self, locations: Locations) -> list[Check]:
        name, fix = f"{self.name} setup", f"sandgate setup {self.name}"
        try:
            installed = bool(self.plan_setup(locations, remove=True))
        except SandgateError as error:
            return [Check(name, False, error.message, required=False)]
        if not installed:
            return [Check(name, False, f"Only `sandgate {self.name}` is confined.", fix, required=False)]
        if not self.scripts(locations).are_current(self.project_variable):
            return [
                Check(name, False, "Its hook is missing, or names another Sandgate.", fix, required=False)
            ]
        return [Check(name, True, f"Plain `{self.name}` is confined too.", required=False)]

    def _apply(
        self, locations: Locations, plan: Sequence[FileChange], remove: bool, effect: str
    ) -> SetupResult:
        from .settings_files import Installer

        additions = self.additions(locations, to_add=False)
        Installer(locations, self.name).apply(plan, additions, remove)
        path = additions[0].path if plan or remove else self.scripts(locations).hook
        return SetupResult(path, bool(plan) or not remove, effect)

    def _runs_a_model(self, args: Sequence[str]) -> bool:
        return not (args and args[0] in (*self.plain_subcommands, "--version", "-v", "-V"))
