"""`sandgate setup AGENT`: put every run of an agent in the sandbox."""

import shutil

from sandbox_core.agents import NAMES
from sandbox_core.agents.registry import agent_named, all_agents
from sandbox_core.locations import Locations

from ...text import from_home
from ..arguments import Parser
from ..output import Output


def main(args: list[str]) -> int:
    parser = Parser("setup", epilog="\n".join(agent.setup_reason for agent in all_agents()))
    parser.add_argument("agent", choices=NAMES, help="the agent")
    parser.add_argument("--remove", action="store_true", help="take the bridge out again")
    options = parser.parse_args(args)
    agent, locations = agent_named(options.agent), Locations(options.project)
    result = agent.remove_setup(locations) if options.remove else agent.set_up(locations)
    path = from_home(result.path, locations.home)
    output = Output()
    if not result.changed:
        output.line(f"Nothing to remove: there is no {path}.")
        return 0
    output.line(("✓ ", "green"), f"{'Removed' if options.remove else 'Wrote'} {path}.")
    output.field("  ", result.effect)
    if not options.remove and not shutil.which(agent.name):
        output.field("  ", f"{agent.name} itself is not on your PATH yet.", "yellow")
    return 0
