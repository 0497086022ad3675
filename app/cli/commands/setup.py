"""`sandgate setup AGENT`: put every run of an agent in the sandbox."""

import shutil
import sys

from sandbox_core.agents import NAMES
from sandbox_core.agents.base import FileChange
from sandbox_core.agents.registry import agent_named, all_agents
from sandbox_core.files.diffs import describe_write
from sandbox_core.locations import Locations

from ...text import from_home
from ..arguments import Parser
from ..confirmation import confirmed
from ..output import Output


def main(args: list[str]) -> int:
    parser = Parser("setup", epilog="\n".join(filter(None, (agent.setup_reason for agent in all_agents()))))
    parser.add_argument("agent", choices=NAMES, help="the agent")
    parser.add_argument("--remove", action="store_true", help="put the agent's files back as they were")
    parser.add_argument(
        "-y", "--yes", action="store_true", help="on a terminal, do not ask before the change"
    )
    options = parser.parse_args(args)
    agent, locations = agent_named(options.agent), Locations(options.project)
    output = Output()
    plan = agent.plan_setup(locations, options.remove)
    for change in plan:
        _show(output, change)
    if plan and sys.stdin.isatty() and not options.yes and not confirmed(output, "Make this change?"):
        output.line("Nothing was changed.")
        return 1
    result = agent.remove_setup(locations, plan) if options.remove else agent.set_up(locations, plan)
    path = from_home(result.path, locations.home)
    if not result.changed:
        output.line(f"Nothing to remove: Sandgate is not in {path}.")
        return 0
    done = [("Removed" if it.after is None else "Wrote", from_home(it.path, locations.home)) for it in plan]
    for verb, name in done or [("Removed" if options.remove else "Wrote", path)]:
        output.line(("✓ ", "green"), f"{verb} {name}.")
    output.field("  ", result.effect)
    if not options.remove and not shutil.which(agent.name):
        output.field("  ", f"{agent.name} itself is not on your PATH yet.", "yellow")
    return 0


def _show(output: Output, change: FileChange) -> None:
    diff = describe_write(change.path, change.before, change.after or b"", exists=change.before is not None)
    output.diff(diff.split("\n"))
