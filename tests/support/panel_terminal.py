"""The real `sandgate` in a pseudo-terminal of 60×40."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
import time

from tests.support.world import SANDGATE

ROWS, COLUMNS = 40, 60
_OUTPUT = re.compile(r"\x1b\[(\d+);(\d+)H|\x1b\[[0-?]*[ -/]*[@-~]|\x1b\].*?\x07|([^\x00-\x1f]+)")
_UNFINISHED = re.compile(r"\x1b\[[0-?]*\Z")


class Terminal:
    def __init__(self, world, argv=(SANDGATE,)):
        self.master, inner = pty.openpty()
        fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, COLUMNS, 0, 0))
        streams = {"stdin": inner, "stdout": inner, "stderr": inner}
        self.process = subprocess.Popen(
            argv, env=world.env, cwd=world.project, start_new_session=True, **streams
        )
        os.close(inner)
        self.output = bytearray()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.master)

    def wait_for(self, text):
        """The time at which the text was next drawn."""
        seen = b""
        while text.encode() not in seen:
            seen = seen[-100:] + self._read(repr(text))
        return time.time()

    def wait_for_screen(self, condition):
        """Until `condition` is true of the text that is on the screen."""
        while not condition(screen := self._screen()):
            self._read(f"a screen other than\n{screen}\n")

    def _read(self, what):
        assert select.select([self.master], [], [], 60)[0], f"{what} never appeared"
        self.output += (data := os.read(self.master, 1 << 16))
        return data

    def _screen(self):
        """Textual moves the cursor before each run of text, so this is all of a terminal that it needs."""
        rows, y, x = [[" "] * COLUMNS for _ in range(ROWS)], 0, 0
        # A read may end inside an escape code, whose start would then be drawn as text.
        whole = _UNFINISHED.sub("", self.output.decode(errors="ignore"))
        for row, column, text in _OUTPUT.findall(whole):
            if row:
                y, x = int(row) - 1, int(column) - 1
            rows[y][x : x + len(text)] = text
            x += len(text)
        return "\n".join(map("".join, rows))

    def drain(self, seconds):
        """All that is drawn in the next while."""
        deadline, drawn = time.monotonic() + seconds, b""
        while (left := deadline - time.monotonic()) > 0:
            if select.select([self.master], [], [], left)[0]:
                drawn += self._read("more output")
        return drawn

    def key_ms(self, key, text):
        started = time.time()
        os.write(self.master, key)
        return (self.wait_for(text) - started) * 1000
