"""How a setting is declared, and the tree that forms, flags, trust and the manual read it from."""

import math
import types
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from ...errors import UsageError
from .trust_rules import Waits

Key = tuple[str, ...]


@dataclass(frozen=True)
class SettingFlag:
    """The flag that gives a setting its value. With no `metavar`, it is a switch."""

    name: str
    help: str
    metavar: str = ""
    # Finishes the error "--name takes …".
    takes: str = "plain text"
    # Where the flag accepts other values than the setting's type does.
    choices: tuple[str, ...] = ()
    most: float = math.inf


@dataclass(frozen=True)
class Declaration:
    """What a field says beyond its type, default, title and description."""

    trust: Waits = field(default_factory=Waits)
    flag: SettingFlag | None = None
    # Markdown that follows the description in the manual.
    more: str = ""
    # The error for a file of another scope than the `scope` hint names.
    misplaced: str = ""
    hints: dict[str, Any] = field(default_factory=dict)

    def __call__(self, schema: dict[str, Any]) -> None:
        """pydantic calls this with the field's JSON Schema, of which only the hints are a part."""
        schema.update(self.hints)


def setting(
    default: Any,
    title: str,
    description: str,
    trust: Waits,
    flag: SettingFlag | None = None,
    *,
    more: str = "",
    misplaced: str = "",
    **hints: Any,
) -> Any:
    """The hints: `format` is `path`, `deny-path`, `host`, `command`, `tool`, `credential` or `push`.
    `scope` names the only scope whose file may hold the key. `keys` lists the switches of a map, with
    their descriptions. `unit` is what a number counts.
    """
    declaration = Declaration(trust, flag, more, misplaced, hints)
    return Field(default, title=title, description=description, json_schema_extra=declaration)


def part(default: Any, title: str, description: str, **hints: Any) -> Any:
    """A field of a map's member, such as a named sandbox. The map's trust rule judges the whole member."""
    return setting(default, title, description, Waits(), **hints)


def section(model: type[BaseModel], title: str, description: str) -> Any:
    return Field(default_factory=model, title=title, description=description)


class Kind(Enum):
    SWITCH = auto()
    CHOICE = auto()
    NUMBER = auto()
    TEXT = auto()
    LIST = auto()
    SECTION = auto()
    MAP = auto()


@dataclass(frozen=True)
class Setting:
    kind: Kind
    title: str
    description: str
    annotation: Any
    default: Any = None
    required: bool = False
    # A field that was not declared with `setting` gets the rule under which any change waits.
    declared: Declaration = field(default_factory=Declaration)
    options: tuple[str, ...] = ()
    # A section's settings, by their keys in the file.
    fields: dict[str, "Setting"] = field(default_factory=dict)
    _item: "Setting | None" = None

    @property
    def hints(self) -> dict[str, Any]:
        return self.declared.hints

    @property
    def item(self) -> "Setting":
        """What a list or a map holds."""
        assert self._item
        return self._item

    def below(self, key: str | int) -> "Setting":
        if self.kind is Kind.SECTION:
            return self.fields[str(key)]
        if about := self.hints.get("keys", {}).get(key):
            return replace(self.item, title=str(key), description=about, default=True, declared=Declaration())
        return self.item

    def leaves(self, above: Key = ()) -> Iterator[tuple[Key, "Setting"]]:
        """Each setting in this section and in the sections inside it."""
        for name, inner in self.fields.items():
            if inner.kind is Kind.SECTION:
                yield from inner.leaves((*above, name))
            else:
                yield (*above, name), inner

    def parse(self, text: str) -> str | float:
        """The value to store for what was typed. Raises UsageError with the type's own objection."""
        value: str | float = text
        if self.kind is Kind.NUMBER:
            try:
                value = float(text)
            except ValueError:
                raise UsageError("It must be a number.") from None
        try:
            TypeAdapter(self.annotation).validate_python(value)
        except ValidationError as failure:
            objection = failure.errors()[0]["msg"].removeprefix("Value error, ").removeprefix("Input ")
            raise UsageError(f"It {objection.rstrip('.')}.") from None
        return int(value) if isinstance(value, float) and value.is_integer() else value


def describe(model: type[BaseModel], title: str) -> Setting:
    return _described(model, title, "", Declaration())


def _of(info: FieldInfo, name: str) -> Setting:
    annotation = Annotated[(info.annotation, *info.metadata)] if info.metadata else info.annotation
    declared = info.json_schema_extra if isinstance(info.json_schema_extra, Declaration) else Declaration()
    default = None if info.is_required() or info.default_factory else info.default
    title = info.title or name
    return _described(annotation, title, info.description or "", declared, default, info.is_required())


def _described(
    annotation: Any,
    title: str,
    description: str,
    declared: Declaration,
    default: Any = None,
    required: bool = False,
) -> Setting:
    bare = _bare(annotation)
    origin, arguments = get_origin(bare), get_args(bare)
    extras: dict[str, Any] = {}
    if origin in (list, dict):
        kind = Kind.LIST if origin is list else Kind.MAP
        extras["_item"] = _described(arguments[-1], title, description, declared)
    elif origin is Literal:
        kind, extras["options"] = Kind.CHOICE, arguments
    elif issubclass(bare, Enum):
        kind, extras["options"] = Kind.CHOICE, tuple(member.value for member in bare)
    elif issubclass(bare, BaseModel):
        fields = {info.alias or name: _of(info, name) for name, info in bare.model_fields.items()}
        kind, extras["fields"] = Kind.SECTION, fields
    else:
        kind = Kind.SWITCH if bare is bool else Kind.NUMBER if bare in (int, float) else Kind.TEXT
    return Setting(kind, title, description, annotation, default, required, declared, **extras)


def _bare(annotation: Any) -> Any:
    """The type, without its validators or its `| None`."""
    while get_origin(annotation) in (Annotated, Union, types.UnionType):
        annotation = next(argument for argument in get_args(annotation) if argument is not type(None))
    return annotation
