"""Opening the repository around the project, no further than the project itself is open."""

from dataclasses import replace

from ...host.links import with_targets
from ...policy.file_rules import FileRules
from ...policy.patterns import PathRule, as_entry, within
from ...policy.types import BUILT_IN, Entry
from ..load.named import denials
from ..load.repository import Enclosing
from ..load.snapshot import Snapshot
from ..schema.declaration import Key
from ..schema.entry_checks import FROM_ROOT
from ..schema.layers import DENY_READ, DENY_WRITE, Merged


def with_repository(files: FileRules, snapshot: Snapshot, merged: Merged, *, named: bool) -> FileRules:
    around, project, home = snapshot.enclosing, snapshot.locations.project, snapshot.locations.home
    if around is None or not merged.settings.presets.get("worktree", True):
        return files
    tree, git_folder = around.repository.work_tree, around.repository.common_folder
    writable = files.allow_write.match(project)
    if not (writable or files.allow_read.match(project)):
        return files
    if tree != project:
        # A named sandbox lists all that is open, and the history would show the rest of the repository.
        if named:
            return files
        if (narrowed := _with_denials(files, snapshot, merged, around)) is None:
            return files
        files = narrowed

    def rule(path: str, note: str) -> PathRule:
        return PathRule(as_entry(path, project="/", home=home), BUILT_IN, path, note=note)

    host, own = files.host, rule(git_folder, "the repository's git folder")
    if tree != project:
        host = replace(host, agent_read=host.agent_read.plus(rule(tree, "the repository around the project")))
    if writable:
        host = replace(host, runtime_write=host.runtime_write.plus(own))
    else:
        host = replace(host, runtime_read=host.runtime_read.plus(own))
    return replace(files, host=host)


def _with_denials(
    files: FileRules, snapshot: Snapshot, merged: Merged, around: Enclosing
) -> FileRules | None:
    """Add what a session at the top would hide. None if that, or an entry, closes a folder on the way."""
    project, home, tree = snapshot.locations.project, snapshot.locations.home, around.repository.work_tree
    global_sources = {layer.source for layer in snapshot.global_layers}

    def reaches_top(entry: Entry) -> bool:
        floats = "/" not in entry.text.rstrip("/") or entry.text.startswith("*")
        return not FROM_ROOT.match(entry.text) and (floats or entry.source in global_sources)

    def at_top(key: Key) -> list[PathRule]:
        entries = list(filter(reaches_top, merged.entries(key)))
        entries += (
            Entry(text, layer.source) for layer in around.layers for text in layer.values.get(key, ())
        )
        return with_targets(denials(entries, tree, home))

    deny_read = files.deny_read.plus(*at_top(DENY_READ))
    ignores = [snapshot.ignore_files[path] for path in around.ignore_paths(snapshot.global_layers)]
    if any(within(rule.anchor, tree) for rule in deny_read.matches(project)) or any(
        within(project, ignore.root) and ignore.match(project, True) for ignore in ignores
    ):
        return None
    own = (PathRule.literal(ignore.path, BUILT_IN, "an ignore file") for ignore in ignores)
    return replace(
        files,
        deny_read=deny_read,
        deny_write=files.deny_write.plus(*(rule for rule in at_top(DENY_WRITE) if not rule.covers(project))),
        ignores=tuple(dict.fromkeys((*files.ignores, *ignores))),
        host=replace(files.host, own=files.host.own.plus(*own)),
    )
