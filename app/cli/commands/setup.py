"""`sandgate setup pi`: load the bridge in every pi."""

import shutil

from sandbox_core.agents.pi import loader
from sandbox_core.locations import Locations

from ...text import from_home
from ..arguments import Parser
from ..output import Output


def main(args: list[str]) -> int:
    parser = Parser(
        "setup", epilog="Subagents are separate pi processes, so only this puts them in the sandbox."
    )
    parser.add_argument("agent", choices=["pi"], help="the agent")
    parser.add_argument("--remove", action="store_true", help="take the bridge out again")
    options = parser.parse_args(args)
    locations = Locations(options.project)
    path = from_home(str(loader.installed_path(locations)), locations.home)
    output = Output()
    if not options.remove:
        loader.install(locations)
        output.line(("✓ ", "green"), f"Wrote {path}.")
        output.field(
            "  ", "Every pi now starts in the sandbox, subagents too. In one that is running, type /reload."
        )
        if not shutil.which("pi"):
            output.field("  ", "pi itself is not on your PATH yet.", "yellow")
    elif loader.uninstall(locations):
        output.line(("✓ ", "green"), f"Removed {path}.")
        output.field("  ", "Plain `pi` now runs without a sandbox. `sandgate pi` still has one.")
    else:
        output.line(f"Nothing to remove: there is no {path}.")
    return 0
