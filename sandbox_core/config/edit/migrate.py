"""Folding the other tools' files into `sandbox.json`, so that they can be deleted."""

from dataclasses import dataclass

from ...policy.types import Scope
from ..jsonc import splice
from ..jsonc.parser import Document, KeyPath, dotted, parse
from ..schema.layers import whole
from . import spelled
from .editor import ConfigEditor


@dataclass(frozen=True)
class Migration:
    scope: Scope
    path: str
    before: str | None
    after: str
    # The files that were folded in.
    originals: tuple[str, ...]
    # What deleting the originals would lose.
    left_behind: tuple[str, ...]

    @property
    def changes(self) -> bool:
        return self.after != (self.before or "")

    def apply(self, editor: ConfigEditor) -> None:
        """A setting that waits for trust in its old file still waits in the new one."""
        editor.write_raw(self.scope, self.after, self.before)


def plan(editor: ConfigEditor, scope: Scope) -> Migration | None:
    """None if the scope has no other tool's file that sets anything."""
    path, before = editor.path(scope), editor.read_raw(scope)
    layers = editor.layers(scope)
    others = [layer for layer in layers if layer.source != path and layer.values]
    if not others:
        return None
    held = {key: value for layer in layers if layer.source == path for key, value in layer.values.items()}
    document = parse(before or "", path)
    left_behind: list[str] = []
    for layer in reversed(others):
        left_behind += layer.ignored
        for key, value in layer.values.items():
            if key not in held:
                held[key] = value
                document = spelled.put(document, key, whole(value))
            elif isinstance(value, list):
                listed = set(held[key])
                if new := [entry for entry in dict.fromkeys(value) if entry not in listed]:
                    document = _extended(document, spelled.places(document, key)[0], new)
                    held[key] = [*held[key], *new]
            elif value != held[key]:
                left_behind.append(f"{layer.source}: {dotted(key)} is not copied, since it is set otherwise.")
    return Migration(
        scope, path, before, document.text, tuple(layer.source for layer in others), tuple(left_behind)
    )


def _extended(document: Document, key: KeyPath, entries: list[str]) -> Document:
    current = document.trail(key)[-1].value
    if not isinstance(current, list):
        return splice.put(document, key, [current, *entries])
    return splice.extend(document, key, entries)
