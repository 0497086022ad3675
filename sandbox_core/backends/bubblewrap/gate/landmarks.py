"""The paths that mounts depend on. They are always found, whatever the policy and the host say.

If the kernel ever saw one change, it would drop every mount at or below it.
"""

import stat
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ....policy.patterns import parents


class Landmark(NamedTuple):
    kind: int
    # Only on the way to a mount. Every path walk passes it, so its attributes may be briefly cached.
    passage: bool = False


class Landmarks(dict[str, Landmark]):
    def __init__(self) -> None:
        super().__init__({"/": Landmark(stat.S_IFDIR, passage=True)})

    def add(
        self, points: Iterable[tuple[str, bool]], is_link: Callable[[str], bool] = lambda _: False
    ) -> None:
        """Each is a path, and whether it is a folder. This may be called from any thread."""
        for path, folder in points:
            link = not folder and (self[path].kind == stat.S_IFLNK if path in self else is_link(path))
            self[path] = Landmark(stat.S_IFDIR if folder else stat.S_IFLNK if link else stat.S_IFREG)
            for parent in parents(path):
                if parent in self:
                    break
                self[parent] = Landmark(stat.S_IFDIR, passage=True)
