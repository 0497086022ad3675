"""Turns a terminal's bytes into keys. Replies to a program's queries arrive the same way, and are no keys."""

import codecs
import re

ENTER, ESCAPE, TAB, INTERRUPT, END_OF_INPUT, ERASE_LINE = "\r", "\x1b", "\t", "\x03", "\x04", "\x15"
BACKSPACE, UP, DOWN = "\x7f", "up", "down"
NOISE = "noise"

_TOKEN = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]?|O.?|[\]PX^_].*?(?:\x07|\x1b\\|\Z)|.)?|.", re.DOTALL)
_ALIASES = {
    "\n": ENTER,
    "\b": BACKSPACE,
    **dict.fromkeys(("\x1b[A", "\x1bOA"), UP),
    **dict.fromkeys(("\x1b[B", "\x1bOB"), DOWN),
    # As the kitty keyboard protocol spells them, which the command may have switched on.
    "\x1b[27u": ESCAPE,
    "\x1b[99;5u": INTERRUPT,
}


class Keys:
    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def split(self, data: bytes) -> list[str]:
        tokens = _TOKEN.findall(self._decoder.decode(data))
        return [_ALIASES.get(token) or (token if len(token) == 1 else NOISE) for token in tokens]
