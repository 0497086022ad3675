"""A setting's value in words, with its unit."""

from sandbox_core.config.schema.declaration import Setting
from sandbox_core.policy.types import Level

from ...text import counted

_LEVELS = {level.value: level.long_name for level in Level}


def value_text(value: object) -> str:
    """As it is typed."""
    if isinstance(value, bool):
        return "on" if value else "off"
    return "unset" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def value_words(field: Setting, value: object) -> str:
    if isinstance(value, str) and _LEVELS.keys() <= set(field.options):
        return _LEVELS.get(value, value)
    if field.hints.get("unit") == "seconds" and isinstance(value, int | float):
        return _span(value)
    return value_text(value)


def _span(seconds: float) -> str:
    if not seconds:
        return "no limit"
    for length, unit in ((3600, "hour"), (60, "minute"), (1, "second")):
        if seconds % length == 0:
            return counted(int(seconds // length), unit)
    return f"{seconds:g} seconds"
