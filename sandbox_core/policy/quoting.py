"""Command lines that are shown, and then pasted into a shell."""

import os
import shlex
from collections.abc import Sequence

from .text import visible
from .types import Action, Scope


def allow_line(action: Action, rule: str, scope: Scope, options: Sequence[str] = ()) -> str:
    """The `sandgate allow` line that grants exactly this rule."""
    if any("\udc80" <= character <= "\udcff" for character in rule):
        scope = Scope.SESSION  # a config file cannot hold a name that is not UTF-8
    if rule.endswith("\n") and action in (Action.READ, Action.WRITE):
        rule += "/"  # a shell drops the line feeds that end what printf prints
    options = [*options, "--scope", scope]
    words = [*options, "--", rule] if rule.startswith("-") else [rule, *options]
    return " ".join(map(_quoted, ["sandgate", "allow", action, *words]))


def _quoted(word: str) -> str:
    """What a screen would spell out or close up goes through printf, since `$'…'` is not in every shell."""
    if visible(word) == word and "  " not in word:
        return shlex.quote(word)
    plain = (
        chr(byte) if 32 < byte < 127 and byte not in b"\\%'\"!`$" else f"\\{byte:03o}"
        for byte in os.fsencode(word)
    )
    text = "".join(plain)
    return "\"$(printf '{}')\"".format("\\055" + text[1:] if text.startswith("-") else text)
