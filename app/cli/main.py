"""The entry point. `sandgate run` passes through here, so every import waits until it is needed."""

import os
import sys

from sandbox_core.errors import SandgateError, UsageError

from .exit_status import BAD_USAGE, FAILED, INTERRUPTED, PIPE_CLOSED

_WINDOWS = (
    "sandgate: Windows has no sandbox that Sandgate can use, so nothing was run.\n"
    "Install Sandgate and your agent inside WSL2 (`wsl --install`), and run them there.\n"
)


def main(argv: list[str] | None = None) -> int:
    if os.name != "posix" or sys.platform in ("win32", "cygwin", "msys"):
        sys.stderr.write(_WINDOWS)
        return FAILED
    _repair_streams()
    name = ""
    try:
        try:
            name, args = _subcommand(sys.argv[1:] if argv is None else argv)
            status = _dispatch(name, args)
        finally:
            sys.stdout.flush()
        if name == "run" and argv is None:
            os._exit(status)  # tidying the interpreter away takes longer than running `true`
        return status
    except SandgateError as error:
        from .output import complain

        complain(error.message)
        # For `run`, every lower status belongs to the command.
        return BAD_USAGE if isinstance(error, UsageError) and name != "run" else FAILED
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return PIPE_CLOSED
    except OSError as error:
        from .output import complain

        complain(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}.")
        _discard_output()
        return FAILED


def _subcommand(argv: list[str]) -> tuple[str, list[str]]:
    """The subcommand and its arguments. A `--project` before it counts as one of them."""
    if argv[:1] == ["run"]:
        return "run", argv[1:]
    from .catalog import SUMMARIES

    start = 0
    while start < len(argv) and argv[start].partition("=")[0] == "--project":
        start += 1 if "=" in argv[start] else 2
    if start >= len(argv):
        return "panel", argv
    name, rest = argv[start], argv[start + 1 :]
    if name == "help" and rest:
        return _subcommand([*rest, "--help"])
    if name in SUMMARIES or name in ("help", "-h", "--help", "-V", "--version"):
        return name, argv[:start] + rest
    if name == "--all":
        return "panel", argv
    if name.startswith("-"):
        raise UsageError(
            f"Options follow the subcommand, as in `sandgate run {name} …`. See `sandgate --help`."
        )
    import difflib

    near = difflib.get_close_matches(name, SUMMARIES, n=1)
    hint = f"Did you mean `sandgate {near[0]}`?" if near else "See `sandgate --help`."
    raise UsageError(f"There is no subcommand called {name!r}. {hint}")


def _dispatch(name: str, args: list[str]) -> int:
    if name == "run":
        from .commands import run

        return run.main(args)
    from sandbox_core.agents import NAMES as AGENTS

    from .catalog import SUMMARIES

    if name in AGENTS:
        from .commands import agent

        return agent.main(name, args)
    if name in SUMMARIES:
        status: int = __import__(f"{__package__}.commands.{name}", fromlist=["main"]).main(args)
        return status
    if name in ("-V", "--version"):
        from sandbox_core.version import RELEASE

        print(f"sandgate {RELEASE}")
    else:
        _print_help()
    return 0


def _print_help() -> None:
    from .catalog import GROUPS
    from .output import Output

    output = Output()
    output.line(("usage: ", "bold"), "sandgate [SUBCOMMAND] [--project DIR] [OPTION…]")
    output.line()
    output.field("", "Runs a coding agent's commands in a sandbox, holds them at its edge, and asks you.")
    for title, group in GROUPS.items():
        output.heading(title)
        for name, summary in group.items():
            output.field(f"  {name:<12}", summary, label_style="cyan")
    output.heading("Options")
    output.field("  --project DIR  ", "The project (default: the current folder)", label_style="cyan")
    output.field("  --version      ", "Print the version", label_style="cyan")
    output.line()
    output.field("", "New here? Try `sandgate demo`. Each subcommand has a --help of its own.")


def _repair_streams() -> None:
    """Fill closed standard descriptors, lest a socket take their number, and never fail on an encoding."""
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, open(os.devnull, "w" if descriptor else "r"))  # noqa: SIM115
        elif descriptor and hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")


def _discard_output() -> None:
    """Python flushes again as it exits, and would report the same failure with a traceback."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
