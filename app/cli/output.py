"""Lines for a person: coloured on a terminal, plain in a pipe or under NO_COLOR."""

import os
import sys

from sandbox_core.policy.text import visible

from ..text import width, wrapped

TYPE_CHECKING = False  # importing `typing` would slow `sandgate run`
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import TextIO

_CODES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "cyan": "36"}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}
OUTCOME_STYLES = {"allow": "green", "ask": "yellow", "deny": "red"}


class Output:
    """Every text that passes through here is made visible first, so it may be an agent's."""

    def __init__(self, stream: "TextIO | None" = None, terminal: int | None = None) -> None:
        """`terminal` is the descriptor on which the text will end up, if that is not the stream's."""
        self.stream = stream or sys.stdout
        if terminal is None and self.stream.isatty():
            terminal = self.stream.fileno()
        plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
        self.coloured = terminal is not None and not plain
        # In a pipe nothing is wrapped, so that grep finds whole sentences.
        self.columns = sys.maxsize if terminal is None else os.get_terminal_size(terminal).columns or 80

    def styled(self, text: str, style: str = "") -> str:
        text = visible(text)
        if not (self.coloured and style and text):
            return text
        return f"\x1b[{';'.join(_CODES[name] for name in style.split())}m{text}\x1b[0m"

    def line(self, *parts: str | tuple[str, str]) -> None:
        """Print texts, or pairs of a text and its style, as one line."""
        shown = (self.styled(part) if isinstance(part, str) else self.styled(*part) for part in parts)
        self.stream.write("".join(shown).rstrip(" ") + "\n")

    def field(self, label: str, text: str, style: str = "", label_style: str = "dim") -> None:
        """Print a text beside its label, wrapped to stay clear of it. Line feeds in `text` are kept."""
        room = max(self.columns - width(label), 20)
        for line in wrapped(visible(text, multiline=True), room):
            self.line((label, label_style), (line, style))
            label = " " * width(label)

    def heading(self, text: str) -> None:
        self.line()
        self.line((text, "bold"))

    def diff(self, lines: "Iterable[str]") -> None:
        for line in lines:
            self.line((line.removesuffix("\r").expandtabs(4), _DIFF_STYLES.get(line[:1], "")))
        self.line()

    def json(self, value: object, indent: int | None = None, flush: bool = True) -> None:
        import json

        # ASCII only, so that no bidi mark or stray byte reaches a terminal.
        self.stream.write(json.dumps(value, indent=indent, separators=None if indent else (",", ":")) + "\n")
        if flush:
            self.stream.flush()

    def reader_left(self, seconds: float) -> bool:
        """Wait, then say whether the other end of the pipe was closed."""
        import select
        import time

        time.sleep(seconds)
        poll = select.poll()
        poll.register(self.stream, 0)
        return any(event & (select.POLLERR | select.POLLHUP) for _, event in poll.poll(0))


def complain(message: str) -> None:
    output = Output(sys.stderr)
    output.columns = sys.maxsize  # a fix is often a command to copy
    first, *rest = message.split("\n")
    output.line(("sandgate: ", "bold red"), first)
    for line in rest:
        output.line(line)
