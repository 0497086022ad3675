"""Stand-ins for variables' values. Some clients check a token's prefix, length and alphabet."""

import re
import secrets
import string

# A shorter one could turn up in a header by chance.
_SHORTEST = 12
_PUBLIC_PREFIX = re.compile(
    r"(gh[pousr]_|github_pat_|gl[a-z]{2,5}-|npm_|pypi-|hf_|xox[a-z]-|sk-(ant-[a-z]+\d\d-|proj-)?"
    r"|[spr]k_(live|test)_|AKIA|ASIA|AIza|eyJ|dop_v1_|dckr_pat_|Bearer |Basic )(?=.{12})"
)
_SEPARATORS = "-_.:=+/ "


def placeholder_like(value: str) -> str:
    """It tells the value's length, its separators and the kinds of character in it, and nothing more."""
    prefix = found[0] if (found := _PUBLIC_PREFIX.match(value)) else ""
    rest = value[len(prefix) :]
    kinds = [string.digits, string.ascii_lowercase, string.ascii_uppercase]
    if re.fullmatch(r"[0-9a-fA-F-]+", rest):
        kinds = [string.digits, "abcdef", "ABCDEF"]
    alphabet = "".join(kind for kind in kinds if not set(kind).isdisjoint(rest)) or string.ascii_lowercase
    if sum(each not in _SEPARATORS for each in rest) < _SHORTEST:
        rest = "x" * max(len(rest), _SHORTEST)
    return prefix + "".join(each if each in _SEPARATORS else secrets.choice(alphabet) for each in rest)
