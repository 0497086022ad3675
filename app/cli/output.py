"""Lines for a person: coloured on a terminal, plain in a pipe or under NO_COLOR."""

import os
import sys

from .text import visible, width, wrapped

TYPE_CHECKING = False  # importing `typing` would slow `sandgate run`
if TYPE_CHECKING:
    from typing import TextIO

_CODES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "cyan": "36"}
OUTCOME_STYLES = {"allow": "green", "ask": "yellow", "deny": "red"}


class Output:
    """Every text that passes through here is made visible first, so it may be an agent's."""

    def __init__(self, stream: "TextIO | None" = None) -> None:
        self.stream = stream or sys.stdout
        terminal = self.stream.isatty()
        self.coloured = terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        # In a pipe nothing is wrapped, so that grep finds whole sentences.
        self.columns = (os.get_terminal_size(self.stream.fileno()).columns or 80) if terminal else sys.maxsize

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

    def json(self, value: object, indent: int | None = None) -> None:
        import json

        # ASCII only, so that no bidi mark or stray byte reaches a terminal.
        self.stream.write(json.dumps(value, indent=indent, separators=None if indent else (",", ":")) + "\n")
        self.stream.flush()


def complain(message: str) -> None:
    output = Output(sys.stderr)
    output.columns = sys.maxsize  # a fix is often a command to copy
    first, *rest = message.split("\n")
    output.line(("sandgate: ", "bold red"), first)
    for line in rest:
        output.line(line)
