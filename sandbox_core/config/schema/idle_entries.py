"""Why a path entry, or a line of an ignore file, may match nothing. Each cause finishes "The entry …"."""

import re

from ...policy.text import visible

# The first that applies is given.
_Causes = tuple[tuple[re.Pattern[str], str], ...]

_ANY_PATH: _Causes = (
    (re.compile(r"^\s|\s\Z"), "starts or ends with a space, which counts as part of the name"),
    (re.compile(r"^[A-Za-z][A-Za-z0-9+.-]*://|^file:/"), "is a URL. Write the path alone"),
    (
        re.compile(r"%[A-Za-z_][\w()]*%|\$env:"),
        "has a Windows variable, which is taken literally. Use ~ for home",
    ),
    (re.compile(r"^[A-Za-z]:[\\/]|^\\\\\w"), "is a Windows path. Write it as this machine does, with /"),
    (re.compile(r"^['\"`‘“].*['\"`’”]\Z"), "is in quotes, which count as part of the name"),
    (re.compile("[／∕⁄＊∗～˜．]"), "has a character that only looks like /, *, ~ or a dot. Retype it"),
)
_CONFIG_PATH: _Causes = (
    (
        re.compile(r"^~[^/\\]|^\$(?!HOME(/|$)|\{HOME\}(/|$))[{(A-Za-z]"),
        "is taken literally. Only ~ and $HOME are expanded",
    ),
)
_REGULAR_EXPRESSION = (
    re.compile(r"^\^|\$\Z|^\.\*\\\.|\([^()|]*\|[^()]*\)"),
    "looks like a regular expression, but is read as a glob",
)
_COMMENT = (
    re.compile(r"\s(#|//)"),
    "has a comment, which counts as part of the name. Put it on its own line",
)
_CONFIG_DENIAL: _Causes = (
    (re.compile(r"^(Read|Edit|Write)\(.*\)\Z"), "is another tool's rule. Write the path alone"),
    _REGULAR_EXPRESSION,
    (
        # Web frameworks name folders `[slug]`.
        re.compile(r"\?|\{[^{}]*\}|(?!(?<=/)\[[\w.]+\]/)\[[^\[\]]+\]|^!"),
        "matches ?, [ ], { } and ! literally. Only * and **/ are wildcards",
    ),
    (re.compile(r"/(\$[{A-Z]|~/)"), "is taken literally. Only a leading ~ or $HOME is expanded"),
    (re.compile(r"\\(?!\*)"), "has a backslash, which counts as part of the name. Separate folders with /"),
    (re.compile(r","), "is one entry, commas and all. Give each path its own quotes"),
    (
        re.compile(r"[;|]|[: ][~/*]|[: ]\.\w"),
        "is one entry, though it looks like a list. Give each path its own quotes",
    ),
    (re.compile(r"%20"), "has %20, which is not read as a space"),
    _COMMENT,
)
_IGNORE_LINE: _Causes = (
    _REGULAR_EXPRESSION,
    (re.compile(r"\{[^{},]*,[^{}]*\}"), "has braces, which are taken literally. Give each choice a line"),
    (re.compile(r"^(~|\$\{?[A-Z]\w*\}?)/"), "is taken literally. Patterns start at the file's own folder"),
    (re.compile(r"(^|/)\.\.?(/|\Z)|//"), "has ./, ../ or //, which no path has. Start it with / instead"),
    (re.compile(r"\\[\w.]"), "has a backslash, which only escapes. Separate folders with /"),
    (re.compile(r"(?<!\\),"), "is one pattern, commas and all. Give each its own line"),
    _COMMENT,
)
_BRACKETS = re.compile(r"\[[^\[\]]*\]")


def path_doubt(text: str, denies: bool) -> str | None:
    return _doubt(text, _ANY_PATH + _CONFIG_PATH + (_CONFIG_DENIAL if denies else ()))


def ignore_line_doubt(line: str) -> str | None:
    if "\0" in line:
        return "has NUL bytes, as when part of a file is UTF-16. Save the file as UTF-8"
    # Brackets may hold any character, and a space may be escaped.
    return _doubt(_BRACKETS.sub("x", line).replace("\\ ", "x"), _ANY_PATH + _IGNORE_LINE)


def _doubt(text: str, causes: _Causes) -> str | None:
    if visible(text) != text:
        hidden = next((visible(each) for each in text if visible(each) != each), "a stack of accents")
        return f"has an invisible character, {hidden}, which counts as part of the name. Retype it"
    return next((cause for pattern, cause in causes if pattern.search(text)), None)
