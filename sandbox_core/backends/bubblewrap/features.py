"""Which of the two holding mechanisms a sandbox has."""

from collections.abc import Mapping
from dataclasses import dataclass

from ...errors import UsageError

WITHOUT_VARIABLE = "SANDGATE_WITHOUT"


@dataclass(frozen=True)
class Features:
    # The FUSE gate holds reads.
    gated: bool = True
    # The seccomp guard holds writes and connections.
    guarded: bool = True


def switched_off(environ: Mapping[str, str]) -> set[str]:
    """`SANDGATE_WITHOUT=fuse,listener` tries the fallbacks on a machine that does not need them."""
    names = {name.strip() for name in environ.get(WITHOUT_VARIABLE, "").split(",")} - {""}
    if unknown := names - {"fuse", "listener", "native"}:
        raise UsageError(f"{WITHOUT_VARIABLE} takes fuse, listener and native, not {min(unknown)!r}.")
    return names


def wanted_features(environ: Mapping[str, str]) -> Features:
    names = switched_off(environ)
    return Features(gated="fuse" not in names, guarded="listener" not in names)
