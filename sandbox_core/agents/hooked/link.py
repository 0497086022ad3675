"""How a hook or a shell reaches its session. Every hook imports this, so it loads nothing slow."""

from __future__ import annotations

import os
import sys

from ...errors import SessionError
from ...locations import Locations
from ...protocol.client import Client
from .launches import INSTALLED, Launch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...protocol.wire import Message

# The agents' names for the event that follows a tool call.
AFTER_A_CALL = ("PostToolUse", "AfterTool")


def connect(locations: Locations, launch: Launch, agent: str) -> Client:
    """It never prompts: any terminal that it has is the model's."""
    if client := Client.attach(locations, "run", name=agent, flags=launch.flags):
        return client
    import subprocess

    # In a process of its own, since a hook runs without site-packages.
    start = [sys.executable, "-I", "-m", "sandbox_core.session.launch", locations.project]
    started = subprocess.run(start, env=locations.environ, stdin=subprocess.DEVNULL, capture_output=True)
    if started.returncode:
        raise SessionError(os.fsdecode(started.stderr).strip() or "Sandgate's session did not start.")
    return Client.connect(locations, "run", name=agent, flags=launch.flags)


def caller(launch: Launch, agent: str) -> Message:
    """The fields of `messages.AgentCall`."""
    known = launch.name != INSTALLED
    return {"agent": agent, "launch": launch.name if known else None, "pid": launch.pid if known else None}
