"""The page that `?` opens."""

from collections.abc import Iterator

from .kit.bar import Hint
from .kit.sheet import GAP, Row
from .kit.text import safe
from .prompt.text import KEYS as PROMPT_KEYS

_EVERYWHERE = [
    ("1-5", "Go to a tab; ←→ go to the next"),
    ("o", "Turn the sandbox off or on"),
    ("l", "Change the level"),
    ("b", "Switch to another named sandbox"),
    ("w", "Publish a server's port, or withdraw it"),
    ("v", "View the credentials; r revokes one"),
    ("u", "Undo your last change or answer; U redoes it"),
    ("h", "History: what each command changed"),
    ("z", "Undo a command's changes to files"),
    ("^g", "Grant what timed out, for this session"),
    ("P", "Go to another project"),
    ("^p", "Every command, by name"),
    ("q", "Close the panel. The agent goes on"),
]


def help_rows(current: str, tabs: dict[str, list[Hint]]) -> Iterator[Row]:
    sections = {current: tabs[current], "Everywhere": _EVERYWHERE, "In a prompt": PROMPT_KEYS} | tabs
    for index, (title, keys) in enumerate(sections.items()):
        if index:
            yield GAP
        yield Row(safe(title, "bold"))
        for key, does in keys:
            yield Row(safe(does), safe(f" {key:<6}", "bold $primary"))
