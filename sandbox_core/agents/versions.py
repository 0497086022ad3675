"""Whether an installed agent is the release that Sandgate is tested with."""

import re
import subprocess

from ..checks import Check
from .base import Agent

_SECONDS = 20
_VERSION = re.compile(r"\b\d{1,4}\.\d{1,4}\.\d{1,6}[\w.-]{0,40}")


def version_check(agent: Agent, program: str) -> Check:
    try:
        # Away from the project, whose settings some agents load even for this.
        said = subprocess.run(
            [program, "--version"], stdin=subprocess.DEVNULL, capture_output=True, cwd="/", timeout=_SECONDS
        )
        found = _VERSION.search((said.stdout + said.stderr).decode(errors="replace"))
    except (OSError, subprocess.TimeoutExpired):
        found = None
    if found and found[0] == agent.tested_version:
        return Check(agent.name, True, f"{found[0]}, at {program}", required=False)
    what = f"is {found[0]}, which has not been tested" if found else "did not say its version"
    detail = f"{program} {what}. Sandgate is tested with {agent.tested_version}."
    return Check(agent.name, False, detail, f"{agent.install_command}@{agent.tested_version}", required=False)
