"""What git sees of hidden files: each tracked one exactly as the index has it, and no others.

Refused, git would report them as changed, and commit or stash that. Any program can call itself git,
so all that is shown of a file comes from the index and the objects, and never from the file.
"""

import errno
import itertools
import os
import stat
from collections.abc import Callable
from functools import partial

from ....host.git_repository import claimed_repository
from ....linux.fuse import host, protocol
from ....linux.fuse.callers import program_of
from ....linux.fuse.protocol import FuseCall, Op
from ....linux.syscalls import failure
from ....policy.patterns import parents
from .git_index import GitIndex, Tracked
from .mirror import Mirror
from .visibility import Visibility

_MAX_OPEN_FILES = 32
# Apart from the mirror's own handles, and from any inode of the host's.
_FIRST_HANDLE = _STAND_IN = 2**62
_SUBMODULE = 0o160000


class GitView:
    """Each handler returns None for a call that is the mirror's to answer."""

    def __init__(self, mirror: Mirror, workspace: str) -> None:
        self._mirror, self._workspace = mirror, workspace
        self._contents: dict[int, bytes] = {}
        self._handle_numbers = itertools.count(_FIRST_HANDLE)

    def install(self) -> None:
        handlers = self._mirror.handlers
        for op, handler in (
            (Op.LOOKUP, self._look_up),
            (Op.GETATTR, self._get_attributes),
            (Op.READLINK, self._read_link),
            (Op.OPEN, self._open),
            (Op.READ, self._read),
            (Op.READDIR, self._list),
            (Op.RELEASE, self._release),
        ):
            handlers[op] = partial(_first_answer, handler, handlers[op])

    def is_hidden_link(self, path: str) -> bool:
        """Covered by a file, a tracked symlink would seem to have changed its type."""
        return os.path.islink(path) and self._is_hidden(path, folder=False)

    def _is_hidden(self, path: str, folder: bool) -> bool:
        return self._mirror.visibility_rules.of(path, folder) is Visibility.DENIED

    def _index_for(self, call: FuseCall, path: str, folder: bool) -> GitIndex | None:
        """The index of the work tree around a hidden path, if git is asking."""
        policy = self._mirror.visibility_rules.policy
        if not (policy.files.deny_read.rules or policy.files.ignores) or "/.git/" in path:
            return None
        if program_of(call.thread) != "git" or not self._is_hidden(path, folder):
            return None
        outside = next((above for above in parents(path) if not self._is_hidden(above, True)), "/")
        try:
            repository = claimed_repository(outside)
            index = GitIndex(policy, repository, self._workspace) if repository else None
            if index:
                index.entry(path)
        except OSError:  # git cannot read it either, or it is in a form that the host's git does not know.
            return None
        return index

    def _look_up(self, call: FuseCall) -> bytes | None:
        parent, name = self._mirror.nodes[call.node], call.name()
        path = parent.child(name)
        index = self._index_for(call, path, folder=False)
        if index is None or self._mirror.landmarks.get(path) or self._mirror.visibility_rules.leads_on(path):
            return None
        tracked = index.entry(path)
        if tracked is None and not index.has_below(path) and not _is_folder(path):
            raise failure(errno.ENOENT)
        if tracked is None or tracked.mode == _SUBMODULE:
            node = self._mirror.nodes.look_up(parent, name, stat.S_IFDIR, 0)
            return protocol.entry(node.number, protocol.blank_attributes(node.number, node.kind), 0, 0)
        packed = _attributes(index, tracked)
        node = self._mirror.nodes.look_up(parent, name, stat.S_IFMT(tracked.mode), _STAND_IN)
        return protocol.entry(node.number, packed, 0, 0)

    def _tracked(self, call: FuseCall) -> tuple[GitIndex, Tracked] | None:
        node = self._mirror.nodes[call.node]
        index = None if node.folder else self._index_for(call, node.path, folder=False)
        tracked = index.entry(node.path) if index else None
        if index and tracked and stat.S_IFMT(tracked.mode) == node.kind:
            return index, tracked
        if node.inode == _STAND_IN:
            raise failure(errno.EACCES)
        return None

    def _get_attributes(self, call: FuseCall) -> bytes | None:
        if found := self._tracked(call):
            return protocol.attribute_reply(_attributes(*found), 0)
        if (call.getattr_handle() or 0) >= _FIRST_HANDLE:
            raise failure(errno.EACCES)
        return None

    def _read_link(self, call: FuseCall) -> bytes | None:
        if found := self._tracked(call):
            return found[0].content(found[1])
        path = self._mirror.nodes[call.node].path
        if path in self._mirror.landmarks and self._is_hidden(path, folder=False):
            raise failure(errno.EACCES)
        return None

    def _open(self, call: FuseCall) -> bytes | None:
        if call.word() & (os.O_ACCMODE | os.O_TRUNC) or not (found := self._tracked(call)):
            return None
        index, tracked = found
        content = index.content(tracked)
        if tracked.size not in (0, len(content)):
            # Checked out with CRLF. What another filter made of it cannot be told.
            content = content.replace(b"\n", b"\r\n")
        if tracked.size not in (0, len(content)) or len(self._contents) >= _MAX_OPEN_FILES:
            return None
        number = next(self._handle_numbers)
        self._contents[number] = content
        return protocol.opened(number, uncached=True)

    def _read(self, call: FuseCall) -> bytes | None:
        number, offset, size = call.transfer()
        return self._contents[number][offset : offset + size] if number in self._contents else None

    def _release(self, call: FuseCall) -> bytes | None:
        return None if self._contents.pop(call.subject(), None) is None else b""

    def _list(self, call: FuseCall) -> bytes | None:
        """git lists a folder only to find what is untracked."""
        node, rules = self._mirror.nodes[call.node], self._mirror.visibility_rules
        if self._index_for(call, node.path, folder=True) is None:
            return None
        _, offset, size = call.transfer()

        def is_shown(name: str, folder: bool) -> bool:
            return (
                rules.leads_on(node.child(name)) or rules.of(node.child(name), folder) is Visibility.READABLE
            )

        entries = host.entries(node.path, is_shown) if rules.leads_on(node.path) else []
        return protocol.listing(entries, offset, size)


def _first_answer(
    view: Callable[[FuseCall], bytes | None], mirror: Callable[[FuseCall], bytes], call: FuseCall
) -> bytes:
    answer = view(call)
    return mirror(call) if answer is None else answer


def _is_folder(path: str) -> bool:
    """git stops if it can neither find a folder nor make it."""
    try:
        return stat.S_ISDIR(host.status(path).st_mode)
    except OSError:
        return False


def _attributes(index: GitIndex, tracked: Tracked) -> bytes:
    size = tracked.size or len(index.content(tracked))
    fields = (tracked.mode, tracked.inode, 0, 1, *tracked.owner, size, 0, 0, 0)
    times = {"st_atime_ns": tracked.modified, "st_mtime_ns": tracked.modified, "st_ctime_ns": tracked.changed}
    return protocol.attributes(os.stat_result(fields, {**times, "st_blocks": 0, "st_blksize": 4096}))
