"""What the user has accepted from one project's files. It is stored outside the project.

A repository's worktrees share the main one's record.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ...host.links import with_targets
from ...locations import Locations
from ...policy.patterns import PathRule, within
from ..jsonc.text import read_bytes
from ..load.worktrees import sharing
from ..saving import replace_file
from ..schema.declaration import Key, Kind
from ..schema.entry_checks import FROM_ROOT
from ..schema.layers import Layer
from ..schema.models import SETTINGS, setting_at
from ..schema.trust_rules import Narrows
from .storage import Unusable, save_json, stored_json

VERSION = 1


class Wish(NamedTuple):
    """One setting, or one entry of a list, in a project's file."""

    key: Key
    # As JSON, so that it can be hashed.
    value: str
    # Where a path really leads, if a symlink or a linked worktree makes that another place.
    # A new target is a new wish.
    target: str = ""

    @property
    def is_entry(self) -> bool:
        return setting_at(self.key).kind is Kind.LIST


def wishes(layer: Layer, locations: Locations) -> Iterator[tuple[Wish, Any]]:
    """Each part of a layer that might widen the policy, with its value."""
    for key, value in layer.values.items():
        setting = setting_at(key)
        if isinstance(setting.declared.trust, Narrows):
            continue
        items = value if isinstance(value, list) else [value]
        targets = _targets(items, locations) if setting.hints.get("format") == "path" else {}
        for item in items:
            yield Wish(key, json.dumps(item), targets.get(item, "") if targets else ""), item


def wish_set(layers: Iterable[Layer], locations: Locations) -> set[Wish]:
    return {wish for layer in layers for wish, _ in wishes(layer, locations)}


def added(before: Iterable[Wish], after: Iterable[Wish]) -> set[Wish]:
    """What an edit wrote. A symlink that moved meanwhile is not part of the edit."""
    written = {(wish.key, wish.value) for wish in before}
    return {wish for wish in after if (wish.key, wish.value) not in written}


def _targets(texts: list[str], locations: Locations) -> dict[str, str]:
    rules = [PathRule.parse(text, "", base=locations.project, home=locations.home) for text in texts]
    as_written = set(map(id, rules))
    linked = {rule.text: rule.anchor for rule in with_targets(rules) if id(rule) not in as_written}
    return _beside_worktree(rules, locations) | linked


def _beside_worktree(rules: list[PathRule], locations: Locations) -> dict[str, str]:
    """`../data` is another place in each worktree, so trust in it is not shared."""
    leaving = {
        rule.text: rule.anchor
        for rule in rules
        if not FROM_ROOT.match(rule.text) and not within(rule.anchor, locations.project)
    }
    return leaving if leaving and sharing(locations) is not locations else {}


def record_path(locations: Locations) -> str:
    return f"{locations.state_dir}/trust/{locations.key}.json"


@dataclass(frozen=True)
class TrustRecord:
    accepted: frozenset[Wish] = frozenset()
    # Removed while they were still waiting. Undoing that removal must not accept them.
    declined: frozenset[Wish] = frozenset()
    # Why the stored record could not be used. Then nothing counts as accepted.
    problem: str | None = None

    @classmethod
    def load(cls, locations: Locations, read: Callable[[str], bytes | None] = read_bytes) -> "TrustRecord":
        main = sharing(locations)
        shared = cls._load_one(main, read)
        if main is locations:
            return shared
        # A linked worktree has a record of its own if it was trusted as a project by itself.
        own = cls._load_one(locations, read)
        accepted = shared.accepted.union(_placed(wish, locations) for wish in own.accepted)
        return cls(accepted, (shared.declined | own.declined) - accepted, shared.problem or own.problem)

    @classmethod
    def _load_one(cls, locations: Locations, read: Callable[[str], bytes | None]) -> "TrustRecord":
        try:
            with stored_json(record_path(locations), VERSION, locations, read) as stored:
                return (
                    cls(wishes_from(stored["accepted"]), wishes_from(stored["declined"])) if stored else cls()
                )
        except Unusable as why:
            return cls(problem=f"The trust record {why}, so it is not used.")

    def accepting(self, new: Iterable[Wish]) -> "TrustRecord":
        accepted = self.accepted.union(new)
        return TrustRecord(accepted, self.declined - accepted)

    def dropping(self, removed: Iterable[Wish]) -> "TrustRecord":
        gone = frozenset(removed)
        return replace(self, accepted=self.accepted - gone, declined=self.declined | (gone - self.accepted))

    def save(self, locations: Locations) -> None:
        """Hold `save_lock`."""
        main = sharing(locations)
        stored = {
            "version": VERSION,
            "project": main.project,
            "accepted": stored_wishes(self.accepted),
            "declined": stored_wishes(self.declined),
        }
        save_json(record_path(main), stored)
        if main is not locations:
            replace_file(record_path(locations), None)


def _placed(wish: Wish, locations: Locations) -> Wish:
    text = json.loads(wish.value)
    is_path = wish.key in SETTINGS and SETTINGS[wish.key].hints.get("format") == "path"
    if wish.target or not is_path or not isinstance(text, str):
        return wish
    rule = PathRule.parse(text, "", base=locations.project, home=locations.home)
    return wish._replace(target=_beside_worktree([rule], locations).get(text, ""))


def wishes_from(items: Any) -> frozenset[Wish]:
    return frozenset(
        Wish(tuple(item["key"]), json.dumps(item["value"]), item.get("target", "")) for item in items
    )


def stored_wishes(found: frozenset[Wish]) -> list[dict[str, Any]]:
    return [
        {"key": wish.key, "value": json.loads(wish.value), **({"target": wish.target} if wish.target else {})}
        for wish in sorted(found)
    ]
