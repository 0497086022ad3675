"""Each call on the view: checked, then performed on the host.

One thread runs them all, so nothing in the container can change a path between the two.
"""

import contextlib
import errno
import os
import stat
from collections.abc import Callable
from dataclasses import dataclass

from ....linux.fuse import protocol
from ....linux.fuse.protocol import Op
from ....policy.decide import decide
from ....policy.model import Policy
from ....policy.patterns import parents
from ....policy.types import Action, Ground, Outcome, Request
from ..tags import Owner
from . import messages
from .caller import ViewCaller, refusal
from .folders import Folders
from .nodes import Descriptor, ViewNode, ViewNodes

_KEPT_FLAGS = os.O_ACCMODE | os.O_APPEND | os.O_TRUNC | os.O_EXCL | os.O_SYNC
# Never setuid or setgid, which would outlast the sandbox.
_KEPT_MODE = 0o1777

Handler = Callable[[ViewCaller, ViewNode, bytes], bytes]


@dataclass(eq=False, slots=True)
class _OpenFile:
    node: ViewNode
    request: Request
    owner: Owner | None
    checked_under: Policy


class Files:
    """`shown_owner` is who seems to own the user's files, where the container runs as someone else."""

    def __init__(self, project: str, shown_owner: tuple[int, int] | None) -> None:
        self.nodes = ViewNodes(project)
        self._uid = os.getuid()
        self._shown_owner = shown_owner
        self._open_files: dict[int, _OpenFile] = {}
        self._folders = Folders(self.nodes)
        # By a symlink's target, its restricted name. A write through it arrives under the target alone.
        self._restricted_links: dict[str, str] = {}
        self.handlers: dict[int, Handler] = {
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
            Op.UNLINK: lambda caller, parent, body: self._remove(caller, parent, body, folder=False),
            Op.RMDIR: lambda caller, parent, body: self._remove(caller, parent, body, folder=True),
            Op.RENAME: self._rename,
            Op.OPEN: self._open,
            Op.CREATE: self._create,
            Op.READ: self._read,
            messages.WRITE: self._write,
            messages.FSYNC: self._sync,
            Op.RELEASE: self._release,
            Op.OPENDIR: self._folders.open,
            Op.READDIR: self._folders.read,
            Op.RELEASEDIR: self._folders.release,
        }

    def close(self) -> None:
        while self._open_files:
            os.close(self._open_files.popitem()[0])

    def _owner_of(self, found: os.stat_result) -> tuple[int, int]:
        if self._shown_owner and found.st_uid == self._uid:
            return self._shown_owner
        return found.st_uid, found.st_gid

    def _entry(self, parent: ViewNode, name: str, found: os.stat_result) -> bytes:
        node = self.nodes.remember(parent, name, found)
        # A folder is known by its name alone, so the kernel may keep it for longer.
        return messages.entry(node.number, found, self._owner_of(found), 1 if node.folder else 0)

    def _child(self, parent: ViewNode, body: bytes) -> tuple[str, str]:
        name = os.fsdecode(body[: body.index(b"\0")])
        if name in (".", "..") or "/" in name:
            raise refusal(errno.ENOENT)
        return name, f"{self.nodes.path(parent)}/{name}"

    def _writing(
        self, path: str, *, folder: bool = False, new_folder: bool = False, subtree: bool = False
    ) -> Request:
        written = None
        if self._restricted_links:
            for target in (path, *parents(path)):
                if (link := self._restricted_links.get(target)) and os.path.realpath(link) == target:
                    written = link + path[len(target) :]
        return Request(Action.WRITE, path, written, folder=folder, new_folder=new_folder, subtree=subtree)

    def _look_up(self, caller: ViewCaller, parent: ViewNode, body: bytes) -> bytes:
        name, path = self._child(parent, body)
        found = self.nodes.status(path)
        folder = stat.S_ISDIR(found.st_mode)
        if caller.cannot_see(path, folder):
            caller.require(Request(Action.READ, path, folder=folder))
        return self._entry(parent, name, found)

    def _reach(self, node: ViewNode) -> Descriptor:
        """A file that is open may have lost its name."""
        if node.descriptors:
            return Descriptor(os.dup(node.descriptors[0]))
        return self.nodes.at(self.nodes.path(node))

    def _get_attributes(self, caller: ViewCaller, node: ViewNode, body: bytes) -> bytes:
        with self._reach(node) as descriptor:
            found = os.fstat(descriptor)
        if node.folder != stat.S_ISDIR(found.st_mode):
            raise refusal(errno.ESTALE)
        return messages.attributes(found, self._owner_of(found))

    def _set_attributes(self, caller: ViewCaller, node: ViewNode, body: bytes) -> bytes:
        wanted, _, size, *times, mode, uid, gid = messages.SETATTR_IN.unpack_from(body)
        with self._reach(node) as descriptor:
            found = os.fstat(descriptor)
            if found.st_nlink:
                caller.require(self._writing(self.nodes.path(node), folder=node.folder))
            user, group = self._owner_of(found)
            if (wanted & messages.SET_UID and uid != user) or (wanted & messages.SET_GID and gid != group):
                raise refusal(errno.EPERM)
            # This names the file itself, even if that is a symlink.
            itself = f"/proc/self/fd/{descriptor}"
            if wanted & messages.SET_SIZE:
                handle = self._usable(body[8:]) if wanted & messages.SET_HANDLE else None
                os.truncate(itself if handle is None else handle, size)
            if wanted & messages.SET_MODE:
                os.chmod(itself, mode & (_KEPT_MODE | stat.S_ISGID if node.folder else _KEPT_MODE))
            if wanted & (messages.SET_ATIME | messages.SET_MTIME):
                found = os.fstat(descriptor)
                accessed = times[0] * 10**9 + times[2] if wanted & messages.SET_ATIME else found.st_atime_ns
                modified = times[1] * 10**9 + times[3] if wanted & messages.SET_MTIME else found.st_mtime_ns
                os.utime(itself, ns=(accessed, modified))
        return self._get_attributes(caller, node, b"")

    def _access(self, caller: ViewCaller, node: ViewNode, body: bytes) -> bytes:
        (mask,) = messages.WORD.unpack_from(body)
        path = self.nodes.path(node)
        if (
            mask & os.W_OK
            and not node.folder
            and decide(caller.policy, self._writing(path)).outcome is Outcome.DENY
        ):
            raise refusal()
        with self.nodes.at(path) as descriptor:
            if not os.access(f"/proc/self/fd/{descriptor}", mask, effective_ids=True):
                raise refusal()
        return b""

    def _describe_volume(self, caller: ViewCaller, node: ViewNode, body: bytes) -> bytes:
        with self._reach(node) as descriptor:
            return protocol.volume(os.fstatvfs(descriptor))

    def _read_link(self, caller: ViewCaller, node: ViewNode, body: bytes) -> bytes:
        path = self.nodes.path(node)
        with self.nodes.at(path) as descriptor:
            target = os.readlink(b"", dir_fd=descriptor)
        if decide(caller.policy, Request(Action.WRITE, path)).ground in (Ground.DENIED, Ground.PROTECTED):
            self._restricted_links[os.path.realpath(path)] = path
        return target

    def _make(self, parent: ViewNode, name: str, make: Callable[[int], None]) -> bytes:
        with self.nodes.at(self.nodes.path(parent)) as folder:
            make(folder)
            return self._entry(parent, name, os.lstat(name, dir_fd=folder))

    def _make_symlink(self, caller: ViewCaller, parent: ViewNode, body: bytes) -> bytes:
        name, path = self._child(parent, body)
        caller.require(self._writing(path, subtree=True))
        return self._make(parent, name, lambda at: os.symlink(body.split(b"\0")[1], name, dir_fd=at))

    def _make_node(self, caller: ViewCaller, parent: ViewNode, body: bytes) -> bytes:
        (mode,) = messages.MKNOD_IN.unpack_from(body)
        name, path = self._child(parent, body[messages.MKNOD_IN.size :])
        if (kind := stat.S_IFMT(mode)) not in (stat.S_IFREG, stat.S_IFIFO, stat.S_IFSOCK):
            raise refusal(errno.EPERM)
        caller.require(self._writing(path))
        return self._make(parent, name, lambda at: os.mknod(name, kind | mode & _KEPT_MODE, dir_fd=at))

    def _make_folder(self, caller: ViewCaller, parent: ViewNode, body: bytes) -> bytes:
        (mode,) = messages.WORD.unpack_from(body)
        name, path = self._child(parent, body[messages.WORD.size :])
        caller.require(self._writing(path, folder=True, new_folder=True))
        return self._make(parent, name, lambda at: os.mkdir(name, mode & _KEPT_MODE, dir_fd=at))

    def _link(self, caller: ViewCaller, parent: ViewNode, body: bytes) -> bytes:
        source = self.nodes.path(self.nodes[messages.NUMBER.unpack_from(body)[0]])
        name, path = self._child(parent, body[messages.NUMBER.size :])
        # A second name for a file is a way to write it.
        caller.require(self._writing(source))
        caller.require(self._writing(path, subtree=stat.S_ISLNK(self.nodes.status(source).st_mode)))
        old_folder, old_name = os.path.split(source)
        with self.nodes.at(old_folder) as old:
            return self._make(
                parent,
                name,
                lambda at: os.link(old_name, name, src_dir_fd=old, dst_dir_fd=at, follow_symlinks=False),
            )

    def _remove(self, caller: ViewCaller, parent: ViewNode, body: bytes, *, folder: bool) -> bytes:
        name, path = self._child(parent, body)
        is_link = not folder and stat.S_ISLNK(self.nodes.status(path).st_mode)
        caller.require(self._writing(path, folder=folder, subtree=is_link))
        with self.nodes.at(self.nodes.path(parent)) as at:
            (os.rmdir if folder else os.unlink)(name, dir_fd=at)
        self.nodes.detach(parent, name)
        return b""

    def _rename(self, caller: ViewCaller, old_parent: ViewNode, body: bytes) -> bytes:
        new_parent = self.nodes[messages.NUMBER.unpack_from(body)[0]]
        both = body[messages.NUMBER.size :]
        old_name, old = self._child(old_parent, both)
        new_name, new = self._child(new_parent, both[both.index(b"\0") + 1 :])
        mode = self.nodes.status(old).st_mode
        folder = stat.S_ISDIR(mode)
        for path in (old, new):
            caller.require(self._writing(path, folder=folder, subtree=folder or stat.S_ISLNK(mode)))
        # Globs and protected names can match anywhere below, before or after the move.
        for below, kind in self._folders.descendants(old) if folder else ():
            for path in (old + below, new + below):
                request = self._writing(path, folder=kind == stat.S_IFDIR, subtree=kind == stat.S_IFLNK)
                if not decide(caller.policy, request).allowed:
                    caller.require(request)
        with self.nodes.at(os.path.dirname(old)) as source, self.nodes.at(os.path.dirname(new)) as target:
            os.rename(old_name, new_name, src_dir_fd=source, dst_dir_fd=target)
        self.nodes.move(old_parent, old_name, new_parent, new_name)
        return b""

    def _open_checked(self, caller: ViewCaller, path: str, flags: int, mode: int = 0) -> tuple[int, Request]:
        writes = flags & (os.O_ACCMODE | os.O_TRUNC | os.O_CREAT)
        request = self._writing(path) if writes else Request(Action.READ, path)
        caller.require(request)
        # Should the host have put a pipe there, opening it must not stall the only thread.
        return self.nodes.open(path, flags | os.O_NONBLOCK | os.O_NOCTTY, mode), request

    def _handle(self, caller: ViewCaller, node: ViewNode, descriptor: int, request: Request) -> bytes:
        self._open_files[descriptor] = _OpenFile(node, request, caller.owner, caller.policy)
        node.descriptors.append(descriptor)
        return protocol.opened(descriptor)

    def _open(self, caller: ViewCaller, node: ViewNode, body: bytes) -> bytes:
        flags = messages.WORD.unpack_from(body)[0] & _KEPT_FLAGS
        descriptor, request = self._open_checked(caller, self.nodes.path(node), flags)
        if (os.fstat(descriptor).st_ino, stat.S_IFREG) != node.identity:
            os.close(descriptor)
            # The host has replaced the file. The kernel looks it up again and retries.
            raise refusal(errno.ESTALE)
        return self._handle(caller, node, descriptor, request)

    def _create(self, caller: ViewCaller, parent: ViewNode, body: bytes) -> bytes:
        flags, mode = messages.CREATE_IN.unpack_from(body)
        name, path = self._child(parent, body[messages.CREATE_IN.size :])
        descriptor, request = self._open_checked(
            caller, path, flags & _KEPT_FLAGS | os.O_CREAT, mode & _KEPT_MODE
        )
        entry = self._entry(parent, name, os.fstat(descriptor))
        return entry + self._handle(caller, parent.children[name], descriptor, request)

    def _usable(self, body: bytes) -> int:
        """The descriptor that a message starts with, unless its access has been revoked."""
        descriptor: int = messages.NUMBER.unpack_from(body)[0]
        file = self._open_files[descriptor]
        if file.owner and (policy := file.owner.gatekeeper.policy) is not file.checked_under:
            if decide(file.checked_under, file.request).allowed and not decide(policy, file.request).allowed:
                raise refusal()
            file.checked_under = policy
        return descriptor

    def _read(self, caller: ViewCaller, node: ViewNode, body: bytes) -> bytes:
        _, offset, size = messages.TRANSFER_IN.unpack_from(body)
        return os.pread(self._usable(body), size, offset)

    def _write(self, caller: ViewCaller, node: ViewNode, body: bytes) -> bytes:
        _, offset, _ = messages.TRANSFER_IN.unpack_from(body)
        data = memoryview(body)[messages.TRANSFER_IN.size :]
        return messages.WORD.pack(os.pwrite(self._usable(body), data, offset))

    def _sync(self, caller: ViewCaller, node: ViewNode, body: bytes) -> bytes:
        os.fsync(self._usable(body))
        return b""

    def _release(self, caller: ViewCaller, node: ViewNode, body: bytes) -> bytes:
        (descriptor,) = messages.NUMBER.unpack_from(body)
        self._open_files.pop(descriptor).node.descriptors.remove(descriptor)
        with contextlib.suppress(OSError):
            os.close(descriptor)
        return b""
