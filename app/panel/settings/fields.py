"""The config's pydantic models, as a tree that a form can be drawn from."""

import types
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from sandbox_core.errors import UsageError


class Kind(Enum):
    SWITCH = auto()
    CHOICE = auto()
    NUMBER = auto()
    TEXT = auto()
    LIST = auto()
    SECTION = auto()
    MAP = auto()


@dataclass(frozen=True)
class FormField:
    kind: Kind
    title: str
    description: str
    annotation: Any
    default: Any = None
    required: bool = False
    # The model's `format`, `scope` and `keys` hints.
    hints: dict[str, Any] = field(default_factory=dict)
    options: tuple[str, ...] = ()
    # A section's fields, by their keys in the file.
    fields: dict[str, "FormField"] = field(default_factory=dict)
    _item: "FormField | None" = None

    @property
    def item(self) -> "FormField":
        """What a list or a map holds."""
        assert self._item
        return self._item

    def parse(self, text: str) -> str | float:
        """The value to store for what was typed. Raises UsageError with the model's own objection."""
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

    def below(self, key: str | int) -> "FormField":
        return self.fields[str(key)] if self.kind is Kind.SECTION else self.item


def describe(model: type[BaseModel], title: str) -> FormField:
    return _described(model, title, "", {})


def _of(info: FieldInfo, name: str) -> FormField:
    annotation = Annotated[(info.annotation, *info.metadata)] if info.metadata else info.annotation
    hints = dict(info.json_schema_extra) if isinstance(info.json_schema_extra, dict) else {}
    default = None if info.is_required() or info.default_factory else info.default
    title = info.title or name
    return _described(annotation, title, info.description or "", hints, default, info.is_required())


def _described(
    annotation: Any,
    title: str,
    description: str,
    hints: dict[str, Any],
    default: Any = None,
    required: bool = False,
) -> FormField:
    bare = _bare(annotation)
    origin, arguments = get_origin(bare), get_args(bare)
    extras: dict[str, Any] = {}
    if origin in (list, dict):
        kind = Kind.LIST if origin is list else Kind.MAP
        extras["_item"] = _described(arguments[-1], title, description, hints)
    elif origin is Literal:
        kind, extras["options"] = Kind.CHOICE, arguments
    elif issubclass(bare, Enum):
        kind, extras["options"] = Kind.CHOICE, tuple(member.value for member in bare)
    elif issubclass(bare, BaseModel):
        fields = {info.alias or name: _of(info, name) for name, info in bare.model_fields.items()}
        kind, extras["fields"] = Kind.SECTION, fields
    else:
        kind = Kind.SWITCH if bare is bool else Kind.NUMBER if bare in (int, float) else Kind.TEXT
    return FormField(kind, title, description, annotation, default, required, hints, **extras)


def _bare(annotation: Any) -> Any:
    """The type, without its validators or its `| None`."""
    while get_origin(annotation) in (Annotated, Union, types.UnionType):
        annotation = next(argument for argument in get_args(annotation) if argument is not type(None))
    return annotation
