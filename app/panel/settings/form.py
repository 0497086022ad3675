"""The lines of one page of Settings: each value, and which file it comes from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from sandbox_core.config.schema.declaration import Kind, Setting
from sandbox_core.policy.types import DEFAULT, Scope
from sandbox_core.protocol.replies import RuleInfo

Keys = tuple[str | int, ...]


class LineRole(Enum):
    GAP = auto()
    HEADING = auto()
    VALUE = auto()
    # The name of a list or a map, which adds to it.
    HOLDER = auto()
    ENTRY = auto()
    # An entry that has a page of its own, such as a named sandbox.
    MEMBER = auto()
    GRANT = auto()


@dataclass(frozen=True)
class File:
    """What one config file sets, in the shape of sandbox.json."""

    path: str
    scope: Scope
    data: dict[str, Any]

    def at(self, keys: Keys) -> Any:
        value: Any = self.data
        for key in keys:
            try:
                value = value[key]
            except (KeyError, IndexError, TypeError):
                return None
        return value


@dataclass(frozen=True)
class FormLine:
    role: LineRole
    title: str
    field: Setting
    keys: Keys = ()
    value: Any = None
    # A file's path, or DEFAULT.
    source: str = ""
    grant: RuleInfo | None = None

    @property
    def identity(self) -> tuple[object, ...]:
        return self.role, self.keys, self.title


def page(root: Setting, keys: Keys, files: Sequence[File], scope: Scope) -> list[FormLine]:
    """`files` run from the weakest to the strongest."""
    field = root
    for key in keys:
        field = field.below(key)
    lines = list(_section(field, keys, files, scope, "" if keys else "General"))
    return lines[1:] if lines and lines[0].role is LineRole.GAP else lines


def grant_lines(root: Setting, grants: Sequence[RuleInfo]) -> list[FormLine]:
    lines = [FormLine(LineRole.GRANT, grant.text, root, (grant.list,), grant=grant) for grant in grants]
    return (
        [FormLine(LineRole.HEADING, "Session grants", root), *lines, FormLine(LineRole.GAP, "", root)]
        if lines
        else []
    )


def _section(
    section: Setting, keys: Keys, files: Sequence[File], scope: Scope, title: str
) -> Iterator[FormLine]:
    needs_heading = True
    for name, field in section.fields.items():
        if field.hints.get("scope", scope) != scope:
            continue
        if field.kind is Kind.SECTION:
            yield from _section(field, (*keys, name), files, scope, field.title)
            needs_heading, title = True, ""
            continue
        if needs_heading:
            yield FormLine(LineRole.GAP, "", section)
            if title:
                yield FormLine(LineRole.HEADING, title, section, keys)
            needs_heading = False
        yield from _lines(field, (*keys, name), files)


def _lines(field: Setting, keys: Keys, files: Sequence[File]) -> Iterator[FormLine]:
    setters = [file for file in files if file.at(keys) is not None]
    if known := field.hints.get("keys"):
        yield FormLine(LineRole.GAP, "", field)
        yield FormLine(LineRole.HEADING, field.title, field, keys)
        for name in known:
            yield from _lines(field.below(name), (*keys, name), files)
    elif field.kind is Kind.MAP:
        yield FormLine(LineRole.HOLDER, field.title, field, keys)
        members = {name: file for file in setters for name in file.at(keys)}
        for name, file in members.items():
            yield FormLine(
                LineRole.MEMBER, name, field.item, (*keys, name), file.at((*keys, name)), file.path
            )
    elif field.kind is Kind.LIST:
        yield FormLine(LineRole.HOLDER, field.title, field, keys)
        for source, entries in [(file.path, file.at(keys)) for file in setters] or [
            (DEFAULT, field.default or [])
        ]:
            for index, entry in enumerate(entries):
                if isinstance(entry, dict):
                    name = str(next(iter(entry.values()), index))
                    yield FormLine(LineRole.MEMBER, name, field.item, (*keys, index), entry, source)
                else:
                    yield FormLine(LineRole.ENTRY, entry, field.item, keys, entry, source)
    elif setters:
        yield FormLine(LineRole.VALUE, field.title, field, keys, setters[-1].at(keys), setters[-1].path)
    else:
        yield FormLine(LineRole.VALUE, field.title, field, keys, field.default, DEFAULT)
