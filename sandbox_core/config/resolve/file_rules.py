"""The file half of a policy: entries made absolute, with their symlinks followed."""

import os
import posixpath
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ...host.links import followed, with_targets
from ...host.survey import survey
from ...host.volumes import ignores_case
from ...locations import Locations
from ...policy.file_rules import FileRules, HostRules
from ...policy.lapse import Lapse
from ...policy.patterns import PathRule, escape_glob
from ...policy.project_files import configured_folder
from ...policy.rule_set import RuleSet
from ...policy.text import visible
from ...policy.types import BUILT_IN, DEFAULT, FLAG, Entry, Scope
from ..load.named import Members, denials
from ..load.snapshot import Snapshot
from ..schema.declaration import Key
from ..schema.entry_checks import FROM_ROOT
from ..schema.layers import ALLOW_READ, ALLOW_WRITE, DENY_READ, DENY_WRITE, IGNORE_FILES, Merged
from .repository import with_repository
from .system_temp import system_temp


def build_files(
    snapshot: Snapshot,
    merged: Merged,
    members: Members | None,
    add_dirs: Sequence[str],
    agent_paths: Sequence[str],
) -> tuple[FileRules, list[str]]:
    """`members` is None unless a named sandbox is in use."""
    locations = snapshot.locations
    projects = members or Members()
    warnings = list(projects.warnings)

    def allowed(key: Key) -> list[PathRule]:
        # A named sandbox has no working folder: only its projects say whether this one is open.
        return allowances((e for e in merged.entries(key) if not (members and is_dot(e.text))), locations)

    def denied(key: Key, of_projects: list[PathRule]) -> RuleSet:
        rules = denials(merged.entries(key), locations.project, locations.home) + of_projects
        for root, entry in _in_other_projects(snapshot, merged.entries(key), projects):
            rules += denials([entry], root, locations.home)
        return _restricting(rules)

    write = (
        allowed(ALLOW_WRITE) + projects.writable + allowances((Entry(d, FLAG) for d in add_dirs), locations)
    )
    if merged.settings.allow_system_temp:
        temp_rules, left_out = system_temp(locations, merged.sources["allowSystemTemp",])
        write += temp_rules
        warnings += left_out
    write, unfollowed = follow(write, write, locations)
    read, unfollowed_reads = follow(allowed(ALLOW_READ) + projects.readable, write, locations)

    ignores = merged.entries(IGNORE_FILES)
    named = [(locations.project, entry.text) for entry in ignores] + projects.ignore_files
    named += [(root, entry.text) for root, entry in _in_other_projects(snapshot, ignores, projects)]
    ignore_paths = list(dict.fromkeys(os.path.normpath(os.path.join(root, name)) for root, name in named))

    files = FileRules(
        allow_read=RuleSet(read),
        allow_write=RuleSet(write),
        deny_read=denied(DENY_READ, projects.deny_read),
        deny_write=denied(DENY_WRITE, projects.deny_write),
        fences=tuple(projects.fences),
        ignores=tuple(snapshot.ignore_files[path] for path in ignore_paths),
        host=_host(snapshot, merged, ignore_paths, agent_paths, write),
    )
    files = with_repository(files, snapshot, merged, named=members is not None)
    warnings += _idle_ignores(snapshot, ignore_paths, files)
    if members is None:
        warnings += _lost_project(files, merged, locations.project)
    return files, list(dict.fromkeys(warnings + unfollowed + unfollowed_reads))


def is_dot(text: str) -> bool:
    return text.startswith(".") and posixpath.normpath(text) == "."


def allowances(entries: Iterable[Entry], locations: Locations) -> list[PathRule]:
    return [PathRule.parse(e.text, e.source, base=locations.project, home=locations.home) for e in entries]


def follow(
    rules: list[PathRule], writable: Iterable[PathRule], locations: Locations
) -> tuple[list[PathRule], list[str]]:
    """The project counts as writable even when it is not, since its links came with the clone."""
    roots = {locations.project, locations.private_temp, *(rule.anchor for rule in writable)}
    found, warnings = followed(rules, list(roots))
    return found, list(map(visible, warnings))


def audit_path(merged: Merged, locations: Locations) -> str | None:
    text = merged.settings.audit_log
    return text and allowances([Entry(text, "")], locations)[0].anchor


def _restricting(rules: Iterable[PathRule]) -> RuleSet:
    return RuleSet(with_targets(rules), fold_case=sys.platform == "darwin", ignores_case=ignores_case)


def _in_other_projects(
    snapshot: Snapshot, entries: Iterable[Entry], projects: Members
) -> list[tuple[str, Entry]]:
    """A global entry such as `.env` is meant for every project, not only for the current folder."""
    roots = [root for root in projects.roots if root != snapshot.locations.project]
    sources = {layer.source for layer in snapshot.global_layers} if roots else set()
    relative = [entry for entry in entries if entry.source in sources and not FROM_ROOT.match(entry.text)]
    return [(root, entry) for root in roots for entry in relative]


def _host(
    snapshot: Snapshot,
    merged: Merged,
    ignore_paths: list[str],
    agent_paths: Sequence[str],
    write: list[PathRule],
) -> HostRules:
    locations = snapshot.locations
    host = survey(locations, merged.settings.presets)
    own = [PathRule.literal(file.path, BUILT_IN, "its config") for file in snapshot.files]
    own += [PathRule.literal(path, BUILT_IN, "an ignore file") for path in ignore_paths]
    if audit := audit_path(merged, locations):
        rotated = PathRule.parse(
            escape_glob(audit) + ".*", BUILT_IN, base="/", home="/", note="its audit log"
        )
        own += [PathRule.literal(audit, BUILT_IN, "its audit log"), rotated]
    known = {rule.anchor for rule in host.own if not rule.pieces}
    added = (rule for rule in with_targets(own) if rule.pieces or rule.anchor not in known)
    agent_rules = allowances((Entry(path, BUILT_IN) for path in agent_paths), locations)
    agent_rules = [replace(rule, note="the agent's own files") for rule in agent_rules]
    all_own = host.own.plus(*added)
    return replace(
        host,
        own=all_own,
        project_configs=_project_configs(snapshot, all_own, ignore_paths),
        agent_read=RuleSet(follow(agent_rules, write, locations)[0]),
    )


def _project_configs(snapshot: Snapshot, own: RuleSet, ignore_paths: list[str]) -> dict[str, str]:
    """Without those that a symlink makes another of Sandgate's files too, for which no baseline stands."""
    others = [file.path for file in snapshot.files if file.scope is Scope.GLOBAL] + ignore_paths
    taken = set(map(os.path.realpath, others))
    found: dict[str, str] = {}
    for file in snapshot.files:
        real, root = os.path.realpath(file.path), configured_folder(file.path)
        is_only_config = all(rule.note == "its config" and rule.anchor == real for rule in own.matches(real))
        if root and is_only_config and found.setdefault(real, root) != root:
            taken.add(real)
    return {real: root for real, root in found.items() if real not in taken}


def _idle_ignores(snapshot: Snapshot, named: Sequence[str], files: FileRules) -> list[str]:
    in_force = [file for file in snapshot.ignore_files.values() if file in files.ignores]
    # A name is also looked for at the top of the repository around the project, and either will do.
    at_top = {os.path.basename(file.path): file for file in in_force if file.path not in named}
    here = {os.path.basename(path) for path in named}
    found: list[str] = []
    for file in in_force:
        name = os.path.basename(file.path)
        elsewhere = name in at_top and at_top[name].exists if file.path in named else name in here
        if not (file.exists or elsewhere or any(file.versions)):
            missing = f"ignoreFiles names {visible(file.path)}, which is not there, so it hides nothing."
            found.append(Lapse(f"{missing} Create it, or correct the name."))
        found += file.lapses
    return found


def _lost_project(files: FileRules, merged: Merged, project: str) -> list[str]:
    if files.allow_write.match(project):
        return []
    lost = [("allowWrite", "writing")]
    if not files.allow_read.match(project) and all(e.source != DEFAULT for e in merged.entries(ALLOW_READ)):
        lost.append(("allowRead", "reading"))
    return [
        f'{name} is set and has no ".", so {doing} in the project is not allowed outright. '
        'A list replaces its default; add "." to keep it.'
        for name, doing in lost
    ]
