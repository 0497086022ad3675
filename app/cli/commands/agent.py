"""`sandgate AGENT`: start an agent in the sandbox, and in tmux with the panel beside it."""

import os
import shutil
import signal

from sandbox_core.agents.arguments import options_of
from sandbox_core.agents.registry import agent_named
from sandbox_core.config.flag_table import FLAGS
from sandbox_core.config.flags import parse_flags
from sandbox_core.errors import UsageError
from sandbox_core.locations import CEILING_VARIABLE, CONFIG_FOLDER_VARIABLE, Locations

from ..output import Output, complain
from ..tmux import has_panel, open_panel

_NO_PANEL = "what would ask is refused until you run `sandgate` in another terminal"


def main(name: str, args: list[str]) -> int:
    agent = agent_named(name)
    flags, rest = agent.split_arguments(args)
    if not {"-h", "--help"}.isdisjoint(options_of(rest)):
        return _print_help(name)
    parse_flags(flags, os.environ.get(CEILING_VARIABLE))
    named = _take(rest, "--project")
    folder, rest = agent.take_project(rest)
    if named and folder:
        raise UsageError(f"Both --project and {name}'s own arguments name a folder. Give only one.")
    project = named or folder or "."
    if agent_dir := _take(rest, "--agent-dir"):
        os.environ[CONFIG_FOLDER_VARIABLE] = os.path.abspath(os.path.expanduser(agent_dir))
    locations = Locations(project)
    locations.require_project()
    program = shutil.which(name)
    if program is None:
        raise UsageError(f"{name} is not on your PATH. Install it with `{agent.install_command}`.")
    program = os.path.abspath(program)
    start = agent.confine(locations, program, flags, rest)
    if os.isatty(0) and os.isatty(1) and agent.is_interactive(rest):
        if os.environ.get("TMUX"):
            open_panel(locations, f"{name} will ask you itself" if agent.can_prompt else _NO_PANEL)
        elif not agent.can_prompt and not has_panel(locations):
            complain(f"No panel is open, so {_NO_PANEL}.")
    os.environ.update(start.variables, PWD=locations.project)
    os.chdir(locations.project)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    return os.execv(program, [name, *start.arguments])


def _take(words: list[str], name: str) -> str | None:
    """Remove an option from `words`, and give its value."""
    for index, word in enumerate(options_of(words)):
        found, equals, value = word.partition("=")
        if found == name:
            del words[index]
            if not equals and index < len(words):
                value = words.pop(index)
            if not value:
                raise UsageError(f"{name} needs a folder.")
            return value
    return None


def _print_help(name: str) -> int:
    output = Output()
    output.line(("usage: ", "bold"), f"sandgate {name} [--project DIR] [FLAG…] [{name.upper()}'S ARGUMENT…]")
    output.line()
    output.field("", f"Starts {name} in the sandbox. In tmux it also opens the panel, unless one is open.")
    output.field("", f"All other arguments go to {name}: see `{name} --help`.")
    output.heading("Flags")
    for flag in FLAGS:
        output.line((f"  {flag.name} {flag.metavar}", "cyan"))
        output.field("      ", flag.help + (f": {', '.join(flag.choices)}" if flag.choices else ""))
    return 0
