"""Opening the panel in a tmux pane beside an agent."""

import os
import shutil
import subprocess
import sys

from sandbox_core.locations import CONFIG_FOLDER_VARIABLE, Locations
from sandbox_core.protocol.client import Client

from .output import complain

# A new pane gets the tmux server's environment, and these say which session and config the panel opens.
_PANEL_VARIABLES = (
    *("HOME", "PATH", "XDG_RUNTIME_DIR", "XDG_STATE_HOME", CONFIG_FOLDER_VARIABLE, "SANDGATE_TMPDIR"),
    *("NO_COLOR", "EDITOR", "VISUAL"),
)
_RUN_SANDGATE = "import sys; from sandgate_app.cli.main import main; sys.exit(main())"


def has_panel(locations: Locations) -> bool:
    from sandbox_core.protocol.requests import GetStatus

    # Starting the session here gives it this shell's environment, not the tmux server's.
    with Client.connect(locations, "cli") as client:
        return client.ask(GetStatus()).panels > 0


def open_panel(locations: Locations, otherwise: str) -> None:
    """`otherwise` says what happens to prompts if it does not open."""
    if has_panel(locations):
        return
    width = min(max(shutil.get_terminal_size().columns // 3, 44), 60)
    unset = [word for name in _PANEL_VARIABLES if name not in os.environ for word in ("-u", name)]
    values = [f"{name}={os.environ[name]}" for name in _PANEL_VARIABLES if name in os.environ]
    panel = [sys.executable, "-I", "-c", _RUN_SANDGATE, "panel", "--project", locations.project]
    # tmux reads a semicolon at the end of any word as the end of its command.
    words = [word[:-1] + "\\;" if word.endswith(";") else word for word in ("env", *unset, *values, *panel)]
    target = ["-t", pane] if (pane := os.environ.get("TMUX_PANE")) else []
    try:
        subprocess.run(
            ["tmux", "split-window", "-h", "-d", "-l", str(width), *target, "--", *words],
            capture_output=True,
            text=True,
            timeout=10,
            check=True,
        )
    except (OSError, subprocess.SubprocessError) as error:
        why = getattr(error, "stderr", None) or error
        complain(f"tmux did not open the panel ({str(why).strip()}), so {otherwise}.")
