"""Which parts of a project's files apply at once, and which wait for the user.

A wish applies unasked only if it is shown to be harmless under the global policy, in every named
sandbox. So a setting that has no trust rule waits.
"""

import hashlib
import json
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ...policy.model import Policy
from ...policy.paths import decide_read, decide_write
from ...policy.protected import protection
from ...policy.types import Action, Entry, Ground, Level, Request
from ..flags import Options
from ..jsonc.text import shown
from ..load.named import definitions
from ..load.snapshot import Snapshot
from ..resolve.file_rules import allowances, is_dot
from ..resolve.policy import build, merge
from ..schema.declaration import Key
from ..schema.grants import meaning
from ..schema.layers import ALLOW_READ, ALLOW_WRITE, Layer, whole
from ..schema.models import SETTINGS, setting_at
from .record import TrustRecord, Wish, wishes


@dataclass(frozen=True)
class Vetted:
    """The project's layers without what waits, and a sentence for each wish that does."""

    layers: tuple[Layer, ...]
    waiting: dict[Wish, str]

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(sorted(self.waiting)).encode()).hexdigest()[:32]


def vet(snapshot: Snapshot, record: TrustRecord) -> Vetted:
    names = definitions(snapshot.global_layers)
    baselines = [_Baseline(snapshot, name) for name in names] or [_Baseline(snapshot, None)]
    layers, waiting = [], {}
    for layer in snapshot.project_layers:
        held: dict[Key, set[str]] = {}
        for wish, value in wishes(layer, snapshot.locations):
            is_entry = isinstance(layer.values[wish.key], list)
            if wish in record.accepted:
                continue
            if not all(
                base.has(wish, value) if is_entry else base.permits(wish.key, value) for base in baselines
            ):
                waiting[wish] = _question(wish, value)
                held.setdefault(wish.key, set()).add(value if is_entry else "")
        values = dict(layer.values)
        for key, entries in held.items():
            # A list stays even if nothing is left in it, because replacing the default narrows.
            if isinstance(values[key], list):
                values[key] = [entry for entry in values[key] if entry not in entries]
            else:
                del values[key]
        layers.append(replace(layer, values=values))
    return Vetted(tuple(layers), waiting)


def _question(wish: Wish, value: Any) -> str:
    what = shown(whole(value)) + (f" (a symlink to {shown(wish.target)})" if wish.target else "")
    return setting_at(wish.key).declared.trust.question(wish.key, value, what)


class _Baseline:
    """The policy with no project file, in one named sandbox or in none."""

    def __init__(self, snapshot: Snapshot, name: str | None) -> None:
        self._snapshot = snapshot
        self._name = name
        self._merged = merge(snapshot, name)
        self._meanings: dict[Key, set[Hashable]] = {}

    def permits(self, key: Key, value: Any) -> bool:
        setting = setting_at(key)
        default = setting.default if key in SETTINGS else setting.below(key[-1]).default
        current = self._merged.scalars.get(key, default)
        return value == current or setting.declared.trust.is_safer(value, current)

    def has(self, wish: Wish, text: str) -> bool:
        """Whether adding this entry to its list would allow nothing new."""
        is_path = wish.key in (ALLOW_READ, ALLOW_WRITE)
        if is_path and self._name is not None and is_dot(text):
            return True
        if meaning(wish.key, text, self._snapshot.locations) in self._listed(wish.key):
            return True
        return is_path and self._covers(wish, text)

    def _listed(self, key: Key) -> set[Hashable]:
        if key not in self._meanings:
            texts = [entry.text for entry in self._merged.entries(key)]
            kept = (text for text in texts if self._name is None or not is_dot(text))
            self._meanings[key] = {meaning(key, text, self._snapshot.locations) for text in kept}
        return self._meanings[key]

    def _covers(self, wish: Wish, text: str) -> bool:
        """Naming a path also outranks a deny, and lifts a protection, so each must already allow it."""
        policy, writing = self._policy, wish.key == ALLOW_WRITE
        action, decide = (Action.WRITE, decide_write) if writing else (Action.READ, decide_read)
        for path in filter(
            None, (allowances([Entry(text, "")], self._snapshot.locations)[0].anchor, wish.target)
        ):
            if decide(policy, Request(action, path, by_shell=False)).ground is not Ground.ALLOWED:
                return False
            if policy.files.host.secrets.below(path) or (writing and protection(policy, path, subtree=True)):
                return False
        return True

    @cached_property
    def _policy(self) -> Policy:
        # A flag can raise the level later, so judge paths at the level where they matter.
        return replace(build(self._snapshot, self._merged, self._name, Options()), level=Level.WRITE)
