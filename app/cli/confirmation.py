"""A yes or no from the terminal. With none, the answer is no."""

import os
import termios

from .output import Output


def confirmed(output: Output, question: str) -> bool:
    if not os.isatty(0):
        return False
    termios.tcflush(0, termios.TCIFLUSH)  # what was typed before the list appeared is no answer
    print(output.styled(f"{question} [y/N] ", "bold"), end="", flush=True)
    return os.read(0, 1024).strip().lower() in (b"y", b"yes")
