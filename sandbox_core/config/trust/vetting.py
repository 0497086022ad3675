"""Which parts of a project's files apply at once, and which wait for the user.

A wish applies unasked only if it is shown to be harmless under the global policy, in every named
sandbox, and under what the files last enforced. So a setting that has no trust rule waits. What
the files have lost since then still applies, unless the policy is no looser without it.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..jsonc.text import shown
from ..load.ignore_files import Patterns
from ..load.snapshot import Snapshot
from ..resolve.file_rules import is_dot
from ..schema.declaration import Key
from ..schema.layers import ALLOW_READ, ALLOW_WRITE, KEPT, Layer, whole
from ..schema.models import setting_at
from .baseline import Baseline, Baselines
from .ignore_baseline import losses
from .limits import Limit, as_layers, limits_of
from .record import TrustRecord, Wish, wishes
from .reference import Reference


@dataclass(frozen=True)
class Vetted:
    """The project's layers without what waits, and with what they lost."""

    layers: tuple[Layer, ...] = ()
    # A sentence for each wish that waits.
    waiting: dict[Wish, str] = field(default_factory=dict)
    # What is gone from the files and still applies, with the root of those files.
    lost: frozenset[tuple[str, Limit]] = frozenset()
    # The next baseline of the project's own files, and the wishes in them that apply.
    limits: frozenset[Limit] = frozenset()
    applied: frozenset[Wish] = frozenset()
    # A sentence for each way in which an ignore file came to hide less, and those files as they are now.
    lost_lines: tuple[str, ...] = ()
    ignore_files: tuple[tuple[str, Patterns], ...] = ()

    @property
    def digest(self) -> str:
        shown_changes = [sorted(self.waiting), sorted(self.lost), *self.ignore_files]
        return hashlib.sha256(json.dumps(shown_changes).encode()).hexdigest()[:32]

    def removals(self) -> list[str]:
        """A sentence for each loss. The wish for another value speaks for the one that it replaces."""
        replaced = {wish.key for wish in self.waiting}
        limits = sorted({limit for _, limit in self.lost})
        return [*(limit.question() for limit in limits if limit.key not in replaced), *self.lost_lines]


def vet(snapshot: Snapshot, record: TrustRecord, baselines: Baselines) -> Vetted:
    inherited, main = Reference(snapshot, ()), snapshot.main
    vetted = Vetted(snapshot.shared_layers, lost=frozenset(baselines.lost))
    if main and main.verified:
        folder = _Folder(inherited, record, main.root, baselines[main.root])
        vetted = folder.vet(snapshot.shared_layers, replace(vetted, layers=()))
    root = snapshot.locations.project
    vetted = _Folder(inherited, record, root, baselines[root]).vet(snapshot.project_layers, vetted)
    loosened = [file for file in snapshot.ignore_files.values() if len(file.versions) > 1]
    return replace(
        vetted,
        lost_lines=tuple(sentence for file in loosened for sentence in losses(file, root)),
        ignore_files=tuple((file.path, file.patterns) for file in loosened),
    )


@dataclass(frozen=True)
class _Folder:
    """Judges the files of the project, or those of its main worktree."""

    inherited: Reference
    record: TrustRecord
    root: str
    baseline: Baseline

    def vet(self, layers: Sequence[Layer], below: Vetted) -> Vetted:
        snapshot = self.inherited.snapshot
        before = Reference(snapshot, _stacked(below.layers, as_layers(self.baseline.limits, KEPT)))
        passed, waiting, applied = [], dict(below.waiting), set()
        for layer in layers:
            held = set()
            for wish, value in wishes(layer, snapshot.locations):
                unchanged = not before.layers or wish in self.baseline.parked
                if self._is_accepted(wish) or (
                    self.inherited.allows(wish, value) and (unchanged or before.allows(wish, value))
                ):
                    applied.add(wish)
                else:
                    waiting[wish] = _question(wish, value)
                    held.add((wish.key, wish.value))
            passed.append(_without(layer, held))

        now = Reference(snapshot, _stacked(below.layers, passed))
        present = limits_of(passed)
        lost = {
            limit
            for limit in self.baseline.limits - present
            if not limit.is_denial and self._is_missed(limit, passed, before, now)
        }
        kept = [self._still_allowed(layer) for layer in as_layers(lost, KEPT)]
        overruled = {limit.key for limit in lost}
        return Vetted(
            _stacked(below.layers, [*passed, *kept]),
            waiting,
            below.lost.union((self.root, limit) for limit in lost),
            frozenset(lost).union(limit for limit in present if limit.key not in overruled),
            frozenset(applied),
        )

    def _is_accepted(self, wish: Wish) -> bool:
        return wish in self.record.accepted and wish not in self.baseline.withdrawn

    def _is_missed(self, limit: Limit, layers: list[Layer], before: Reference, now: Reference) -> bool:
        """Whether the policy could be looser without a value or an allow list that the files had."""
        if limit.key in (ALLOW_READ, ALLOW_WRITE):
            if any(limit.key in layer.values for layer in layers) or any(map(is_dot, limit.value)):
                return False
            return any(
                new.opens_project(limit.key) and not old.opens_project(limit.key)
                for old, new in zip(before.sandboxes, now.sandboxes, strict=True)
            )
        layer = Layer(KEPT, {limit.key: limit.value})
        return bool(self._still_allowed(layer).values) and any(
            sandbox.is_looser_than(limit.key, limit.value) for sandbox in now.sandboxes
        )

    def _still_allowed(self, layer: Layer) -> Layer:
        """What is kept must not widen the policy: a grant ends with its entry, and trust can be withdrawn."""
        held = {
            (wish.key, wish.value)
            for wish, value in wishes(layer, self.inherited.snapshot.locations)
            if not self.inherited.allows(wish, value) and (wish.is_entry or wish not in self.record.accepted)
        }
        return _without(layer, held)


def _without(layer: Layer, held: set[tuple[Key, str]]) -> Layer:
    values = dict(layer.values)
    for key in {key for key, _ in held}:
        # A list stays even if nothing is left in it, because replacing the default narrows.
        if isinstance(values[key], list):
            values[key] = [entry for entry in values[key] if (key, json.dumps(entry)) not in held]
        else:
            del values[key]
    return replace(layer, values=values)


def _stacked(shared: Sequence[Layer], own: Sequence[Layer]) -> tuple[Layer, ...]:
    """The main worktree's "." only restates the default, which a list of this one's replaces."""
    keys: list[Key] = [key for key in (ALLOW_READ, ALLOW_WRITE) if any(key in layer.values for layer in own)]

    def undotted(layer: Layer) -> Layer:
        dots = {(key, json.dumps(text)) for key in keys for text in layer.values.get(key, ()) if is_dot(text)}
        return _without(layer, dots)

    return (*map(undotted, shared), *own)


def _question(wish: Wish, value: Any) -> str:
    what = shown(whole(value))
    if wish.target:
        what += f" ({'here' if value.startswith('..') else 'a symlink to'} {shown(wish.target)})"
    return setting_at(wish.key).declared.trust.question(wish.key, value, what)
