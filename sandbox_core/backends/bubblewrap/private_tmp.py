"""The session's own /tmp and /var/tmp.

Each is a stand-in folder on the host, mounted over the real one. A name directly in it stays the
host's if the project or an allow rule lies there: it is mounted on a placeholder. Such a name
remains the host's for the rest of the session, so that a revoked path asks again and does not
quietly turn into another file.
"""

import contextlib
import os
import re
import stat
import threading
from collections.abc import Iterable, Iterator, Mapping
from itertools import count

from ...errors import BackendError
from ...linux import syscalls
from ...locations import make_private_folder
from ...policy.model import Policy
from ...policy.patterns import within
from ...policy.scratch import TEMP_ROOTS, stand_in
from .plan import opening_rules

# Of the host's names that a glob such as /tmp/pi-bash-* matches, only the newest are mounted.
MAX_GLOB_MATCHES = 64

_IN_TEXT = re.compile(rf"(?<![\w./-])(?:{'|'.join(TEMP_ROOTS)})/[\w.@+-]+")


def private_roots(policy: Policy) -> dict[str, str]:
    """Each root that this policy keeps private, with its stand-in."""
    return {
        root: stand_in(policy.private_temp, root)
        for root in TEMP_ROOTS
        if os.path.isdir(root) and os.path.realpath(root) == root and not _wants_hosts(policy, root)
    }


def _wants_hosts(policy: Policy, root: str) -> bool:
    files = policy.files
    whole = [rule for rule in opening_rules(policy) if rule.anchor == root and rule.head in ("", f"{root}/")]
    inside = within(root, policy.project) or within(root, policy.home)
    return bool(whole or inside or files.allow_write.match(root))


def top_of(path: str) -> str | None:
    """The name directly in a temp root that `path` is, or lies below."""
    for root in TEMP_ROOTS:
        if path.startswith(f"{root}/"):
            end = path.find("/", len(root) + 1)
            return path if end < 0 else path[:end]
    return None


class PrivateTmp:
    # One for all, since two backends of one project lay out the same folders.
    _lock = threading.Lock()

    def __init__(self) -> None:
        # Replaced and never changed, since the guards read them without the lock.
        self._named: frozenset[str] = frozenset()
        self._prefixes: tuple[str, ...] = ()
        self._listings: dict[str, tuple[object, list[str]]] = {}
        self._placeholders: dict[str, tuple[int, str]] = {}

    def keep_for(self, policy: Policy) -> None:
        rules = list(opening_rules(policy))
        places = (policy.project, policy.home, policy.private_temp, *(f.root for f in policy.files.fences))
        self.keep([*places, *(rule.anchor for rule in rules)])
        heads = (
            rule.head for rule in rules if rule.anchor in TEMP_ROOTS and rule.head[len(rule.anchor) + 1 :]
        )
        with self._lock:
            self._prefixes = tuple(dict.fromkeys((*self._prefixes, *heads)))

    def keep(self, paths: Iterable[str]) -> None:
        """Leave these paths the host's."""
        with self._lock:
            self._named = self._named.union(filter(None, map(top_of, paths)))

    def is_hosts(self, top: str) -> bool:
        return top in self._named or top.startswith(self._prefixes)

    def on_host(self, roots: Mapping[str, str], path: str) -> str:
        """Where a sandbox with these private roots keeps `path`. No symlink is followed."""
        if not path.startswith(TEMP_ROOTS):
            return path
        top = top_of(path)
        root = top.rpartition("/")[0] if top else path
        if root not in roots or (top and self.is_hosts(top)):
            return path
        return roots[root] + path[len(root) :]

    def hidden_in(self, roots: Mapping[str, str], text: str) -> list[str]:
        """The names in a text that the host has, and that the sandbox lacks."""
        named = dict.fromkeys(_IN_TEXT.findall(text))
        return [
            top for top in named if os.path.lexists(top) and not os.path.lexists(self.on_host(roots, top))
        ]

    def lay_out(self, roots: Mapping[str, str]) -> list[str]:
        """Make the stand-ins and their placeholders. Return the host's names that must be mounted."""
        tops = []
        with self._lock:
            for root, folder in roots.items():
                named = (top for top in self._named if top.rpartition("/")[0] == root)
                try:
                    tops += self._place_all(folder, root, {*named, *self._matches(root)})
                except OSError as error:
                    problem = f"Cannot make a private {root} in {folder}: {error.strerror}."
                    raise BackendError(f"{problem} Fix that, or set allowSystemTemp.") from None
        return tops

    def _matches(self, root: str) -> list[str]:
        prefixes = tuple(prefix for prefix in self._prefixes if prefix.startswith(f"{root}/"))
        if not prefixes:
            return []
        state = (os.stat(root).st_mtime_ns, prefixes)
        if self._listings.get(root, (None,))[0] != state:
            newest = sorted(_own_entries(root, prefixes))[-MAX_GLOB_MATCHES:]
            self._listings[root] = (state, [path for _, path in newest])
        return self._listings[root][1]

    def _place_all(self, folder: str, root: str, tops: set[str]) -> list[str]:
        earlier = {top for top in self._placeholders if top.startswith(f"{root}/")}
        descriptor = _open_stand_in(folder)
        try:
            for top in tops | earlier:
                self._place(descriptor, top, _shape(top) if top in tops else None)
        finally:
            os.close(descriptor)
        return [top for top in tops if top in self._placeholders]

    def _place(self, folder: int, top: str, wanted: tuple[int, str] | None) -> None:
        name = top.rpartition("/")[2]
        if wanted and wanted[0] not in (stat.S_IFDIR, stat.S_IFREG, stat.S_IFLNK):
            wanted = None  # A socket or a pipe. The guard reaches those on the host.
        present, placed = _shape(name, folder), self._placeholders.pop(top, None)
        if present and (present != wanted or not placed):
            _clear(folder, name, present[0], is_placeholder=present == placed)
            present = None
        if wanted and not present:
            _make(folder, name, *wanted)
        if wanted:
            self._placeholders[top] = wanted


def _own_entries(root: str, prefixes: tuple[str, ...]) -> Iterator[tuple[int, str]]:
    for name in os.listdir(root):
        if (path := f"{root}/{name}").startswith(prefixes):
            with contextlib.suppress(FileNotFoundError):
                if (found := os.lstat(path)).st_uid == os.getuid():
                    yield found.st_mtime_ns, path


def _shape(path: str, folder: int | None = None) -> tuple[int, str] | None:
    """Its kind, and its target if it is a symlink."""
    try:
        kind = stat.S_IFMT(os.lstat(path, dir_fd=folder).st_mode)
        return kind, os.readlink(path, dir_fd=folder) if kind == stat.S_IFLNK else ""
    except FileNotFoundError:
        return None


def _open_stand_in(folder: str) -> int:
    """Commands may change or remove it, so no symlink is followed, and it is mended if need be."""
    shape = _shape(folder)
    if shape and shape[0] != stat.S_IFDIR:
        os.unlink(folder)
    if shape != (stat.S_IFDIR, ""):
        make_private_folder(os.path.dirname(folder))
        os.mkdir(folder)
    flags = os.O_PATH | os.O_DIRECTORY
    descriptor = syscalls.openat2(syscalls.AT_FDCWD, folder, flags, syscalls.RESOLVE_NO_SYMLINKS)
    # Programs check for the usual mode. The folder above keeps other users out.
    if stat.S_IMODE(os.fstat(descriptor).st_mode) != 0o1777:
        os.chmod(f"/proc/self/fd/{descriptor}", 0o1777)
    return descriptor


def _clear(folder: int, name: str, kind: int, *, is_placeholder: bool) -> None:
    """What a command had put there is kept under another name."""
    if kind == stat.S_IFDIR:
        with contextlib.suppress(OSError):  # It is not empty.
            os.rmdir(name, dir_fd=folder)
            return
    elif is_placeholder:
        os.unlink(name, dir_fd=folder)
        return
    names = (f"{name[:200]}.private{number or ''}" for number in count())
    aside = next(other for other in names if not _shape(other, folder))
    os.rename(name, aside, src_dir_fd=folder, dst_dir_fd=folder)


def _make(folder: int, name: str, kind: int, target: str) -> None:
    if kind == stat.S_IFDIR:
        os.mkdir(name, dir_fd=folder)
    elif kind == stat.S_IFLNK:
        os.symlink(target, name, dir_fd=folder)
    else:
        os.mknod(name, stat.S_IFREG | 0o600, dir_fd=folder)
