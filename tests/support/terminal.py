"""A real pty with a program on it, as a user's terminal window would have."""

import contextlib
import fcntl
import os
import select
import signal
import subprocess
import sys
import termios

from tests.support.world import SANDGATE, eventually

# Makes stdin the controlling terminal without running Python code between fork and exec.
_LOGIN = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"


class Window:
    def __init__(self, world, argv, env=None):
        self.master, self.slave = os.openpty()
        self.resize(24, 80)
        self.mode_before = self.mode()
        self.output = b""
        self._seen = 0
        path = os.path.dirname(SANDGATE) + os.pathsep + world.env["PATH"]
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _LOGIN, *map(str, argv)],
            stdin=self.slave,
            cwd=world.project,
            env={**world.env, "PATH": path, "PS1": "outer$ ", **(env or {})},
        )

    def read(self):
        while select.select([self.master], [], [], 0)[0]:
            self.output += os.read(self.master, 65536)
        return self.output.decode(errors="replace")

    def expect(self, text):
        """Wait for text after the last that was expected, and return what came up to its end."""
        try:
            eventually(lambda: text in self.read()[self._seen :], 30, repr(text))
        except AssertionError as error:
            raise AssertionError(f"{error}; the terminal got {self.read()[-2000:]!r}") from None
        start, self._seen = self._seen, self.read().index(text, self._seen) + len(text)
        return self.read()[start : self._seen]

    def type(self, text):
        os.write(self.master, text.encode())

    def resize(self, rows, columns):
        termios.tcsetwinsize(self.master, (rows, columns))

    def mode(self):
        return termios.tcgetattr(self.slave)

    def unread_keys(self):
        return int.from_bytes(fcntl.ioctl(self.slave, termios.FIONREAD, bytes(4)), sys.byteorder)

    def wait(self):
        eventually(lambda: self.read() is not None and self.process.poll() is not None, 30, "it to end")
        self.read()
        return self.process.returncode

    def hang_up(self):
        os.close(self.master)
        self.master = os.open(os.devnull, os.O_WRONLY)

    def close(self):
        if self.process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)


@contextlib.contextmanager
def windows(world):
    """Yields `open_window(*argv)`, and closes what it opened."""
    with contextlib.ExitStack() as opened:
        yield lambda *argv, env=None: opened.enter_context(contextlib.closing(Window(world, argv, env)))
