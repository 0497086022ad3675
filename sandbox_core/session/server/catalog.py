"""Every operation that a session serves."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property

from .call import Operation
from .operations import OPERATIONS


class Catalog(Mapping[str, Operation]):
    """The session's own. Those for undo, and the agents', load when first asked for: `run` needs none."""

    def __init__(self, of_agents: Callable[[], Iterable[Mapping[str, Operation]]]) -> None:
        self._of_agents = of_agents

    @cached_property
    def _all(self) -> dict[str, Operation]:
        from . import change_operations

        tables = (*self._of_agents(), change_operations.OPERATIONS, OPERATIONS)
        return {name: one for served in tables for name, one in served.items()}

    def __getitem__(self, name: str) -> Operation:
        return OPERATIONS.get(name) or self._all[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)
