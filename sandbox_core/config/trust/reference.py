"""A policy to compare a project's wishes with."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ...policy.model import Policy
from ...policy.paths import decide_read, decide_write
from ...policy.protected import protection
from ...policy.types import Action, Entry, Ground, Level, Request
from ..flags import Options
from ..load.named import definitions
from ..load.snapshot import Snapshot
from ..resolve.file_rules import allowances, is_dot
from ..resolve.policy import build, merge
from ..schema.declaration import Key
from ..schema.grants import meaning
from ..schema.layers import ALLOW_READ, ALLOW_WRITE, Layer
from ..schema.models import SETTINGS, setting_at
from .record import Wish


@dataclass(frozen=True)
class Reference:
    """The global policy with some layers on top, in every named sandbox."""

    snapshot: Snapshot
    layers: tuple[Layer, ...]

    @cached_property
    def sandboxes(self) -> list["_Sandbox"]:
        names: list[str | None] = [*definitions(self.snapshot.global_layers)]
        return [_Sandbox(self.snapshot, name, self.layers) for name in names or [None]]

    def allows(self, wish: Wish, value: Any) -> bool:
        return all(
            one.has(wish, value) if wish.is_entry else one.permits(wish.key, value) for one in self.sandboxes
        )


class _Sandbox:
    """A reference policy in one named sandbox, or in none."""

    def __init__(self, snapshot: Snapshot, name: str | None, above: Sequence[Layer]) -> None:
        self._snapshot = snapshot
        self._name = name
        self._merged = merge(snapshot, name, above)
        self._meanings: dict[Key, set[Hashable]] = {}

    def permits(self, key: Key, value: Any) -> bool:
        current = self._value(key)
        return value == current or setting_at(key).declared.trust.is_safer(value, current)

    def is_looser_than(self, key: Key, value: Any) -> bool:
        current = self._value(key)
        if key[0] == "tools" and current is None:
            # Only a tool that would now run unasked has gained by losing its declaration.
            others = any(other[0] == "tools" and "*" in other[1] for other in self._merged.scalars)
            return (
                others or self._value(("unknownTools",)) == "allow" or bool(self._listed(("allowedTools",)))
            )
        return current != value and not setting_at(key).declared.trust.is_safer(current, value)

    def opens_project(self, key: Key) -> bool:
        files, project = self._policy.files, self._snapshot.locations.project
        return bool(
            files.allow_write.match(project) or (key == ALLOW_READ and files.allow_read.match(project))
        )

    def _value(self, key: Key) -> Any:
        setting = setting_at(key)
        return self._merged.scalars.get(
            key, setting.default if key in SETTINGS else setting.below(key[-1]).default
        )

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
