"""Each call on the view: checked, then performed on the host."""

import errno
import os
import stat
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ....faults import logged
from ....linux.fuse import host, protocol
from ....linux.fuse.host import Descriptor
from ....linux.fuse.nodes import Node, NodeTable
from ....linux.fuse.protocol import SECOND, FuseCall, MountTerms, Op
from ....linux.syscalls import failure
from ....policy.decide import decide
from ....policy.model import Policy
from ....policy.patterns import parents
from ....policy.types import Action, Ground, Outcome, Request
from ..tags import Owner, Tags
from .caller import ViewCaller
from .folders import Folders, descendants
from .threads import ThreadTags

_KEPT_FLAGS = os.O_ACCMODE | os.O_APPEND | os.O_TRUNC | os.O_EXCL | os.O_SYNC
# Never setuid or setgid, which would outlast the sandbox.
_KEPT_MODE = 0o1777
_MAX_WRITE = 1 << 20
# Programs size their buffers by it, and each write is a round trip.
_BLOCK = 1 << 16
# Long enough to serve the calls that follow a lookup, and too short to hide an edit on the host.
_FRESH = SECOND // 50


@dataclass(eq=False, slots=True)
class _OpenFile:
    node: Node
    request: Request
    owner: Owner | None
    checked_under: Policy


class Files:
    """`shown_owner` is who seems to own the user's files, where the container runs as someone else."""

    terms = MountTerms(protocol.LARGE_WRITES, 12, _MAX_WRITE, max_call=_MAX_WRITE + 4096)

    def __init__(self, project: str, tags: Tags, shown_owner: tuple[int, int] | None) -> None:
        self.nodes = NodeTable(project)
        self._tags, self._threads = tags, ThreadTags()
        self._uid = os.getuid()
        self._shown_owner = shown_owner
        self._open_files: dict[int, _OpenFile] = {}
        # By a symlink's target, its restricted name. A write through it arrives under the target alone.
        self._restricted_links: dict[str, str] = {}
        folders = Folders()
        self._methods: dict[int, Callable[[ViewCaller, Node], bytes]] = {
            Op.LOOKUP: self._look_up,
            Op.GETATTR: self._get_attributes,
            Op.SETATTR: self._set_attributes,
            Op.ACCESS: self._access,
            Op.STATFS: self._describe_volume,
            Op.READLINK: self._read_link,
            Op.SYMLINK: self._make_symlink,
            Op.MKNOD: self._make_node,
            Op.MKDIR: self._make_folder,
            Op.LINK: self._link,
            Op.UNLINK: partial(self._remove, folder=False),
            Op.RMDIR: partial(self._remove, folder=True),
            Op.RENAME: self._rename,
            Op.OPEN: self._open,
            Op.CREATE: self._create,
            Op.READ: self._read,
            Op.WRITE: self._write,
            Op.FSYNC: self._sync,
            Op.RELEASE: self._release,
            Op.OPENDIR: folders.open,
            Op.READDIR: folders.read,
            Op.RELEASEDIR: folders.release,
        }
        self.handlers: dict[int, Callable[[FuseCall], bytes]] = dict.fromkeys(self._methods, self._answer)

    def close(self) -> None:
        self._threads.close()
        while self._open_files:
            os.close(self._open_files.popitem()[0])

    def _answer(self, call: FuseCall) -> bytes:
        return self._attempt(ViewCaller(call, self._tags, self._threads, self._attempt))

    def _attempt(self, caller: ViewCaller) -> bytes:
        return self._methods[caller.call.op](caller, self.nodes[caller.call.node])

    def _owner_of(self, found: os.stat_result) -> tuple[int, int]:
        if self._shown_owner and found.st_uid == self._uid:
            return self._shown_owner
        return found.st_uid, found.st_gid

    def _attributes(self, found: os.stat_result) -> bytes:
        return protocol.attributes(found, self._owner_of(found), _BLOCK)

    def _entry(self, parent: Node, name: str, found: os.stat_result) -> bytes:
        node = self.nodes.look_up(parent, name, stat.S_IFMT(found.st_mode), found.st_ino)
        # A folder is known by its name alone, so the kernel may keep it for longer.
        name_lasts = _FRESH + SECOND if node.folder else _FRESH
        return protocol.entry(node.number, self._attributes(found), name_lasts, _FRESH)

    def _writing(
        self, path: str, *, folder: bool = False, new_folder: bool = False, subtree: bool = False
    ) -> Request:
        written = None
        if self._restricted_links:
            for target in (path, *parents(path)):
                if (link := self._restricted_links.get(target)) and os.path.realpath(link) == target:
                    written = link + path[len(target) :]
        return Request(Action.WRITE, path, written, folder=folder, new_folder=new_folder, subtree=subtree)

    def _look_up(self, caller: ViewCaller, parent: Node) -> bytes:
        name, path = _child(parent, caller.call.name())
        found = host.status(path)
        folder = stat.S_ISDIR(found.st_mode)
        if caller.cannot_see(path, folder):
            caller.require(Request(Action.READ, path, folder=folder))
        return self._entry(parent, name, found)

    def _get_attributes(self, caller: ViewCaller, node: Node) -> bytes:
        with _reach(node) as descriptor:
            found = os.fstat(descriptor)
        if node.folder != stat.S_ISDIR(found.st_mode):
            raise failure(errno.ESTALE)
        return protocol.attribute_reply(self._attributes(found), _FRESH)

    def _set_attributes(self, caller: ViewCaller, node: Node) -> bytes:
        change = caller.call.attribute_change()
        with _reach(node) as descriptor:
            found = os.fstat(descriptor)
            if found.st_nlink:
                caller.require(self._writing(node.current_path(), folder=node.folder))
            user, group = self._owner_of(found)
            if change.uid not in (None, user) or change.gid not in (None, group):
                raise failure(errno.EPERM)
            # This names the file itself, even if that is a symlink.
            itself = f"/proc/self/fd/{descriptor}"
            if change.size is not None:
                os.truncate(itself if change.handle is None else self._usable(change.handle), change.size)
            if change.mode is not None:
                os.chmod(itself, change.mode & (_KEPT_MODE | stat.S_ISGID if node.folder else _KEPT_MODE))
            if (change.accessed, change.modified) != (None, None):
                found = os.fstat(descriptor)
                accessed = found.st_atime_ns if change.accessed is None else change.accessed
                modified = found.st_mtime_ns if change.modified is None else change.modified
                os.utime(itself, ns=(accessed, modified))
        return self._get_attributes(caller, node)

    def _access(self, caller: ViewCaller, node: Node) -> bytes:
        mask, path = caller.call.word(), node.current_path()
        if (
            mask & os.W_OK
            and not node.folder
            and decide(caller.policy, self._writing(path)).outcome is Outcome.DENY
        ):
            raise failure(errno.EACCES)
        if not host.permits(path, mask):
            raise failure(errno.EACCES)
        return b""

    def _describe_volume(self, caller: ViewCaller, node: Node) -> bytes:
        with _reach(node) as descriptor:
            return protocol.volume(os.fstatvfs(descriptor))

    def _read_link(self, caller: ViewCaller, node: Node) -> bytes:
        path = node.current_path()
        target = host.link_target(path)
        if decide(caller.policy, Request(Action.WRITE, path)).ground in (Ground.DENIED, Ground.PROTECTED):
            self._restricted_links[os.path.realpath(path)] = path
        return target

    def _make(self, parent: Node, name: str, make: Callable[[int], None]) -> bytes:
        with host.located(parent.current_path()) as folder:
            make(folder)
            return self._entry(parent, name, os.lstat(name, dir_fd=folder))

    def _make_symlink(self, caller: ViewCaller, parent: Node) -> bytes:
        name, path = _child(parent, caller.call.name())
        caller.require(self._writing(path, subtree=True))
        return self._make(parent, name, lambda at: os.symlink(caller.call.name(1), name, dir_fd=at))

    def _make_node(self, caller: ViewCaller, parent: Node) -> bytes:
        mode = caller.call.word()
        name, path = _child(parent, caller.call.name())
        if (kind := stat.S_IFMT(mode)) not in (stat.S_IFREG, stat.S_IFIFO, stat.S_IFSOCK):
            raise failure(errno.EPERM)
        caller.require(self._writing(path))
        return self._make(parent, name, lambda at: os.mknod(name, kind | mode & _KEPT_MODE, dir_fd=at))

    def _make_folder(self, caller: ViewCaller, parent: Node) -> bytes:
        mode = caller.call.word()
        name, path = _child(parent, caller.call.name())
        caller.require(self._writing(path, folder=True, new_folder=True))
        return self._make(parent, name, lambda at: os.mkdir(name, mode & _KEPT_MODE, dir_fd=at))

    def _link(self, caller: ViewCaller, parent: Node) -> bytes:
        source = self.nodes[caller.call.subject()].current_path()
        name, path = _child(parent, caller.call.name())
        # A second name for a file is a way to write it.
        caller.require(self._writing(source))
        caller.require(self._writing(path, subtree=stat.S_ISLNK(host.status(source).st_mode)))
        old_folder, old_name = os.path.split(source)
        with host.located(old_folder) as old:
            return self._make(
                parent,
                name,
                lambda at: os.link(old_name, name, src_dir_fd=old, dst_dir_fd=at, follow_symlinks=False),
            )

    def _remove(self, caller: ViewCaller, parent: Node, *, folder: bool) -> bytes:
        name, path = _child(parent, caller.call.name())
        is_link = not folder and stat.S_ISLNK(host.status(path).st_mode)
        caller.require(self._writing(path, folder=folder, subtree=is_link))
        with host.located(parent.current_path()) as at:
            (os.rmdir if folder else os.unlink)(name, dir_fd=at)
        self.nodes.remove(parent, name)
        return b""

    def _rename(self, caller: ViewCaller, old_parent: Node) -> bytes:
        new_parent = self.nodes[caller.call.subject()]
        old_name, old = _child(old_parent, caller.call.name(0))
        new_name, new = _child(new_parent, caller.call.name(1))
        mode = host.status(old).st_mode
        folder = stat.S_ISDIR(mode)
        for path in (old, new):
            caller.require(self._writing(path, folder=folder, subtree=folder or stat.S_ISLNK(mode)))
        # Globs and protected names can match anywhere below, before or after the move.
        for below, kind in descendants(old) if folder else ():
            for path in (old + below, new + below):
                request = self._writing(path, folder=kind == stat.S_IFDIR, subtree=kind == stat.S_IFLNK)
                if not decide(caller.policy, request).allowed:
                    caller.require(request)
        with host.located(os.path.dirname(old)) as source, host.located(os.path.dirname(new)) as target:
            os.rename(old_name, new_name, src_dir_fd=source, dst_dir_fd=target)
        self.nodes.move(old_parent, old_name, new_parent, new_name)
        return b""

    def _open_checked(self, caller: ViewCaller, path: str, flags: int, mode: int = 0) -> tuple[int, Request]:
        writes = flags & (os.O_ACCMODE | os.O_TRUNC | os.O_CREAT)
        request = self._writing(path) if writes else Request(Action.READ, path)
        caller.require(request)
        # Should the host have put a pipe there, opening it must not stall the only thread.
        return host.open_path(path, flags | os.O_NONBLOCK | os.O_NOCTTY, mode), request

    def _handle(self, caller: ViewCaller, node: Node, descriptor: int, request: Request) -> bytes:
        self._open_files[descriptor] = _OpenFile(node, request, caller.owner, caller.policy)
        node.descriptors.append(descriptor)
        return protocol.opened(descriptor)

    def _open(self, caller: ViewCaller, node: Node) -> bytes:
        flags = caller.call.word() & _KEPT_FLAGS
        descriptor, request = self._open_checked(caller, node.current_path(), flags)
        if (os.fstat(descriptor).st_ino, stat.S_IFREG) != (node.inode, node.kind):
            os.close(descriptor)
            # The host has replaced the file. The kernel looks it up again and retries.
            raise failure(errno.ESTALE)
        return self._handle(caller, node, descriptor, request)

    def _create(self, caller: ViewCaller, parent: Node) -> bytes:
        flags, mode = caller.call.word(0), caller.call.word(1)
        name, path = _child(parent, caller.call.name())
        descriptor, request = self._open_checked(
            caller, path, flags & _KEPT_FLAGS | os.O_CREAT, mode & _KEPT_MODE
        )
        entry = self._entry(parent, name, os.fstat(descriptor))
        return entry + self._handle(caller, parent.children[name], descriptor, request)

    def _usable(self, descriptor: int) -> int:
        """The descriptor of an open file, unless its access has been revoked."""
        file = self._open_files[descriptor]
        if file.owner and (policy := file.owner.gatekeeper.policy) is not file.checked_under:
            if decide(file.checked_under, file.request).allowed and not decide(policy, file.request).allowed:
                raise failure(errno.EACCES)
            file.checked_under = policy
        return descriptor

    def _read(self, caller: ViewCaller, node: Node) -> bytes:
        descriptor, offset, size = caller.call.transfer()
        return os.pread(self._usable(descriptor), size, offset)

    def _write(self, caller: ViewCaller, node: Node) -> bytes:
        descriptor, offset, _ = caller.call.transfer()
        return protocol.written(os.pwrite(self._usable(descriptor), caller.call.data(), offset))

    def _sync(self, caller: ViewCaller, node: Node) -> bytes:
        os.fsync(self._usable(caller.call.subject()))
        return b""

    def _release(self, caller: ViewCaller, node: Node) -> bytes:
        descriptor = caller.call.subject()
        self._open_files.pop(descriptor).node.descriptors.remove(descriptor)
        # The kernel tells no program how a release went.
        with logged("closing a file of the container's", OSError):
            os.close(descriptor)
        return b""


def _child(parent: Node, name: str) -> tuple[str, str]:
    if name in host.DOTS or "/" in name:
        raise failure(errno.ENOENT)
    return name, f"{parent.current_path()}/{name}"


def _reach(node: Node) -> Descriptor:
    """A file that is open may have lost its name."""
    if node.descriptors:
        return Descriptor(os.dup(node.descriptors[0]))
    return host.located(node.current_path())
