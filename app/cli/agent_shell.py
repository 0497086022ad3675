"""The shell that an agent is given in place of its own: `shell [-c | LAUNCH] SCRIPT`.

The script that calls this puts the agent's folder first, and then how to find the project when no
launch is named: `parent` for the folder of the agent's own process, or `launch` to refuse.
"""

import os

from sandbox_core.agents.hooked import link
from sandbox_core.agents.hooked.launches import INSTALLED, LAUNCH_VARIABLE, Launch
from sandbox_core.errors import SandgateError, UsageError

from .commands import run
from .exit_status import FAILED


def main(args: list[str]) -> int:
    try:
        return _run(*args)
    except SandgateError as error:
        os.write(2, f"[sandgate] {error.message}\n".encode(errors="backslashreplace"))
        return FAILED


def _run(folder: str, fallback: str, *words: str) -> int:
    agent, name = os.path.basename(folder), os.environ.get(LAUNCH_VARIABLE)
    if len(words) == 2 and not words[0].startswith("-"):
        name, words = words[0], words[1:]
    if not words or words[:-1] not in ((), ("-c",)) or words[-1] in ("-l", "-i"):
        raise UsageError("This shell runs one script, as with -c. It cannot be used as a terminal.")
    launch, project = Launch.find(folder, name or INSTALLED), ""
    if not launch.project:
        if fallback != "parent":
            raise UsageError(f"This command did not come through Sandgate's hook. Use `sandgate {agent}`.")
        from sandbox_core.agents.hooked.processes import agent_above

        project = agent_above(os.getpid()).cwd
    locations = launch.locations(project)
    fields = {"script": words[-1], "cwd": os.getcwd(), "env": dict(os.environ), **link.caller(launch, agent)}
    with link.connect(locations, launch, agent) as client:
        result = run.carry_out(client, locations, "agent.shell", fields, None, for_agent=True)
    if result.get("instead") is not None:
        return run.main(result["instead"])
    return run.finish(result, locations, None)
