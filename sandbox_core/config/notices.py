"""Sentences about the config as a whole: what a reload changed, and what deserves a warning."""

from collections.abc import Iterator
from typing import Any

from ..policy.text import shortened
from .jsonc.parser import dotted
from .jsonc.text import shown
from .load.named import definitions
from .load.snapshot import Snapshot
from .schema.declaration import Key
from .schema.entry_checks import project_root
from .schema.layers import KEPT, Layer, whole

_MOST_CHANGES = 30
_MOST_ENTRIES = 5


def changes(before: Snapshot, after: Snapshot) -> list[str]:
    old, new = _by_source(before), _by_source(after)
    found = [
        f"{_short(source, after)}: {change}"
        for source in new
        for change in _differences(old[source].values if source in old else {}, new[source].values)
    ]
    for path, file in after.ignore_files.items():
        if path in before.ignore_files and before.ignore_files[path].content != file.content:
            found.append(f"{_short(path, after)}: the ignore rules changed.")
    if len(found) > _MOST_CHANGES:
        found[_MOST_CHANGES:] = [f"And {len(found) - _MOST_CHANGES} more changes."]
    return found


def warnings(snapshot: Snapshot) -> list[str]:
    found = [warning for layer in _by_source(snapshot).values() for warning in layer.warnings]
    return [
        *found,
        *_overridden(snapshot.global_layers),
        *_overridden(snapshot.project_layers),
        *_idle_limits(snapshot),
        *_switched_off(snapshot.global_layers),
    ]


def _by_source(snapshot: Snapshot) -> dict[str, Layer]:
    members = (layer for layers in snapshot.member_layers.values() for layer in layers)
    layers = (*snapshot.global_layers, *snapshot.shared_layers, *snapshot.project_layers, *members)
    return {layer.source: layer for layer in layers if layer.source != KEPT}


def _short(path: str, snapshot: Snapshot) -> str:
    project, home = snapshot.locations.project + "/", snapshot.locations.home + "/"
    if path.startswith(project) and project != home:
        return path.removeprefix(project)
    return "~/" + path.removeprefix(home) if path.startswith(home) else path


def _differences(old: Any, new: Any) -> Iterator[str]:
    for key in {**old, **new}:
        was, now, name = old.get(key), new.get(key), dotted(key)
        if was == now:
            continue
        if isinstance(was, list) or isinstance(now, list):
            for verb, these, those in (("gained", now, set(was or ())), ("lost", was, set(now or ()))):
                if entries := [entry for entry in these or () if entry not in those]:
                    yield f"{name} {verb} {_some(entries)}."
            if not was and not now:
                yield f"{name} is no longer set." if now is None else f"{name} is now empty."
        elif now is None:
            yield f"{name} is no longer set."
        elif key[0] in ("sandboxes", "bySandbox"):
            yield f"{name} was added." if was is None else f"{name} changed."
        else:
            yield f"{name} is now {shown(whole(now))}."


def _some(entries: list[str]) -> str:
    named = ", ".join(shortened(shown(entry), 200) for entry in entries[:_MOST_ENTRIES])
    return named + (f" and {len(entries) - _MOST_ENTRIES:,} more" if len(entries) > _MOST_ENTRIES else "")


def _overridden(layers: tuple[Layer, ...]) -> Iterator[str]:
    """Two tools' files in one scope disagree. Their author may not know that both are read."""
    seen: dict[Key, Layer] = {}
    for layer in layers:
        for key, value in layer.values.items():
            if isinstance(value, list) or key[0] == "bySandbox":
                continue
            if (weaker := seen.get(key)) and weaker.values[key] != value:
                yield f"{weaker.source}: its {dotted(key)} is ignored, because {layer.source} sets another."
            seen[key] = layer


def _switched_off(layers: tuple[Layer, ...]) -> Iterator[str]:
    """Someone who switched one tool off to use another would not expect this."""
    deciding = next((layer for layer in reversed(layers) if ("enabled",) in layer.values), None)
    if deciding and deciding is not layers[-1] and not deciding.values["enabled",]:
        for other in (layer for layer in layers if layer.values and layer is not deciding):
            yield f"{deciding.source} switches the sandbox off, so the rules in {other.source} do not apply."


def _idle_limits(snapshot: Snapshot) -> Iterator[str]:
    sandboxes, home = definitions(snapshot.global_layers), snapshot.locations.home
    for root, layers in {
        **snapshot.member_layers,
        snapshot.locations.project: snapshot.project_layers,
    }.items():
        for layer in layers:
            for name in layer.members("bySandbox"):
                projects = sandboxes[name][0].get("projects", ()) if name in sandboxes else ()
                if all(project_root(project, home) != root for project in projects):
                    yield (
                        f"{layer.source}: {dotted(('bySandbox', name))} is ignored, "
                        "because no sandbox of that name has this project."
                    )
