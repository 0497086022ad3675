"""The real `sandgate` in a pseudo-terminal of 60×40."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import time

from tests.support.world import SANDGATE


class Terminal:
    def __init__(self, world, argv=(SANDGATE,)):
        self.master, inner = pty.openpty()
        fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 60, 0, 0))
        streams = {"stdin": inner, "stdout": inner, "stderr": inner}
        self.process = subprocess.Popen(
            argv, env=world.env, cwd=world.project, start_new_session=True, **streams
        )
        os.close(inner)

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
            assert select.select([self.master], [], [], 60)[0], f"{text!r} never appeared"
            seen = seen[-100:] + os.read(self.master, 1 << 16)
        return time.time()

    def drain(self, seconds):
        """All that is drawn in the next while."""
        deadline, drawn = time.monotonic() + seconds, b""
        while (left := deadline - time.monotonic()) > 0:
            if select.select([self.master], [], [], left)[0]:
                drawn += os.read(self.master, 1 << 16)
        return drawn

    def key_ms(self, key, text):
        started = time.time()
        os.write(self.master, key)
        return (self.wait_for(text) - started) * 1000
