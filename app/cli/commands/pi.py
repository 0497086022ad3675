"""`sandgate pi`: start pi with the bridge, and in tmux with the panel beside it."""

import os
import shutil
import signal
import subprocess
import sys

from sandbox_core.agents.pi import loader
from sandbox_core.config.flags import FLAGS, parse_flags, split_flags
from sandbox_core.errors import UsageError
from sandbox_core.locations import Locations

from ..output import Output, complain

# pi knows these only as its first argument, and they run no agent.
_PI_SUBCOMMANDS = ("install", "remove", "uninstall", "update", "list", "config", "mcp", "auth")
_HEADLESS_FLAGS = ("-p", "--print", "--mode", "--export", "--list-models", "-v", "--version")
# A new pane gets the tmux server's environment, and these say which session and config the panel opens.
_PANEL_VARIABLES = (
    *("HOME", "PATH", "XDG_RUNTIME_DIR", "XDG_STATE_HOME", "PI_CODING_AGENT_DIR", "SANDGATE_TMPDIR"),
    *("NO_COLOR", "EDITOR", "VISUAL"),
)
_RUN_SANDGATE = "import sys; from sandgate_app.cli.main import main; sys.exit(main())"


def main(args: list[str]) -> int:
    flags, rest = split_flags(args)
    if _has(rest, "-h", "--help"):
        return _print_help()
    parse_flags(flags, os.environ.get("PI_SANDBOX_LEVEL"))
    project = _take(rest, "--project") or "."
    if agent_dir := _take(rest, "--agent-dir"):
        os.environ["PI_CODING_AGENT_DIR"] = os.path.abspath(os.path.expanduser(agent_dir))
    locations = Locations(project)
    locations.require_project()
    program = shutil.which("pi")
    if program is None:
        raise UsageError(
            "pi is not on your PATH. Install it with `npm install -g @earendil-works/pi-coding-agent`."
        )
    if not (rest and rest[0] in _PI_SUBCOMMANDS):
        if os.environ.get("TMUX") and os.isatty(0) and os.isatty(1) and not _has(rest, *_HEADLESS_FLAGS):
            _open_panel(locations)
        # pi gives any flag the word after it, so `-e` stands between ours and a prompt.
        rest = [*flags, "-e", str(loader.for_one_run(locations)), *rest]
    program = os.path.abspath(program)
    os.chdir(locations.project)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    return os.execv(program, ["pi", *rest])


def _options(words: list[str]) -> list[str]:
    return words[: words.index("--")] if "--" in words else words


def _has(words: list[str], *names: str) -> bool:
    return any(word in names for word in _options(words))


def _take(words: list[str], name: str) -> str | None:
    """Remove an option from `words`, and give its value."""
    for index, word in enumerate(_options(words)):
        found, equals, value = word.partition("=")
        if found == name:
            del words[index]
            if not equals and index < len(words):
                value = words.pop(index)
            if not value:
                raise UsageError(f"{name} needs a folder.")
            return value
    return None


def _open_panel(locations: Locations) -> None:
    from sandbox_core.protocol.client import Client

    # Starting the session here gives it this shell's environment, not the tmux server's.
    with Client.connect(locations, "cli") as client:
        if client.call("status")["panels"]:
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
        complain(f"tmux did not open the panel ({str(why).strip()}), so pi will ask you itself.")


def _print_help() -> int:
    output = Output()
    output.line(("usage: ", "bold"), "sandgate pi [--project DIR] [FLAG…] [PI'S ARGUMENT…]")
    output.line()
    output.field("", "Starts pi in the sandbox. In tmux it also opens the panel, unless one is open.")
    output.field("", "All other arguments go to pi: see `pi --help`.")
    output.heading("Flags")
    for flag in FLAGS:
        output.line((f"  {flag.name} {flag.metavar}", "cyan"))
        output.field("      ", flag.help + (f": {', '.join(flag.choices)}" if flag.choices else ""))
    return 0
