"""The file system that the gate shows: one method for each FUSE call.

A method returns the reply's body, raises OSError, or returns a `Question` for the gatekeeper.
Only opening a file and listing a folder ever ask. Programs open folders just to walk them.
"""

import errno
import itertools
import os
import stat
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from ....gatekeeper import Gatekeeper
from ....linux.fuse import host, protocol
from ....linux.fuse.callers import program_of
from ....linux.fuse.host import failure
from ....linux.fuse.protocol import FolderEntry, FuseCall, Op
from ....policy.decide import decide
from ....policy.model import Policy
from ....policy.types import Action, Decision, Outcome, Quiet, Request
from .nodes import Node, Nodes
from .visibility import Visibility, VisibilityRules

# The session's descriptors are shared by all of its commands.
MAX_OPEN_FILES = 1024

_FOREVER = 2**31
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_TRUNC
# The dynamic loader looks for it at the start of every program.
_ALWAYS_SOUGHT = "/etc/ld.so.preload"


@dataclass(frozen=True)
class Question:
    request: Request
    then: Callable[[Decision], bytes]


@dataclass(eq=False)
class _Handle:
    node: Node
    # The policy under which it was last found readable.
    policy: Policy | None = None
    descriptor: int = -1
    entries: list[FolderEntry] = field(default_factory=list)


class Mirror:
    def __init__(self, policy: Policy, *, guarded: bool) -> None:
        self.nodes = Nodes()
        # None while the sandbox is being built or waits for a command. Nothing asks then.
        self.gatekeeper: Gatekeeper | None = None
        self._guarded = guarded
        self._last_sight = VisibilityRules(policy)
        self._handles: dict[int, _Handle] = {}
        self._handle_numbers = itertools.count(1)
        self.methods: dict[int, Callable[[FuseCall], bytes | Question]] = {
            Op.INIT: protocol.greeting,
            Op.LOOKUP: self._look_up,
            Op.GETATTR: self._get_attributes,
            Op.ACCESS: self._access,
            Op.READLINK: self._read_link,
            Op.STATFS: self._describe_volume,
            Op.OPEN: self._open,
            Op.READ: self._read,
            Op.OPENDIR: self._open_folder,
            Op.READDIR: self._list,
            Op.RELEASE: self._release,
            Op.RELEASEDIR: self._release,
            **dict.fromkeys((Op.SETATTR, Op.SETXATTR, Op.REMOVEXATTR), self._refuse_write),
            **dict.fromkeys(protocol.NAME_OFFSETS, self._refuse_write),
        }

    @property
    def visibility_rules(self) -> VisibilityRules:
        gatekeeper = self.gatekeeper
        if gatekeeper and (policy := gatekeeper.policy) is not self._last_sight.policy:
            self._last_sight = VisibilityRules(policy)
        return self._last_sight

    def close(self) -> None:
        for handle in self._handles.values():
            if handle.descriptor >= 0:
                os.close(handle.descriptor)
        self._handles.clear()

    def _node(self, call: FuseCall) -> Node:
        if (node := self.nodes.by_number.get(call.node)) is None:
            raise failure(errno.ESTALE)
        return node

    def _note(self, call: FuseCall, path: str, folder: bool) -> None:
        if gatekeeper := self.gatekeeper:
            gatekeeper.check(Request(Action.READ, path, folder=folder), program_of(call.thread))

    def _look_up(self, call: FuseCall) -> bytes:
        path = self._node(call).child(call.name())
        if landmark := self.nodes.landmarks.get(path):
            return self._landmark_entry(path, landmark.kind, landmark.passage)
        try:
            found = host.status(path)
        except FileNotFoundError:
            if path == _ALWAYS_SOUGHT:
                return protocol.remembered_miss(_FOREVER)
            if self.visibility_rules.of(path, folder=False) is not Visibility.DENIED:
                raise
            self._note(call, path, False)
            raise failure(errno.EACCES) from None
        kind = stat.S_IFMT(found.st_mode)
        folder = kind == stat.S_IFDIR
        visibility = self.visibility_rules.of(path, folder)
        concealed = visibility in (Visibility.DENIED, Visibility.ABSENT)
        if concealed and not self.visibility_rules.leads_on(path):
            self._note(call, path, folder)
            raise failure(errno.ENOENT if visibility is Visibility.ABSENT else errno.EACCES)
        node = self.nodes.look_up(path, kind, 0 if folder else found.st_ino)
        packed = protocol.blank_attributes(node.number, kind) if concealed else protocol.attributes(found)
        # The guard changes the host behind our back, so nothing else may be cached.
        return protocol.entry(node.number, packed, name_seconds=int(folder), attribute_seconds=0)

    def _landmark_entry(self, path: str, kind: int, passage: bool) -> bytes:
        node = self.nodes.look_up(path, kind, 0)
        try:
            packed = self._attributes(node)
        except OSError:
            packed = protocol.blank_attributes(node.number, kind)
        return protocol.entry(node.number, packed, _FOREVER, int(passage))

    def _get_attributes(self, call: FuseCall) -> bytes:
        node = self._node(call)
        if (number := call.getattr_handle()) is not None:
            found = os.fstat(self._still_readable(call, self._handles[number]))
            return protocol.attribute_reply(protocol.attributes(found), 0)
        landmark = self.nodes.landmarks.get(node.path)
        return protocol.attribute_reply(self._attributes(node), int(bool(landmark and landmark.passage)))

    def _attributes(self, node: Node) -> bytes:
        if node.descriptors:
            return protocol.attributes(os.fstat(node.descriptors[0]))
        if self.visibility_rules.of(node.path, node.folder) in (Visibility.DENIED, Visibility.ABSENT):
            return protocol.blank_attributes(node.number, node.kind)
        return protocol.attributes(self._current(node))

    def _current(self, node: Node) -> os.stat_result:
        found = host.status(node.path)
        if stat.S_IFMT(found.st_mode) != node.kind or node.inode not in (0, found.st_ino):
            raise failure(errno.ESTALE)
        return found

    def _access(self, call: FuseCall) -> bytes:
        """What would ask counts as permitted, or programs would give up before they could be held."""
        node, (wanted,) = self._node(call), call.numbers("I")
        visibility = self.visibility_rules.of(node.path, node.folder)
        if visibility in (Visibility.DENIED, Visibility.ABSENT):
            if node.folder and not wanted & ~os.X_OK and self.visibility_rules.leads_on(node.path):
                return b""
            self._note(call, node.path, node.folder)
            raise failure(errno.ENOENT if visibility is Visibility.ABSENT else errno.EACCES)
        if wanted & os.W_OK:
            decision = decide(
                self.visibility_rules.policy, Request(Action.WRITE, node.path, folder=node.folder)
            )
            if decision.outcome is Outcome.DENY or decision.quiet:
                raise failure(errno.EACCES)
        if not host.permits(node.path, wanted):
            raise failure(errno.EACCES)
        return b""

    def _read_link(self, call: FuseCall) -> bytes:
        return host.link_target(self._node(call).path)

    def _describe_volume(self, call: FuseCall) -> bytes:
        with host.located(self._node(call).path) as descriptor:
            return protocol.volume(os.statvfs(descriptor))

    def _question(self, node: Node, then: Callable[[Decision], bytes]) -> Question:
        if (
            self.visibility_rules.policy.files.host.sealed.match(node.path)
            and not self.visibility_rules.policy.confined
        ):
            raise failure(errno.EACCES)
        # No grant could help with what the user may not read either.
        if self.visibility_rules.of(node.path, node.folder) is Visibility.NAMED and not host.permits(
            node.path, os.R_OK
        ):
            raise failure(errno.EACCES)
        return Question(Request(Action.READ, node.path, folder=node.folder), then)

    def _open(self, call: FuseCall) -> bytes | Question:
        if call.numbers("I")[0] & _WRITING:
            return self._refuse_write(call)
        node = self._node(call)
        return self._question(node, partial(self._open_decided, node, self.visibility_rules.policy))

    def _open_decided(self, node: Node, asked_under: Policy, decision: Decision) -> bytes:
        if not decision.allowed:
            raise failure(errno.ENOENT if decision.quiet is Quiet.ABSENT else errno.EACCES)
        if len(self._handles) >= MAX_OPEN_FILES:
            raise failure(errno.ENFILE)
        descriptor = host.open_file(node.path)
        found = os.fstat(descriptor)
        if node.inode not in (0, found.st_ino):
            os.close(descriptor)
            raise failure(errno.ESTALE)
        node.descriptors.append(descriptor)
        # The kernel's own files do not know their size.
        uncached = not found.st_size or node.path.startswith("/sys/")
        return protocol.opened(self._keep(_Handle(node, asked_under, descriptor)), uncached=uncached)

    def _keep(self, handle: _Handle) -> int:
        number = next(self._handle_numbers)
        self._handles[number] = handle
        return number

    def _still_readable(self, call: FuseCall, handle: _Handle) -> int:
        visibility_rules = self.visibility_rules
        if handle.policy is not visibility_rules.policy:
            if visibility_rules.of(handle.node.path, folder=False) is not Visibility.READABLE:
                if gatekeeper := self.gatekeeper:
                    gatekeeper.remark(f"Access to {handle.node.path} was withdrawn while it was open.")
                raise failure(errno.EACCES)
            handle.policy = visibility_rules.policy
        return handle.descriptor

    def _read(self, call: FuseCall) -> bytes:
        number, offset, size = call.numbers("QQI")
        return os.pread(self._still_readable(call, self._handles[number]), size, offset)

    def _open_folder(self, call: FuseCall) -> bytes:
        node = self._node(call)
        if node.path not in self.nodes.landmarks:
            self._current(node)
        return protocol.opened(self._keep(_Handle(node)))

    def _list(self, call: FuseCall) -> bytes | Question:
        number, offset, size = call.numbers("QQI")
        handle = self._handles[number]
        if offset and handle.policy is self.visibility_rules.policy:
            return protocol.listing(handle.entries, offset, size)
        return self._question(handle.node, partial(self._list_decided, handle, offset, size))

    def _list_decided(self, handle: _Handle, offset: int, size: int, decision: Decision) -> bytes:
        visibility_rules, node = self.visibility_rules, handle.node
        if not decision.allowed and not decision.quiet:
            raise failure(errno.EACCES)
        shown = (Visibility.READABLE, Visibility.NAMED) if decision.allowed else (Visibility.READABLE,)

        def is_shown(entry: FolderEntry) -> bool:
            if entry.name in (b".", b".."):
                return True
            path = node.child(os.fsdecode(entry.name))
            return (
                visibility_rules.leads_on(path)
                or visibility_rules.of(path, entry.kind == stat.S_IFDIR) in shown
            )

        # In the middle of a listing, keep its order: the program may be deleting what it has seen.
        if not offset or not handle.entries:
            handle.entries = list(filter(is_shown, host.entries(node.path)))
        handle.policy = visibility_rules.policy
        return protocol.listing(handle.entries, offset, size)

    def _release(self, call: FuseCall) -> bytes:
        handle = self._handles.pop(call.numbers("Q")[0])
        if handle.descriptor >= 0:
            handle.node.descriptors.remove(handle.descriptor)
            os.close(handle.descriptor)
        return b""

    def _refuse_write(self, call: FuseCall) -> bytes:
        """Writes get this far only where there is no guard. The session asks about them afterwards."""
        node, gatekeeper = self._node(call), self.gatekeeper
        if gatekeeper and not self._guarded:
            offset = protocol.NAME_OFFSETS.get(Op(call.op))
            path = node.path if offset is None else node.child(call.name(offset))
            folder = node.folder if offset is None else call.op in (Op.MKDIR, Op.RMDIR)
            request = Request(Action.WRITE, path, folder=folder, new_folder=call.op == Op.MKDIR)
            decision = gatekeeper.check(request, program_of(call.thread))
            if decision.outcome is Outcome.ASK and not decision.quiet:
                gatekeeper.noticed(request)
        raise failure(errno.EACCES)
