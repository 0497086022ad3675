"""What the user has accepted from one project's files. It is stored outside the project."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ...errors import ConfigError, SaveError
from ...host.links import with_targets
from ...locations import Locations
from ...policy.patterns import PathRule
from ..jsonc.text import MAX_FILE_BYTES, read_bytes
from ..saving import replace_file
from ..schema.declaration import Key
from ..schema.layers import Layer
from ..schema.models import setting_at
from ..schema.trust_rules import Narrows

VERSION = 1


class Wish(NamedTuple):
    """One setting, or one entry of a list, in a project's file."""

    key: Key
    # As JSON, so that it can be hashed.
    value: str
    # Where a path really leads, if a symlink makes that another place. A new target is a new wish.
    target: str = ""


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
    return {rule.text: rule.anchor for rule in with_targets(rules) if id(rule) not in as_written}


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
        path = record_path(locations)
        try:
            content = read(path)
            if content is None:
                return cls()
            stored = json.loads(content)
            if stored["version"] != VERSION:
                return cls(problem=f"The trust record {path} is from a newer Sandgate, so it is not used.")
            if stored["project"] != locations.project:
                return cls()
            return cls(_wishes_from(stored["accepted"]), _wishes_from(stored["declined"]))
        except (ConfigError, ValueError, KeyError, TypeError, RecursionError):
            return cls(
                problem=f"The trust record {path} is damaged, so it is not used. Run `sandgate trust`."
            )

    def accepting(self, new: Iterable[Wish]) -> "TrustRecord":
        accepted = self.accepted.union(new)
        return TrustRecord(accepted, self.declined - accepted)

    def dropping(self, removed: Iterable[Wish]) -> "TrustRecord":
        gone = frozenset(removed)
        return replace(self, accepted=self.accepted - gone, declined=self.declined | (gone - self.accepted))

    def save(self, locations: Locations) -> None:
        """Hold `save_lock`."""
        stored = {
            "version": VERSION,
            "project": locations.project,
            "accepted": _stored(self.accepted),
            "declined": _stored(self.declined),
        }
        content = json.dumps(stored).encode() + b"\n"
        if len(content) > MAX_FILE_BYTES:
            raise SaveError("The project's files have too many entries to record. Name fewer, wider ones.")
        replace_file(record_path(locations), content, private=True)


def _wishes_from(items: Any) -> frozenset[Wish]:
    return frozenset(
        Wish(tuple(item["key"]), json.dumps(item["value"]), item.get("target", "")) for item in items
    )


def _stored(found: frozenset[Wish]) -> list[dict[str, Any]]:
    return [
        {"key": wish.key, "value": json.loads(wish.value), **({"target": wish.target} if wish.target else {})}
        for wish in sorted(found)
    ]
