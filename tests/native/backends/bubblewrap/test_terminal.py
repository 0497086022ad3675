"""An interactive command has a controlling terminal of its own."""

import fcntl
import os
import select
import struct
import termios
import time

import pytest

pytestmark = pytest.mark.native


class Terminal:
    def __init__(self, rig, argv):
        self.master, slave = os.openpty()
        self.resize(24, 80)
        self.seen = ""
        self.running = rig.start(argv, terminal=True, stdin=slave, stdout=slave, stderr=slave)
        os.close(slave)

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, text):
        deadline = time.monotonic() + 20
        while text not in self.seen:
            assert select.select([self.master], [], [], max(0, deadline - time.monotonic()))[0], self.seen
            self.seen += os.read(self.master, 4096).decode()
        self.seen = self.seen.partition(text)[2]

    def finish(self):
        status = self.running.finish().status
        os.close(self.master)
        return status


@pytest.mark.parametrize("without", ["", "fuse,listener"])
def test_resize_dev_tty_and_ctrl_c_with_a_trap(make_rig, without):
    script = """
        trap 'stty size' WINCH; trap 'echo trapped; exit 7' INT
        echo "name $(tty)" > $(tty); read line < /dev/tty; echo "got $line" > /dev/tty
        while :; do sleep 0.05; done
    """
    terminal = Terminal(make_rig(without), script)
    terminal.expect("name /dev/")
    terminal.type("typed\n")
    terminal.expect("got typed")
    terminal.resize(50, 132)
    terminal.expect("50 132")
    terminal.type("\x03")
    terminal.expect("trapped")
    assert terminal.finish() == 7


def test_an_interactive_shell_has_job_control(rig):
    terminal = Terminal(rig, ["bash", "--norc", "-i"])
    terminal.type("sh -c 'echo $((6*7)); exec sleep 300'\n")
    terminal.expect("42\r")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.type("kill -KILL %1; wait; script -qc 'echo inner$((1+1))' /dev/null; exit 5\n")
    terminal.expect("inner2")
    assert terminal.finish() == 5
