"""From a parsed file to checked settings. Every error points at its line and column."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from ...policy.text import shortened
from ..jsonc.parser import Document, dotted
from ..jsonc.text import shown
from .fields import Section
from .protections import ignored
from .unknown_keys import unknown_keys

MAX_UNKNOWN_KEYS = 1000

_WANTED = {
    "bool": "true or false",
    "string": "text in double quotes",
    "float": "a number",
    "int": "a whole number",
    "list": "a list in [ ]",
    "dict": "an object in { }",
    "model": "an object in { }",
}


def validate(
    document: Document, model: type[Section], *, refusals: Mapping[str, str] | None = None
) -> tuple[dict[str, Any], list[str]]:
    """The keys that the file sets, as plain JSON, and warnings.

    With `refusals` every unknown key is an error, and those that it names are told why.
    """
    unknown = list(islice(unknown_keys(document.value, model), MAX_UNKNOWN_KEYS + 1))
    if len(unknown) > MAX_UNKNOWN_KEYS:
        raise document.error((), f"It has over {MAX_UNKNOWN_KEYS:,} unknown keys. Is it the right file?")
    for key in unknown:
        name = dotted(key.keys)
        if refusals and (reason := refusals.get(str(key.keys[-1]))):
            raise document.error(key.keys, f"{name} is refused: {reason}.", at_key=True)
        if meant := key.meant:
            raise document.error(key.keys, f'Unknown key {name}: did you mean "{meant}"?', at_key=True)
        if refusals is not None:
            problem = f"Unknown key {name}. The keys here are {', '.join(key.known)}."
            raise document.error(key.keys, problem, at_key=True)
    try:
        checked = model.model_validate(document.value)
    except ValidationError as failure:
        first = failure.errors()[0]
        keys = tuple(key for key in first["loc"] if key != "[key]")
        raise document.error(keys, f"{dotted(keys) or 'The file'} {_complaint(first)}.") from None
    return checked.model_dump(mode="json", by_alias=True, exclude_unset=True), ignored(
        document.path, [(key.keys, key.value) for key in unknown]
    )


def _complaint(error: ErrorDetails) -> str:
    kind, context = error["type"], error.get("ctx", {})
    if kind == "missing":
        return "is missing. Add it"
    found = shortened(shown(error["input"]), 60)
    if kind == "value_error":
        return f"({found}) {str(context['error']).rstrip('.')}"
    if "expected" in context:
        return f"must be {context['expected']}, not {found}".replace("'", '"')
    if wanted := _WANTED.get(kind.partition("_")[0]):
        return f"must be {wanted}, not {found}"
    return f"{error['msg'].replace('Input should', 'must', 1)}, not {found}"
