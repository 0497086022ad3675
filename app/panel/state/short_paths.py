"""Paths as the panel spells them."""

import re


def shorten(text: str, project: str, home: str) -> str:
    """Spell the paths in a text as a person would: from the project, or from `~`."""
    if home not in text and project not in text:
        return text
    if project not in ("/", home):
        text = re.sub(rf"(?<![^\s(]){re.escape(project)}/(?=\S)", "./", text)
    if home != "/":
        text = re.sub(rf"(?<![^\s(]){re.escape(home)}(?=/|$)", "~", text)
    return text
