"""Edits by a setting's nested keys, carried out wherever the file spells that setting."""

from typing import Any

from ..jsonc import splice
from ..jsonc.parser import Document, KeyPath
from ..schema.spellings import spellings


def places(document: Document, keys: KeyPath) -> list[KeyPath]:
    """Each place that holds the setting, the plainest first. If none does, the place for it."""
    members = [each for each in spellings(document.value) if each.key == keys[: len(each.key)]]
    deepest = max((len(each.key) for each in members), default=0)
    nearest = sorted((each for each in members if len(each.key) == deepest), key=lambda it: not it.is_plain)
    return [(*each.written, *keys[deepest:]) for each in nearest] or [keys]


def found_at(document: Document, place: KeyPath) -> Any:
    nodes = document.trail(place)
    return nodes[-1].value if len(nodes) > len(place) else None


def put(document: Document, keys: KeyPath, value: Any) -> Document:
    first, *others = places(document, keys)
    # An index belongs to one list, not to each of the spellings that are joined.
    for place in others if all(isinstance(key, str) for key in keys) else ():
        document = splice.delete(document, place)
    return splice.put(document, first, value)


def delete(document: Document, keys: KeyPath) -> Document:
    """Remove it, and the dotted keys that lie inside it."""
    if any(isinstance(key, int) for key in keys):
        return splice.delete(document, places(document, keys)[0])
    inside: list[KeyPath] = [
        each.written for each in spellings(document.value) if each.key[: len(keys)] == keys
    ]
    for place in inside or [keys]:
        document = splice.delete(document, place)
    return document
