"""Which variables are masked. A denial anywhere wins."""

from fnmatch import fnmatchcase

from ...policy.model import Mask
from ..schema.fields import mask_parts
from ..schema.layers import DENIED_VARIABLES, MASKS, Merged


def masks_of(merged: Merged) -> tuple[Mask, ...]:
    denials: set[str] = set()
    for layer in merged.layers:
        # A mask lists its name as denied too, which is all that remains of one that waits for trust.
        own = {mask_parts(entry)[0] for entry in layer.values.get(MASKS, ())}
        denials |= set(layer.values.get(DENIED_VARIABLES, ())) - own
    masks: dict[str, Mask] = {}
    for entry in merged.entries(MASKS):
        name, hosts = mask_parts(entry.text)
        if not any(fnmatchcase(name, denial) for denial in denials):
            before = masks.get(name, Mask(name, (), entry.source))
            masks[name] = Mask(name, tuple(dict.fromkeys((*before.hosts, *hosts))), before.source)
    return tuple(masks.values())
