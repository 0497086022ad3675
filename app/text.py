"""Measuring and wrapping text for a terminal, without Textual."""

import unicodedata


def width(text: str) -> int:
    """The columns that visible text takes."""
    return len(text) if text.isascii() else sum(map(_columns, text))


def wrapped(text: str, columns: int) -> list[str]:
    """Break visible text into lines, after a space where there is one. No character is dropped."""
    lines: list[str] = []
    for paragraph in text.split("\n"):
        start = used = last_space = 0
        for index, character in enumerate(paragraph):
            while used + _columns(character) > columns and index > start:
                end = last_space if last_space > start else index
                lines.append(paragraph[start:end])
                start, used = end, width(paragraph[end:index])
            used += _columns(character)
            if character == " ":
                last_space = index + 1
        lines.append(paragraph[start:])
    return lines


def from_home(path: str, home: str) -> str:
    """`~/x` for a path in the home folder."""
    return "~" + path[len(home) :] if home != "/" and (path + "/").startswith(home + "/") else path


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def _columns(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1
