"""What one folder's config files last enforced. It is stored outside the project.

The files can change under the user, through git in the sandbox or any program outside it. What they
lose stays in force from here until the user accepts the loss.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from ...locations import Locations
from ..jsonc.text import read_bytes
from ..schema.layers import KEPT, Layer, flatten, nest
from ..schema.models import SandboxFile
from .limits import Limit, as_layers, limits_of, lost_denials
from .record import Wish, stored_wishes, wishes_from
from .storage import Unusable, save_json, stored_json

VERSION = 1


def baseline_path(locations: Locations) -> str:
    return f"{locations.state_dir}/baselines/{locations.key}.json"


@dataclass(frozen=True)
class Baseline:
    limits: frozenset[Limit] = frozenset()
    # In force when a command took them out of the files, as a stash does. They may come back unasked.
    parked: frozenset[Wish] = frozenset()
    # Accepted once, but taken out from outside the sandbox. A command must not bring them back.
    withdrawn: frozenset[Wish] = frozenset()
    is_stored: bool = False
    problem: str | None = None

    @classmethod
    def load(cls, locations: Locations, read: Callable[[str], bytes | None] = read_bytes) -> "Baseline":
        try:
            with stored_json(baseline_path(locations), VERSION, locations, read) as stored:
                if stored is None:
                    return cls()
                for part in stored["limits"]:
                    SandboxFile.model_validate(part)
                limits = limits_of(Layer(KEPT, flatten(part)) for part in stored["limits"])
                return cls(limits, wishes_from(stored["parked"]), wishes_from(stored["withdrawn"]), True)
        except Unusable as why:
            return cls(problem=f"The baseline {why}, so rules that the config lost are not kept.")

    def without(self, limits: Iterable[Limit], withdrawn: Iterable[Wish]) -> "Baseline":
        """After the user has given up those limits, and accepted those wishes."""
        return replace(
            self,
            limits=self.limits.difference(limits),
            withdrawn=self.withdrawn.difference(withdrawn),
            problem=None,
        )

    def save(self, locations: Locations) -> None:
        """Hold `save_lock`."""
        stored = {
            "version": VERSION,
            "project": locations.project,
            "limits": [nest(layer.values) for layer in as_layers(self.limits, KEPT)],
            "parked": stored_wishes(self.parked),
            "withdrawn": stored_wishes(self.withdrawn),
        }
        save_json(baseline_path(locations), stored)


class Baselines:
    """Those of each folder whose files one load reads, by its root."""

    def __init__(self, locations: Locations, read: Callable[[str], bytes | None]) -> None:
        self._locations = locations
        self._read = read
        self._loaded: dict[str, Baseline] = {}
        # The denials that `kept` found to be gone from the files.
        self.lost: set[tuple[str, Limit]] = set()

    def __getitem__(self, root: str) -> Baseline:
        if root not in self._loaded:
            self._loaded[root] = Baseline.load(self._locations.at(root), self._read)
        return self._loaded[root]

    def saved(self, root: str, baseline: Baseline) -> None:
        self._loaded[root] = baseline

    @property
    def roots(self) -> list[str]:
        return list(self._loaded)

    @property
    def problems(self) -> list[str]:
        return [baseline.problem for baseline in self._loaded.values() if baseline.problem]

    def kept(self, root: str, layers: Sequence[Layer], section: str | None) -> tuple[Layer, ...]:
        """The denials that a folder's layers have lost, in one section of the file or in all."""
        before = frozenset(limit for limit in self[root].limits if section in (None, limit.key[0]))
        lost = lost_denials(before, layers)
        self.lost.update((root, limit) for limit in lost)
        return as_layers(lost, KEPT)
