"""What a repository's index says of a file, and the content that it has staged.

A command can forge all of a git folder. So the host's git reads it through a repository of our own
making, which has none of its config, and links only to files that the command may read too.
"""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ....host.git_program import parse_config, run_git
from ....host.git_repository import Repository, small_text
from ....linux.fuse import host
from ....linux.fuse.protocol import SECOND
from ....policy.decide import decide
from ....policy.model import Policy
from ....policy.types import Action, Request

MAX_STAGED_BYTES = 64 * 1024 * 1024

_BEFORE_PATH = re.compile(rb"([0-7]{6}) ([0-9a-f]{40}|[0-9a-f]{64}) \d\t\Z")
_AFTER_PATH = re.compile(
    rb"  ctime: (\d+):(\d+)\n  mtime: (\d+):(\d+)\n"
    rb"  dev: \d+\tino: (\d+)\n  uid: (\d+)\tgid: (\d+)\n  size: (\d+)"
)
_LONGEST_BEFORE_PATH = 74
_SMALL_BLOB_BYTES, _MOST_SMALL_BLOBS = 8192, 2048

# After a clone, each run of git compares the content of every file, until one writes the index.
_small_blobs: dict[tuple[Policy, Repository, str], bytes] = {}


class Tracked(NamedTuple):
    """A file as git last saw it. The times are in nanoseconds."""

    mode: int
    blob: str
    changed: int
    modified: int
    inode: int
    owner: tuple[int, int]
    # 0 if git wants to compare the content next time.
    size: int


class GitIndex:
    """Raises OSError if the command could not read it. `workspace` is a folder that no sandbox reaches."""

    def __init__(self, policy: Policy, repository: Repository, workspace: str) -> None:
        self._policy, self._repository, self._workspace = policy, repository, workspace
        found = host.status(self._readable(f"{repository.git_folder}/index"))
        self._version = (repository, found.st_ino, found.st_ctime_ns)

    def __hash__(self) -> int:
        return hash(self._version)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, GitIndex) and self._version == other._version

    def entry(self, path: str) -> Tracked | None:
        listing, name = _listing(self), self._name(path)
        if (start := listing.find(b"\t" + name + b"\0") + 1) == 0:
            return None
        before = _BEFORE_PATH.search(listing[max(start - _LONGEST_BEFORE_PATH, 0) : start])
        after = _AFTER_PATH.match(listing, start + len(name) + 1)
        if not (before and after):
            return None
        changed, changed_part, modified, modified_part, inode, user, group, size = map(int, after.groups())
        times = (changed * SECOND + changed_part, modified * SECOND + modified_part)
        return Tracked(int(before[1], 8), before[2].decode(), *times, inode, (user, group), size)

    def has_below(self, folder: str) -> bool:
        return b"\t" + self._name(folder) + b"/" in _listing(self)

    def content(self, tracked: Tracked) -> bytes:
        key = (self._policy, self._repository, tracked.blob)
        if (content := _small_blobs.get(key)) is None:
            content = _content(self, tracked.blob)
            if len(_small_blobs) >= _MOST_SMALL_BLOBS:
                _small_blobs.clear()
            if len(content) <= _SMALL_BLOB_BYTES:
                _small_blobs[key] = content
        return content

    def _name(self, path: str) -> bytes:
        return os.fsencode(os.path.relpath(path, self._repository.work_tree))

    def _readable(self, path: str) -> str:
        if not decide(self._policy, Request(Action.READ, path)).allowed:
            raise PermissionError(path)
        return path

    def list_files(self) -> bytes:
        folder = self._repository.git_folder
        names = ["index", *(name for name in os.listdir(folder) if name.startswith("sharedindex."))]
        # Without these, git would need the trees to spell out a sparse index.
        sparse = ("-c", "core.sparseCheckout", "-c", "core.sparseCheckoutCone", "-c", "index.sparse")
        return self._git(folder, names, [*sparse, "ls-files", "--sparse", "--stage", "--debug", "-z"])

    def read_blob(self, blob: str) -> bytes:
        folder, names = self._repository.common_folder, [f"objects/{blob[:2]}/{blob[2:]}"]
        if not os.path.exists(f"{folder}/{names[0]}"):
            packs = (
                name for name in os.listdir(f"{folder}/objects/pack") if name.endswith((".pack", ".idx"))
            )
            names = [f"objects/pack/{name}" for name in packs]
        if int(self._git(folder, names, ["cat-file", "-s", blob])) > MAX_STAGED_BYTES:
            raise PermissionError(blob)
        return self._git(folder, names, ["cat-file", "blob", blob])

    def _git(self, folder: str, names: Sequence[str], arguments: Sequence[str]) -> bytes:
        with self._empty_repository() as own, contextlib.ExitStack() as opened:
            descriptors = []
            for name in names:
                file = host.Descriptor(host.open_file(self._readable(f"{folder}/{name}")))
                descriptors.append(opened.enter_context(file))
                os.makedirs(os.path.dirname(f"{own}/{name}"), exist_ok=True)
                os.symlink(f"/proc/self/fd/{file.number}", f"{own}/{name}")
            output, succeeded = run_git(arguments, environ={"GIT_DIR": own}, descriptors=descriptors)
        if not succeeded:
            raise PermissionError(folder)
        return output

    @contextlib.contextmanager
    def _empty_repository(self) -> Iterator[str]:
        theirs = parse_config(os.fsencode(small_text(f"{self._repository.common_folder}/config"))).found
        hashes = "sha256" if ("extensions.objectformat", "sha256") in theirs else "sha1"
        config = f"[core]\nrepositoryFormatVersion = 1\nbare = true\n[extensions]\nobjectFormat = {hashes}\n"
        with tempfile.TemporaryDirectory(prefix="git-", dir=self._workspace) as own:
            for name in ("objects", "refs"):
                os.mkdir(f"{own}/{name}")
            for name, text in (("HEAD", "ref: refs/heads/main\n"), ("config", config)):
                with open(f"{own}/{name}", "w", encoding="ascii") as file:
                    file.write(text)
            yield own


_listing = lru_cache(4)(GitIndex.list_files)
_content = lru_cache(2)(GitIndex.read_blob)
