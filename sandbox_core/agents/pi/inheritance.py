"""What outlives one connection: the flags for the next session, and the limits for a child pi."""

import json

from ...config.flags import Options
from ...locations import CEILING_VARIABLE
from ...policy.model import Policy
from ...policy.types import Level

_OFF = ("--no-sandbox", "--dangerously-bypass-approvals-and-sandbox")
# A child's level is its own, under the ceiling. It may run in another folder, where `../x` is another place.
_NOT_FOR_CHILDREN = (*_OFF, "--sandbox", "--add-dir")


def resumed_flags(typed: list[str], options: Options, policy: Policy) -> list[str]:
    """If the session dies, the next must be no looser. Each of `typed` is one word, as `--name=value`."""
    flags = _without(typed, ("--no-sandbox",) if options.enabled else ())
    if policy.confined and (options.level or options.enabled):
        flags.append(f"--sandbox={policy.level}")
    if options.sandbox:
        flags.append(f"--playpen={options.sandbox}")
    return flags


def child_environment(flags: list[str], policy: Policy | None) -> dict[str, str]:
    """With no policy, or a locked one, a child gets the strictest level."""
    if policy is None or (policy.enabled and policy.locked):
        level = Level.READ
    else:
        level = policy.level if policy.enabled else Level.YOLO
    return {CEILING_VARIABLE: level, "SANDGATE_PI_FLAGS": json.dumps(_without(flags, _NOT_FOR_CHILDREN))}


def _without(flags: list[str], names: tuple[str, ...]) -> list[str]:
    return [flag for flag in flags if flag.partition("=")[0] not in names]
