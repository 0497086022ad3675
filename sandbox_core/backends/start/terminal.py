"""Standing in for the shell above a command that has a terminal.

When the leader of a terminal's session exits, the kernel hangs up on the foreground group. So the
command must not be that leader, or `server &` would end with it, as it never does under a shell.
"""

import os

from .child import lead_session, reset_signals

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections.abc import Callable
else:
    import _signal as signal  # as in `child`

_IGNORED = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGTTOU, signal.SIGPIPE)


def fork_on_terminal(terminal: int) -> int:
    """Like `os.fork()`. The child is to `become()` the command, and the parent to `wait_for()` it."""
    signal.set_wakeup_fd(-1)
    reset_signals()
    lead_session(terminal)
    # Until each side has its own handlers.
    signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGHUP, *_IGNORED))
    if command := os.fork():
        _attempt(os.setpgid, command, command)
        for number in _IGNORED:
            signal.signal(number, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, lambda *_: _attempt(os.killpg, command, signal.SIGHUP))
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
    return command


def wait_for(command: int, terminal: int) -> int:
    """Its exit status, or minus the signal that ended it. The caller can then exit and spare its jobs."""
    while os.WIFSTOPPED(how := os.waitpid(command, os.WUNTRACED)[1]):
        if os.WSTOPSIG(how) == signal.SIGTSTP:
            _attempt(os.killpg, command, signal.SIGCONT)  # Nobody could type `fg` after Ctrl-Z.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    _attempt(os.tcsetpgrp, terminal, os.getpgrp())
    return os.waitstatus_to_exitcode(how)


def _attempt(call: "Callable[[int, int], None]", target: int, value: int) -> None:
    """The command may have moved on or ended, and the terminal may have been closed."""
    try:  # noqa: SIM105 (`contextlib` is slow to load)
        call(target, value)
    except OSError:
        pass
