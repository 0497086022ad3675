"""Reading what was typed as questions for the policy."""

import re

from sandbox_core.policy.types import Action

_SURELY_A_HOST = re.compile(
    r"[a-z][a-z0-9+.-]*://.*|(\[[0-9a-f:.]+\]|[^/\s:]+):\d+|[\d.]{7,}|localhost", re.I
)
_PERHAPS_A_HOST = re.compile(r"([a-z0-9-]+\.)+[a-z]{2,}\.?", re.I)


def questions(text: str) -> list[tuple[Action, str]]:
    """What a text may be asking. `notes.md` could be a file or a host, so it gets both answers."""
    if text.startswith("$ "):
        return [(Action.COMMAND, text[2:])] if text[2:].strip() else []
    if _SURELY_A_HOST.fullmatch(text):
        return [(Action.CONNECT, text)]
    host = [(Action.CONNECT, text)] if _PERHAPS_A_HOST.fullmatch(text) else []
    return [*host, (Action.READ, text), (Action.WRITE, text)] if text.strip("$") else []
