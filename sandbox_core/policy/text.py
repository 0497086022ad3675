"""Agent text, made safe to show. Nothing that it holds can move the cursor, restyle a line or hide."""

import unicodedata

_NAMES = {"\0": "NUL", "\a": "BEL", "\b": "BS", "\t": "TAB", "\n": "LF", "\r": "CR", "\x1b": "ESC"}
# Unicode calls these printable, but they draw nothing: fillers, joiners and variation selectors.
_BLANK = (
    (0x034F, 0x034F),
    (0x115F, 0x1160),
    (0x17B4, 0x17B5),
    (0x180B, 0x180F),
    (0x2800, 0x2800),
    (0x3164, 0x3164),
    (0xFE00, 0xFE0F),
    (0xFFA0, 0xFFA0),
    (0xE0100, 0xE01EF),
)
# No script stacks more marks than this on one letter, and a taller stack covers the line above.
_MOST_MARKS = 4


def visible(text: str, *, multiline: bool = False) -> str:
    """Name each control, bidi and invisible character, as in `‹ESC›` and `‹U+202E›`.

    A byte that was not UTF-8 shows as `‹0xFF›`. With `multiline`, line feeds stay and tabs become spaces.
    """
    if multiline:
        return "\n".join(visible(line.replace("\t", "    ")) for line in text.split("\n"))
    if text.isascii() and text.isprintable():
        return text
    shown = []
    marks = 0
    for character in text:
        marks = marks + 1 if unicodedata.category(character) in ("Mn", "Me") else 0
        shown.append(_name(character) if marks > _MOST_MARKS or _hides(character) else character)
    return "".join(shown)


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _hides(character: str) -> bool:
    code = ord(character)
    return not character.isprintable() or (code > 0x300 and any(low <= code <= high for low, high in _BLANK))


def _name(character: str) -> str:
    code = ord(character)
    if 0xDC80 <= code <= 0xDCFF:
        return f"‹0x{code - 0xDC00:02X}›"
    return f"‹{_NAMES.get(character) or f'U+{code:04X}'}›"
