"""Entries that are symlinks. Decisions use resolved paths, so such an entry needs its target too."""

import contextlib
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from ..errors import UsageError
from ..policy.patterns import PathRule, within

_MAX_LINKS = 40

# What macOS joins to its system volume from the data volume, as /usr/share/firmlinks lists it.
_FIRMLINKS = (
    "AppleInternal|Applications|Library|Users|Volumes|cores|opt|private|usr/(?:local|libexec/cups|share/snmp)"
    "|System/Library/(?:Assets|AssetsV2|Caches|PreinstalledAssets|PreinstalledAssetsV2|Speech)"
)
_MACOS_PREFIX = rf"/\.nofollow|/\.resolve/[^/]+|/System/Volumes/Data(?=/(?:{_FIRMLINKS})(?:/|\Z))"
_MACOS_PREFIXES = re.compile(rf"(?:(?:{_MACOS_PREFIX})(?=/|\Z))+", re.IGNORECASE)


def usual_spelling(path: str) -> str:
    """macOS has other names for every path, which are no symlinks. `path` is absolute and normal."""
    if sys.platform == "darwin" and (prefix := _MACOS_PREFIXES.match(path)):
        return path[prefix.end() :] or "/"
    return path


def real_path(path: str) -> str:
    """The name by which the policy knows a file. Raises UsageError if none can be told."""
    real = usual_spelling(os.path.realpath(path))
    if sys.platform == "darwin" and within(real.lower(), "/.vol"):
        raise UsageError("A path under /.vol names a file by its number. Use the file's own path.")
    return real


class _Resolver:
    """`realpath` that also reports the links it went through, and looks at each folder once."""

    def __init__(self) -> None:
        self.resolve = cache(self._resolve)

    def _resolve(self, path: str, depth: int = 0) -> tuple[str, tuple[str, ...]]:
        folder, name = os.path.split(path)
        if folder == path or depth > _MAX_LINKS:
            return path, ()
        real_folder, links = self.resolve(folder, depth)
        here = usual_spelling(os.path.normpath(os.path.join(real_folder, name)))
        try:
            target = os.readlink(here)
        except OSError:
            return here, links
        real, further = self.resolve(os.path.join(real_folder, target), depth + 1)
        return real, (*links, here, *further)


def with_targets(rules: Iterable[PathRule]) -> list[PathRule]:
    """For deny lists: each rule under the name as written, its target, and every link between."""
    resolver = _Resolver()
    found = []
    for rule in rules:
        found.append(rule)
        real, links = resolver.resolve(rule.anchor)
        if links or real != rule.anchor:
            names = dict.fromkeys([*_names_on_the_way(rule.anchor, links), real])
            found += [rule.moved_to(name) for name in names if name != rule.anchor]
    return found


def _names_on_the_way(path: str, links: Iterable[str]) -> Iterator[str]:
    """Whoever could replace a link in the middle of a chain would choose what the first name means."""
    for link in links:
        if within(path, link):
            yield path
            with contextlib.suppress(OSError):
                target = os.path.join(os.path.dirname(link), os.readlink(link))
                path = os.path.normpath(target + path[len(link) :])


def followed(rules: Iterable[PathRule], writable_roots: Sequence[str]) -> tuple[list[PathRule], list[str]]:
    """For allow lists: as `with_targets`, but a link that the agent could have made leads nowhere new.

    Otherwise `ln -s ~ out` would turn an entry for `./out` into one for the home folder.
    """
    resolver = _Resolver()
    found, warnings = [], []
    for rule in rules:
        found.append(rule)
        real, links = resolver.resolve(rule.anchor)
        if real == rule.anchor:
            continue
        around = [root for root in writable_roots for link in links if link != root and within(link, root)]
        if all(within(real, root) for root in around):
            found.append(rule.moved_to(real))
        else:
            warnings.append(
                f"{rule.text} is a symlink that the agent could change, so it is not followed. "
                f"To allow its target, name {real}."
            )
    return found, warnings
