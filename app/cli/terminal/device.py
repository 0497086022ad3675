"""The user's real terminal. The command never gets it: it could type into it, or read the user's answers."""

import errno
import fcntl
import os
import select
import termios

IFLAG, OFLAG, _CFLAG, LFLAG, _ISPEED, _OSPEED, CC = range(7)
LINE_EDITING = termios.ICANON | termios.ECHO


def write_all(descriptor: int, data: bytes) -> None:
    """Another program may have left a shared descriptor non-blocking."""
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


class Terminal:
    """No method raises once the terminal has hung up: `gone` is set instead."""

    def __init__(self, descriptor: int) -> None:
        try:
            # The inherited descriptor may be open in one direction only.
            self.descriptor = os.open(os.ttyname(descriptor), os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)
        except OSError:
            self.descriptor = os.dup(descriptor)
        self.gone = False
        self._restore: list[int | list[bytes | int]] | None = None

    @property
    def raw(self) -> bool:
        return self._restore is not None

    def in_foreground(self) -> bool:
        try:
            return not self.gone and os.tcgetpgrp(self.descriptor) == os.getpgrp()
        except OSError as error:
            return error.errno == errno.ENOTTY  # not our controlling terminal, so no job control applies

    def edits_lines(self) -> bool:
        """False while another program of the pipeline, such as a pager, has taken it over."""
        try:
            return bool(termios.tcgetattr(self.descriptor)[LFLAG] & LINE_EDITING == LINE_EDITING)
        except termios.error:
            return False

    def make_raw(self, others_write: bool) -> None:
        """With `others_write`, a line feed still returns the carriage, as the rest of a pipeline expects."""
        if self.raw:
            return
        try:
            before, mode = termios.tcgetattr(self.descriptor), termios.tcgetattr(self.descriptor)
            mode[IFLAG] &= ~(termios.ICRNL | termios.INLCR | termios.IGNCR | termios.IXON | termios.ISTRIP)
            mode[LFLAG] &= ~(LINE_EDITING | termios.ISIG | termios.IEXTEN)
            mode[CC][termios.VMIN], mode[CC][termios.VTIME] = 1, 0
            if not others_write:
                mode[OFLAG] &= ~termios.OPOST
            termios.tcsetattr(self.descriptor, termios.TCSANOW, mode)
            self._restore = before
        except termios.error:
            self.gone = True

    def restore(self) -> None:
        before, self._restore = self._restore, None
        if before is not None:
            try:
                termios.tcsetattr(self.descriptor, termios.TCSANOW, before)
            except termios.error:
                self.gone = True

    def read(self) -> bytes | None:
        """What was typed: empty for Ctrl-D while lines are edited, and None for nothing."""
        try:
            data = os.read(self.descriptor, 4096)
            if not data and not os.isatty(self.descriptor):
                raise OSError(errno.EIO, "hung up")
        except BlockingIOError:
            return None
        except OSError:
            self.gone = True
            return None
        return data

    def write(self, data: bytes) -> None:
        try:
            write_all(self.descriptor, data)
        except OSError:
            self.gone = True

    def size(self) -> bytes:
        """A `struct winsize`, pixels included."""
        try:
            return fcntl.ioctl(self.descriptor, termios.TIOCGWINSZ, bytes(8))
        except OSError:
            return bytes(8)
