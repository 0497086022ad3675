"""The limits in force. A project's file can lower the user's, and not even trust lets it raise them."""

from ...policy.limits import Limits, Resource, amount
from ..schema.layers import Merged


def lowest_limits(merged: Merged, own: Merged) -> tuple[Limits, dict[str, str], list[str]]:
    """`own` has no project file in it. Also the sources that are not those of `merged`, and warnings."""
    values, sources, warnings = merged.settings.limits.model_dump(), {}, []
    for resource in Resource:
        key, name = ("limits", resource.value), f"limits.{resource}"
        if key in own.scalars and amount(values[resource]) > amount(own.scalars[key]):
            values[resource], sources[name] = getattr(own.settings.limits, resource), own.sources[key]
            warnings.append(
                f"{name} stays {values[resource]}: {merged.sources[key]} can only lower it. "
                f"To raise it, change {own.sources[key]}."
            )
    return Limits(**values), sources, warnings
