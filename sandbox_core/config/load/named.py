"""Named sandboxes: choosing one, and the rules that its projects bring.

A project's root is what gets allowed. Its limits only ever take away from that, through a fence,
so a project's own file cannot reach a protected path by listing it.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...policy.file_rules import Fence
from ...policy.patterns import PathRule, within
from ...policy.rule_set import RuleSet
from ...policy.types import Entry, Scope
from ..jsonc.text import shown
from ..schema.entry_checks import limit_rule, project_root
from ..schema.layers import DENIED_DOMAINS, Layer, flatten

# A sandbox as sandbox.json spells it, and its file.
Definition = tuple[dict[str, Any], str]


@dataclass
class Members:
    """What the projects of one sandbox add to the file rules."""

    roots: list[str] = field(default_factory=list)
    readable: list[PathRule] = field(default_factory=list)
    writable: list[PathRule] = field(default_factory=list)
    deny_read: list[PathRule] = field(default_factory=list)
    deny_write: list[PathRule] = field(default_factory=list)
    fences: list[Fence] = field(default_factory=list)
    ignore_files: list[tuple[str, str]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def definitions(global_layers: Iterable[Layer]) -> dict[str, Definition]:
    """The strongest file that has a name defines that sandbox."""
    return {
        name: (sandbox, layer.source)
        for layer in global_layers
        for name, sandbox in layer.members("sandboxes").items()
    }


def choose(names: Sequence[str], asked: str | None, default: str | None) -> tuple[str | None, str | None]:
    """The sandbox to use, if any; or why everything is locked."""
    name = asked or default or (names[0] if len(names) == 1 else None)
    if name in names or not (names or name):
        return name, None
    listed = ", ".join(map(shown, names))
    if name is None:
        return None, (
            f"There are several named sandboxes ({listed}) and none is chosen, so everything is locked. "
            "Pass --playpen NAME, or set defaultSandbox."
        )
    origin = "There is no sandbox" if asked else "defaultSandbox names a sandbox that is not there,"
    advice = f"Choose one of {listed}." if names else "Define it under sandboxes in the global config."
    return None, f"{origin} {shown(name)}, so everything is locked. {advice}"


def sandbox_layers(
    name: str, definition: Definition, member_layers: Mapping[str, Sequence[Layer]], home: str
) -> list[Layer]:
    """The sandbox's own settings, and the hosts that its projects deny."""
    sandbox, source = definition
    layers = [Layer(source, flatten({k: v for k, v in sandbox.items() if k != "projects"}), Scope.GLOBAL)]
    for project in sandbox.get("projects", ()):
        for limits, file in _narrowings(name, member_layers[project_root(project, home)]):
            layers.append(Layer(file, {DENIED_DOMAINS: limits.get("deniedDomains", [])}, Scope.PROJECT))
    return layers


def members(
    name: str, definition: Definition, member_layers: Mapping[str, Sequence[Layer]], home: str
) -> Members:
    sandbox, source = definition
    found = Members()
    for project in sandbox.get("projects", ()):
        root = project_root(project, home)
        found.roots.append(root)
        if not os.path.isdir(root):
            found.warnings.append(f"The project {shown(root)} of the sandbox {shown(name)} does not exist.")
        rule = PathRule.parse(project["root"], source, base="/", home=home)
        (found.writable if project["access"] == "read-write" else found.readable).append(rule)
        parts = [(project, source), *_narrowings(name, member_layers[root])]
        found.fences.append(_fence(root, project["access"], parts, home))
        for limits, file in parts:
            for key, rules in (("denyRead", found.deny_read), ("denyWrite", found.deny_write)):
                rules += denials((Entry(text, file) for text in limits.get(key, ())), root, home)
            found.ignore_files += [(root, ignore) for ignore in limits.get("ignoreFiles", ())]
    return found


def denials(entries: Iterable[Entry], base: str, home: str) -> list[PathRule]:
    return [PathRule.parse(entry.text, entry.source, base=base, home=home, deny=True) for entry in entries]


def _narrowings(name: str, layers: Iterable[Layer]) -> Iterator[Definition]:
    for layer in layers:
        if (limits := layer.values.get(("bySandbox", name))) is not None:
            yield limits, layer.source


def _fence(root: str, access: str, parts: Sequence[Definition], home: str) -> Fence:
    readable: list[PathRule] | None = None
    writable: list[PathRule] | None = [] if access == "read-only" else None
    source = parts[0][1]
    for limits, file in parts:
        read, write = (_limit(limits.get(key), file, root, home) for key in ("allowRead", "allowWrite"))
        readable, writable = _both(readable, read), _both(writable, write)
        # What may be written may be read, so a limit on reading alone limits writing too.
        writable = writable if write is not None else _both(writable, read)
        source = source if read is None and write is None else file
    return Fence(
        root,
        source,
        None if readable is None else RuleSet(readable),
        None if writable is None else RuleSet(writable),
    )


def _limit(texts: list[str] | None, source: str, root: str, home: str) -> list[PathRule] | None:
    return None if texts is None else [limit_rule(text, source, root, home) for text in texts]


def _both(first: list[PathRule] | None, second: list[PathRule] | None) -> list[PathRule] | None:
    """What two limits both allow. None is no limit."""
    if first is None or second is None:
        return second if first is None else first
    return _inside(second, first) + _inside(first, second)


def _inside(rules: list[PathRule], limit: list[PathRule]) -> list[PathRule]:
    indexed, globs = RuleSet(limit), {(rule.head, rule.pieces) for rule in limit if rule.pieces}
    return [rule for rule in rules if indexed.match(rule.anchor) or (rule.head, rule.pieces) in globs]


def check_narrowing(name: str, project: dict[str, Any], layers: Sequence[Layer], home: str) -> None:
    """Refuse a project's file that asks for more than the global config gives that project."""
    root = project_root(project, home)
    fence = _fence(root, project["access"], [(project, "")], home)
    writable = None if fence.writable is None else list(fence.writable)
    readable = None if fence.readable is None else [*fence.readable, *(writable or ())]
    for layer in layers:
        limits = layer.values.get(("bySandbox", name), {})
        for key, allowance in (("allowRead", readable), ("allowWrite", writable)):
            rules = _limit(limits.get(key), layer.source, root, home) or []
            inside = set(rules if allowance is None else _inside(rules, allowance))
            for index, rule in enumerate(rules):
                if not within(rule.anchor, root):
                    why = "is a symlink that leads out of the project"
                elif key == "allowWrite" and project["access"] == "read-only":
                    why = f"cannot be written, because the project is read-only in {shown(name)}"
                elif rule not in inside:
                    why = f"is outside what the global config allows this project in {shown(name)}"
                else:
                    continue
                assert layer.document is not None
                problem = f"{key} entry {shown(rule.text)} {why}. A project's file can only narrow."
                raise layer.document.error(("bySandbox", name, key, index), problem)
