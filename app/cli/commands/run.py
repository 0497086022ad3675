"""`sandgate run`: the session starts the command on this process's own descriptors.

Every command pays for these imports, so with a live session they stay clear of pydantic, asyncio,
argparse, typing, re and enum. The terminal code loads only if there is a terminal, and what is needed
only for waiting loads while the session starts the command.
"""

from __future__ import annotations

import os
import stat
import sys

from sandbox_core.errors import SessionError, UsageError
from sandbox_core.locations import Locations
from sandbox_core.protocol import wire
from sandbox_core.protocol.client import Client

from ..exit_status import TIMED_OUT
from ..folders import working_folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal

    from sandbox_core.protocol.wire import Message

    from ..terminal.multiplexer import TerminalMultiplexer
    from ..watchdog import Watchdog
else:
    import _signal as signal  # the same calls and numbers, without the enums

_LONGEST_TIMEOUT = 365 * 24 * 3600

_ENDING = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
_FORWARDED = (*_ENDING, signal.SIGUSR1, signal.SIGUSR2)
_FOR_TERMINALS = (signal.SIGWINCH, signal.SIGTSTP, signal.SIGCONT)


class Invocation:
    def __init__(self, args: list[str]) -> None:
        """Options end at `--`, or at the first word that is not one."""
        self.project = "."
        self.timeout: float | None = None
        self.wants_help = False
        self.flags: list[str] = []
        self.argv = list(args)
        while self.argv and self.argv[0].startswith("-"):
            word = self.argv.pop(0)
            if word == "--":
                break
            self._take(word)
        if not (self.argv or self.wants_help):
            raise UsageError("Name a command to run, as in `sandgate run -- make test`.")

    def _take(self, word: str) -> None:
        from sandbox_core.config.flag_table import find_flag

        name = word.partition("=")[0]
        if word in ("-h", "--help"):
            self.wants_help = True
        elif name == "--project":
            self.project = self._value(word)
        elif name == "--timeout":
            self.timeout = _seconds(self._value(word))
        elif flag := find_flag(word):
            self.flags += [name, self._value(word)] if flag.takes_value else [word]
        else:
            raise UsageError(f"`sandgate run` has no option {name}. See `sandgate run --help`.")

    def _value(self, word: str) -> str:
        name, equals, value = word.partition("=")
        if not equals and (not self.argv or self.argv[0].startswith("--")):
            raise UsageError(f"{name} needs a value. See `sandgate run --help`.")
        return value if equals else self.argv.pop(0)


def main(args: list[str]) -> int:
    invocation = Invocation(args)
    if invocation.wants_help:
        from ..syntax import parser_for

        parser_for("run").print_help()
        return 0
    locations = Locations(invocation.project)
    locations.require_project()
    on_terminal = any(map(os.isatty, (0, 1, 2)))
    patience = None
    if invocation.timeout:
        from ..watchdog import PATIENCE_SECONDS

        patience = invocation.timeout + PATIENCE_SECONDS
    with Client.connect(
        locations, "run", patience, name="sandgate run", flags=invocation.flags, can_prompt=on_terminal
    ) as client:
        _warn_of_open_home(client, locations)
        fields: Message = {
            "argv": invocation.argv,
            "cwd": working_folder(locations),
            "env": locations.environ,
            "timeout": invocation.timeout,
        }
        # A server on a pipe runs for hours, and its client would never see a footer.
        if not on_terminal and stat.S_IFMT(os.fstat(0).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK):
            fields["report_refusals"] = True
        result = carry_out(client, locations, "run", fields, invocation.timeout)
    return finish(result, locations, invocation.timeout)


def carry_out(
    client: Client,
    locations: Locations,
    op: str,
    fields: Message,
    timeout: float | None,
    for_agent: bool = False,
) -> Message:
    """Send a request that runs a command on this process's descriptors, and wait for its end."""
    if not any(map(os.isatty, (0, 1, 2))):
        signals = _catch(_FORWARDED)
        # An agent shows a command's output as it comes. A script's stderr is left alone.
        events = ("progress", "waiting") if for_agent else ("progress",)
        request = client.send(op, descriptors=(0, 1, 2), **fields)
        return _wait(client, request, signals, timeout, None, events)
    from ..terminal.multiplexer import TerminalMultiplexer

    with TerminalMultiplexer(client, locations.home, for_agent) as multiplexer:
        signals = _catch(_FORWARDED + _FOR_TERMINALS)
        result = _wait(client, multiplexer.start(op, fields), signals, timeout, multiplexer)
    # A pager may take its time over the rest of the output, and signals must work meanwhile.
    for number in filter(lambda number: callable(signal.getsignal(number)), _FORWARDED):
        signal.signal(number, signal.SIG_DFL)
    multiplexer.finish_pipes()
    return result


def _abandon(locations: Locations, silent: bool) -> None:
    if not silent:
        _say("sandgate: The session is stuck, so the command was dropped. Run `sandgate stop`.")
        return
    from sandbox_core.protocol.startup import stop_session

    # It has the command and this process's pipes, and lets go of neither.
    stop_session(locations, heed_seconds=0.5)
    _say("sandgate: The session did not answer, so it was ended with its commands and session grants.")


def _warn_of_open_home(client: Client, locations: Locations) -> None:
    """Before the command, which may run for long. Only a start at or above home pays for the question."""
    holds_home = f"{locations.home}/".startswith(locations.project.rstrip("/") + "/")
    if holds_home and (warning := client.call("status").get("open_home")):
        line = f"sandgate: WARNING: {warning}"
        _say(f"\x1b[1;31m{line}\x1b[0m" if os.isatty(2) and not locations.environ.get("NO_COLOR") else line)


def _say(*lines: str) -> None:
    try:  # noqa: SIM105
        print(*lines, sep="\n", file=sys.stderr, flush=True)
    except OSError:
        pass  # a closed stderr must not change the command's status


def _seconds(text: str) -> float | None:
    try:
        seconds = float(text)
    except ValueError:
        seconds = -1
    if not 0 <= seconds <= _LONGEST_TIMEOUT:
        raise UsageError(f"--timeout takes seconds, such as 30 or 0.5, up to a year. {text!r} is not that.")
    return seconds or None


def _catch(numbers: tuple[int, ...]) -> int:
    """A pipe that gets each signal's number as a byte. One that was ignored, as under nohup, stays so."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in numbers:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    signal.signal(signal.SIGALRM, lambda *_: None)
    return reader


def _wait(
    client: Client,
    request: int,
    signals: int,
    timeout: float | None,
    multiplexer: TerminalMultiplexer | None,
    printed: tuple[str, ...] = (),
) -> Message:
    """`printed` names the events whose text goes to stderr."""
    from ..watchdog import StuckError, Watchdog

    watchdog = Watchdog(client, timeout)
    if multiplexer:
        multiplexer.on_interrupt = watchdog.alert
    caught: list[int] = []
    try:
        result = _follow(client, request, signals, multiplexer, watchdog, caught, printed)
    except StuckError as stuck:
        timed_out = bool(timeout) and not caught
        return {"stuck": stuck, "timed_out": timed_out, "status": -(caught or [signal.SIGINT])[-1]}
    finally:
        watchdog.close()
    # A signal that comes before the command has started aborts the request.
    return {**result, "status": -(caught or [signal.SIGKILL])[-1]} if result.get("aborted") else result


def _follow(
    client: Client,
    request: int,
    signals: int,
    multiplexer: TerminalMultiplexer | None,
    watchdog: Watchdog,
    caught: list[int],
    printed: tuple[str, ...],
) -> Message:
    import select

    watched = [client.fileno(), signals]
    while True:
        if client.pending():
            ready = [client.fileno()]
        else:
            ready = multiplexer.attend(watched) if multiplexer else select.select(watched, [], [])[0]
        for number in os.read(signals, 64) if signals in ready else b"":
            if number == signal.SIGALRM:
                watchdog.tick()
                continue
            if number in _FORWARDED:
                caught.append(number)
            if number in _ENDING:
                watchdog.alert()
            if multiplexer:
                multiplexer.on_signal(number)
            else:
                client.send("signal", request=request, number=number)
        if client.fileno() in ready:
            try:
                message = client.receive()
            except SessionError:
                raise SessionError(
                    "The session ended, and took the command with it. Check what it did before you repeat it."
                ) from None
            watchdog.heard(message)
            if "event" in message:
                if multiplexer:
                    multiplexer.on_event(message)
                elif message["event"] in printed:
                    _say(message["text"].rstrip("\n"))
            elif message.get("id") in (request, None):
                return wire.result_of(message)


def finish(result: Message, locations: Locations, timeout: float | None) -> int:
    """Say what there is to say, and give the exit status."""
    if "stuck" in result:
        _abandon(locations, silent=result["stuck"].silent)
    notes = [result["footer"].rstrip("\n")] if result.get("footer") else []
    if result.get("timed_out") and timeout and sys.stderr.isatty():
        notes.append(f"sandgate: The command was ended after {timeout:g} seconds.")
    if result.get("aborted") and result["status"] == -signal.SIGKILL:
        notes.append("sandgate: The command was stopped from the panel, or its session ended.")
    if notes:
        _say(*notes)
    if result.get("timed_out"):
        return TIMED_OUT
    status: int = result["status"]
    return _die_by(-status) if status < 0 else status


def _die_by(number: int) -> int:
    """End as the command did. A shell's loop stops on a real SIGINT, but not on the status 130."""
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if number in signal.valid_signals():
        if number != signal.SIGKILL:
            signal.signal(number, signal.SIG_DFL)
        os.kill(os.getpid(), number)
    return 128 + number
