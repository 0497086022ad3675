"""Carries bytes between the user's terminal and a pty made for one command.

When stdin and stdout are both the terminal, it is raw throughout and the pty does all the work. In a
pipeline it is shared with other programs, so it is raw only while the command has made the pty so.
"""

import _thread
import contextlib
import fcntl
import os
import re
import select
import stat
import termios

from .device import CC, LFLAG, LINE_EDITING, Terminal, write_all

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_CHUNK = 65536
# More than a pty or a pipe holds, so the command's last output fits, but a noisy background job cannot.
_DRAINED_AT_MOST = 2 * 1024 * 1024
_SETS_COLOURS = re.compile(rb"\x1b\]0*(?:4;[0-9]+|10|11);[^?]")


class PtyRelay:
    def __init__(self) -> None:
        terminals = [descriptor for descriptor in (1, 2, 0) if os.isatty(descriptor)]
        self.terminal = Terminal(terminals[0])
        self.shared = not (0 in terminals and 1 in terminals)
        self.master, self._slave = os.openpty()
        os.set_blocking(self.master, False)
        # From the background, the terminal's mode is the shell's line editor's.
        if self.terminal.in_foreground() and self.terminal.edits_lines():
            termios.tcsetattr(self._slave, termios.TCSANOW, termios.tcgetattr(self.terminal.descriptor))
        self._last_mode = termios.tcgetattr(self._slave)
        self.resize()
        self.typed = b""
        self.changed_colours = self._read_by_key = False
        self._last_output = self._echo = b""
        self._gate = _thread.allocate_lock()
        self._pipes: dict[int, _Pipe] = {}
        self.descriptors = [self._slave if n in terminals else self._passed_on(n) for n in (0, 1, 2)]

    def _passed_on(self, descriptor: int) -> int:
        """A pipe may lead back to the terminal, as with `| tee`, so it too must pause for a prompt."""
        found = os.fstat(descriptor)
        if descriptor == 0 or not (stat.S_ISFIFO(found.st_mode) or stat.S_ISSOCK(found.st_mode)):
            return descriptor
        if found.st_ino not in self._pipes:
            self._pipes[found.st_ino] = _Pipe(descriptor, self._gate)
        return self._pipes[found.st_ino].inlet

    def handed_over(self) -> None:
        """The session has its own copies now."""
        for pipe in self._pipes.values():
            os.close(pipe.inlet)

    def freeze(self) -> None:
        self._gate.acquire()

    def thaw(self) -> None:
        self._gate.release()

    def resize(self) -> None:
        with contextlib.suppress(OSError):
            fcntl.ioctl(self.master, termios.TIOCSWINSZ, self.terminal.size())

    def ask_for_redraw(self) -> None:
        """A full-screen program draws itself again when its size changes."""
        if not self._edits_lines():
            with contextlib.suppress(termios.error):
                rows, columns = termios.tcgetwinsize(self.master)
                termios.tcsetwinsize(self.master, (rows, columns + 1))
            self.resize()

    def is_ours(self) -> bool:
        """False in the background, and while a pager or a parent program is reading the keys."""
        terminal = self.terminal
        return terminal.in_foreground() and (terminal.raw or not self.shared or terminal.edits_lines())

    def follow_mode(self) -> bool:
        """Put the terminal in the mode that the command needs now, and say whether to read it."""
        if not self.terminal.in_foreground():
            return False
        if self.shared and self._edits_lines():
            self.terminal.restore()
            return self.terminal.edits_lines()
        self.terminal.make_raw(self.shared)
        return True

    def read_keys(self) -> bool:
        """Queue what was typed. True if it was Ctrl-Z for the command as a whole."""
        data = self.terminal.read()
        if data is None:
            return False
        mode = self._mode()
        if not self.terminal.raw:
            self._echo += data.replace(b"\n", b"\r\n")  # the terminal has shown this line already
            data = data if data.endswith(b"\n") else data + mode[CC][termios.VEOF]
        elif data == mode[CC][termios.VSUSP] and not self._wants_suspend_key():
            return True
        self.typed += data
        return False

    def write_keys(self) -> None:
        try:
            self.typed = self.typed[os.write(self.master, self.typed) :]
        except BlockingIOError:
            return
        except OSError:
            self.typed = b""

    def show_output(self) -> int:
        try:
            data = os.read(self.master, _CHUNK)
        except BlockingIOError:
            return 0
        except OSError:
            return 0  # revoked
        self._wants_suspend_key()  # a shell shows its prompt in that mode, but runs its jobs in the other
        self.changed_colours |= bool(_SETS_COLOURS.search(self._last_output + data))
        self._last_output = (self._last_output + data[-16:])[-16:]
        echoed = len(os.path.commonprefix([data, self._echo]))  # noqa: RUF071
        self._echo = self._echo[echoed:] if echoed == len(data) else b""
        shown = data[echoed:]
        adds_returns = self.shared or not self.terminal.raw
        self.terminal.write(shown.replace(b"\r\n", b"\n") if adds_returns else shown)
        return len(data)

    def drain(self) -> None:
        left = _DRAINED_AT_MOST
        while left > 0 and (count := self.show_output()):
            left -= count

    def close(self) -> None:
        try:
            self.drain()
        finally:
            self.terminal.restore()

    def finish_pipes(self) -> None:
        for pipe in self._pipes.values():
            pipe.finish()

    def _mode(self) -> "list[Any]":
        """macOS revokes the pty when the command ends. The master answers again for a rerun."""
        for descriptor in (self._slave, self.master):
            with contextlib.suppress(termios.error):
                self._last_mode = termios.tcgetattr(descriptor)
                break
        return self._last_mode

    def _edits_lines(self) -> bool:
        return bool(self._mode()[LFLAG] & LINE_EDITING == LINE_EDITING)

    def _wants_suspend_key(self) -> bool:
        """A shell or an editor reads key by key, and has its own use for Ctrl-Z from then on."""
        wanted = termios.ISIG | termios.ICANON
        self._read_by_key |= bool(~self._mode()[LFLAG] & wanted)
        return self._read_by_key


class _Pipe:
    """Copies the command's output to a descriptor, on a thread, since its reader may stall at any time."""

    def __init__(self, destination: int, gate: _thread.LockType) -> None:
        self._outlet, self.inlet = os.pipe()
        self._ending, self._end = os.pipe()
        self._done = _thread.allocate_lock()
        self._done.acquire()
        _thread.start_new_thread(self._copy, (destination, gate))

    def finish(self) -> None:
        os.close(self._end)
        self._done.acquire()

    def _copy(self, destination: int, gate: _thread.LockType) -> None:
        left = _DRAINED_AT_MOST
        try:
            while left > 0 and self._outlet in (
                ready := select.select([self._outlet, self._ending], [], [])[0]
            ):
                if not (data := os.read(self._outlet, _CHUNK)):
                    break
                left -= len(data) if self._ending in ready else 0
                with gate:
                    pass
                write_all(destination, data)
        except OSError:
            pass  # the reader left, and closing our end tells the command so
        finally:
            os.close(self._outlet)
            self._done.release()
