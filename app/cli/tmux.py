"""Opening the panel in a tmux pane beside an agent."""

import os
import shutil
import subprocess

from sandbox_core.locations import CONFIG_FOLDER_VARIABLE, Locations
from sandbox_core.protocol.client import Client

from ..notification import SWITCH_VARIABLE
from ..own_command import SANDGATE
from .output import complain

# A new pane gets the tmux server's environment, and these say which session and config the panel opens.
_PANEL_VARIABLES = (
    *("HOME", "PATH", "XDG_RUNTIME_DIR", "XDG_STATE_HOME", CONFIG_FOLDER_VARIABLE, "SANDGATE_TMPDIR"),
    *("NO_COLOR", "EDITOR", "VISUAL", SWITCH_VARIABLE),
)
LEAST_AGENT_WIDTH = 70


def placement(columns: int, lines: int) -> list[str]:
    """Beside the agent or, if that would leave it too narrow, below it."""
    width = min(max(columns // 3, 44), 60)
    if columns - width - 1 >= LEAST_AGENT_WIDTH:
        return ["-h", "-l", str(width)]
    return ["-v", "-l", str(min(max(lines * 2 // 5, 10), 20, lines // 2))]


def has_panel(locations: Locations) -> bool:
    from sandbox_core.protocol.requests import GetStatus

    # Starting the session here gives it this shell's environment, not the tmux server's.
    with Client.connect(locations, "cli") as client:
        return client.ask(GetStatus()).panels > 0


def open_panel(locations: Locations, otherwise: str) -> None:
    """`otherwise` says what happens to prompts if it does not open."""
    if has_panel(locations):
        return
    unset = [word for name in _PANEL_VARIABLES if name not in os.environ for word in ("-u", name)]
    values = [f"{name}={os.environ[name]}" for name in _PANEL_VARIABLES if name in os.environ]
    panel = [*SANDGATE, "panel", "--project", locations.project]
    # tmux reads a semicolon at the end of any word as the end of its command.
    words = [word[:-1] + "\\;" if word.endswith(";") else word for word in ("env", *unset, *values, *panel)]
    target = ["-t", pane] if (pane := os.environ.get("TMUX_PANE")) else []
    try:
        subprocess.run(
            ["tmux", "split-window", "-d", *placement(*shutil.get_terminal_size()), *target, "--", *words],
            capture_output=True,
            text=True,
            timeout=10,
            check=True,
        )
    except (OSError, subprocess.SubprocessError) as error:
        why = getattr(error, "stderr", None) or error
        complain(f"tmux did not open the panel ({str(why).strip()}), so {otherwise}.")
