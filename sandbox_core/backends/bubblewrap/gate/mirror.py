"""The file system that the gate shows: one method for each FUSE call.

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
from ....linux.fuse.callers import process_of, program_of
from ....linux.fuse.nodes import Node, NodeTable
from ....linux.fuse.protocol import SECOND, FolderEntry, FuseCall, MountTerms, Op
from ....linux.fuse.server import MustWait
from ....linux.syscalls import failure
from ....policy.decide import decide
from ....policy.model import Policy
from ....policy.scratch import scratch_folders
from ....policy.types import Action, Decision, Outcome, Quiet, Request
from ..helper.relay import MAX_REQUEST_BYTES
from . import settings
from .handover import Handover
from .landmarks import Landmark, Landmarks
from .open_folders import OpenFolder, OpenFolders
from .visibility import OPEN, Visibility, VisibilityRules

# The session's descriptors are shared by all of its commands.
MAX_OPEN_FILES = 1024

_FOREVER = 2**31 * SECOND
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_TRUNC
# The dynamic loader looks for it at the start of every program.
_ALWAYS_SOUGHT = "/etc/ld.so.preload"


@dataclass(eq=False)
class _Handle:
    node: Node
    # The policy under which it was last found readable.
    policy: Policy | None = None
    descriptor: int = -1
    # The descriptor is of a copy that has no credentials.
    copy: bool = False
    entries: list[FolderEntry] = field(default_factory=list)
    folder: OpenFolder | None = None
    # The thread that opened the file, until the first read.
    unread_by: int | None = None


class Mirror:
    terms = MountTerms(protocol.ASYNC_READ, background_calls=16, max_write=4096, max_call=MAX_REQUEST_BYTES)

    def __init__(self, policy: Policy, *, guarded: bool) -> None:
        self.nodes = NodeTable("/")
        self.landmarks = Landmarks()
        self.open_folders = OpenFolders()
        self.handover = Handover()
        # None while the sandbox is being built or waits for a command. Nothing asks then.
        self.gatekeeper: Gatekeeper | None = None
        self._guarded = guarded
        self._last_rules = VisibilityRules(policy)
        self._handles: dict[int, _Handle] = {}
        self._handle_numbers = itertools.count(1)
        self.handlers: dict[int, Callable[[FuseCall], bytes]] = {
            Op.LOOKUP: self._look_up,
            Op.GETATTR: partial(self._unless_native, self._get_attributes),
            Op.GETXATTR: self._read_attribute,
            Op.LISTXATTR: self._list_attributes,
            Op.ACCESS: self._access,
            Op.READLINK: self._read_link,
            Op.STATFS: self._describe_volume,
            Op.OPEN: partial(self._unless_native, self._open),
            Op.READ: self._read,
            Op.OPENDIR: partial(self._unless_native, self._open_folder),
            Op.READDIR: self._list,
            Op.RELEASE: self._release,
            Op.RELEASEDIR: self._release,
            **dict.fromkeys((Op.SETATTR, Op.SETXATTR, Op.REMOVEXATTR), self._refuse_write),
            **dict.fromkeys(protocol.NAME_OFFSETS, self._refuse_write),
        }

    @property
    def visibility_rules(self) -> VisibilityRules:
        gatekeeper = self.gatekeeper
        if gatekeeper and (policy := gatekeeper.policy) is not self._last_rules.policy:
            self._last_rules = VisibilityRules(policy)
        return self._last_rules

    def close(self) -> None:
        for handle in self._handles.values():
            if handle.descriptor >= 0:
                os.close(handle.descriptor)
        self._handles.clear()

    def has_unread(self, path: str, thread: int) -> bool:
        """This may be called from any thread."""
        openers = [handle.unread_by for handle in self._handles.copy().values() if handle.node.path == path]
        return any(opener and process_of(opener) == process_of(thread) for opener in openers)

    def _unless_native(self, handler: Callable[[FuseCall], bytes], call: FuseCall) -> bytes:
        return self.handover.when_due(call, self.nodes[call.node].path, partial(handler, call))

    def _note(self, call: FuseCall, path: str, folder: bool) -> None:
        if gatekeeper := self.gatekeeper:
            gatekeeper.check(Request(Action.READ, path, folder=folder), program_of(call.thread))

    def _look_up(self, call: FuseCall) -> bytes:
        parent, name = self.nodes[call.node], call.name()
        path = parent.child(name)
        if landmark := self.landmarks.get(path):
            return self._landmark_entry(self.nodes.look_up(parent, name, landmark.kind, 0), landmark)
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
        node = self.nodes.look_up(parent, name, kind, found.st_ino)
        if visibility is Visibility.STRIPPED:
            found = settings.status(self.visibility_rules.policy, path, found)
        packed = protocol.blank_attributes(node.number, kind) if concealed else protocol.attributes(found)
        # The guard changes the host behind our back, so nothing else may be cached.
        return protocol.entry(node.number, packed, name_lasts=SECOND if folder else 0, attributes_last=0)

    def _landmark_entry(self, node: Node, landmark: Landmark) -> bytes:
        try:
            packed = self._attributes(node)
        except OSError:
            packed = protocol.blank_attributes(node.number, node.kind)
        return protocol.entry(node.number, packed, _FOREVER, SECOND if landmark.passage else 0)

    def _get_attributes(self, call: FuseCall) -> bytes:
        node = self.nodes[call.node]
        if (number := call.getattr_handle()) is not None and not self._handles[number].copy:
            found = os.fstat(self._still_readable(call, self._handles[number]))
            return protocol.attribute_reply(protocol.attributes(found), 0)
        landmark = self.landmarks.get(node.path)
        return protocol.attribute_reply(
            self._attributes(node), SECOND if landmark and landmark.passage else 0
        )

    def _attributes(self, node: Node) -> bytes:
        if node.descriptors:
            return protocol.attributes(os.fstat(node.descriptors[0]))
        rules = self.visibility_rules
        visibility = rules.of(node.path, node.folder)
        if visibility in (Visibility.DENIED, Visibility.ABSENT):
            return protocol.blank_attributes(node.number, node.kind)
        if visibility is Visibility.STRIPPED:
            return protocol.attributes(settings.status(rules.policy, node.path, self._current(node)))
        return protocol.attributes(self._current(node))

    def _current(self, node: Node) -> os.stat_result:
        found = host.status(node.path)
        if stat.S_IFMT(found.st_mode) != node.kind or node.inode not in (0, found.st_ino):
            raise failure(errno.ESTALE)
        return found

    def _access(self, call: FuseCall) -> bytes:
        """What would ask counts as permitted, or programs would give up before they could be held."""
        node, wanted = self.nodes[call.node], call.word()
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

    def _read_attribute(self, call: FuseCall) -> bytes:
        if not self._shows_attributes(node := self.nodes[call.node]):
            raise failure(errno.ENODATA)
        return protocol.extended_attributes(host.attribute(node.path, call.attribute_name()), call.word())

    def _list_attributes(self, call: FuseCall) -> bytes:
        node = self.nodes[call.node]
        names = host.attribute_names(node.path) if self._shows_attributes(node) else b""
        return protocol.extended_attributes(names, call.word())

    def _shows_attributes(self, node: Node) -> bool:
        """Extended attributes are content, but `ls -l` reads them, so they never ask."""
        readable = self.visibility_rules.of(node.path, node.folder) is Visibility.READABLE
        return readable and node.kind != stat.S_IFLNK

    def _read_link(self, call: FuseCall) -> bytes:
        return host.link_target(self.nodes[call.node].path)

    def _describe_volume(self, call: FuseCall) -> bytes:
        with host.located(self.nodes[call.node].path) as descriptor:
            return protocol.volume(os.statvfs(descriptor))

    def _ask(self, call: FuseCall, node: Node, then: Callable[[Decision], bytes]) -> bytes:
        rules = self.visibility_rules
        if rules.policy.files.host.sealed.match(node.path) and not rules.policy.confined:
            raise failure(errno.EACCES)
        # No grant could help with what the user may not read either.
        if rules.of(node.path, node.folder) is Visibility.NAMED and not host.permits(node.path, os.R_OK):
            raise failure(errno.EACCES)
        request = Request(Action.READ, node.path, folder=node.folder)
        if (gatekeeper := self.gatekeeper) is None:
            return then(decide(rules.policy, request))
        answer = gatekeeper.ask(request, program_of(call.thread))
        if answer.done() and not answer.cancelled() and not answer.exception():
            return then(answer.result())
        raise MustWait(answer, partial(self._after_prompt, call, node, then))

    def _after_prompt(
        self, call: FuseCall, node: Node, then: Callable[[Decision], bytes], decision: Decision
    ) -> bytes:
        if call.op == Op.OPEN and decision.allowed:
            return self.handover.if_possible(call, node.path, partial(then, decision))
        return then(decision)

    def _open(self, call: FuseCall) -> bytes:
        if call.word() & _WRITING:
            return self._refuse_write(call)
        node = self.nodes[call.node]
        rules = self.visibility_rules
        if rules.of(node.path, node.folder) is Visibility.STRIPPED:
            return self._open_copy(call, node, rules.policy)
        return self._ask(call, node, partial(self._open_decided, call, node, rules.policy))

    def _open_decided(self, call: FuseCall, node: Node, asked_under: Policy, decision: Decision) -> bytes:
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
        handle = _Handle(node, asked_under, descriptor, unread_by=call.thread)
        return protocol.opened(self._keep(handle), uncached=uncached)

    def _open_copy(self, call: FuseCall, node: Node, policy: Policy) -> bytes:
        if len(self._handles) >= MAX_OPEN_FILES:
            raise failure(errno.ENFILE)
        self._note(call, node.path, False)
        handle = _Handle(node, policy, settings.open_copy(policy, node.path), copy=True)
        return protocol.opened(self._keep(handle), uncached=True)

    def _keep(self, handle: _Handle) -> int:
        number = next(self._handle_numbers)
        self._handles[number] = handle
        return number

    def _still_readable(self, call: FuseCall, handle: _Handle) -> int:
        rules = self.visibility_rules
        if handle.policy is not rules.policy:
            if rules.of(handle.node.path, folder=False) not in (
                OPEN if handle.copy else (Visibility.READABLE,)
            ):
                if gatekeeper := self.gatekeeper:
                    gatekeeper.remark(f"Access to {handle.node.path} was withdrawn while it was open.")
                raise failure(errno.EACCES)
            handle.policy = rules.policy
        return handle.descriptor

    def _read(self, call: FuseCall) -> bytes:
        number, offset, size = call.transfer()
        self._handles[number].unread_by = None
        return os.pread(self._still_readable(call, self._handles[number]), size, offset)

    def _open_folder(self, call: FuseCall) -> bytes:
        node = self.nodes[call.node]
        if node.path not in self.landmarks:
            self._current(node)
        if (folder := self.open_folders.add(node.path, call.thread)) is None:
            self.handover.wait(node.path, partial(self._open_folder, call))
        return protocol.opened(self._keep(_Handle(node, folder=folder)))

    def _list(self, call: FuseCall) -> bytes:
        number, offset, size = call.transfer()
        handle = self._handles[number]
        if offset and handle.policy is self.visibility_rules.policy:
            return protocol.listing(handle.entries, offset, size)
        assert handle.folder
        handle.folder.held = True
        return self._ask(call, handle.node, partial(self._list_decided, handle, offset, size))

    def _list_decided(self, handle: _Handle, offset: int, size: int, decision: Decision) -> bytes:
        assert handle.folder
        handle.folder.held = False
        rules, node = self.visibility_rules, handle.node
        if not decision.allowed and not decision.quiet:
            raise failure(errno.EACCES)
        shown = (*OPEN, Visibility.NAMED) if decision.allowed else OPEN
        stand_ins = scratch_folders(rules.policy.private_temp)[1:]

        def is_shown(name: str, folder: bool) -> bool:
            path = node.child(name)
            if path in stand_ins:  # A walk of /tmp has been through them already.
                return False
            return rules.leads_on(path) or rules.of(path, folder) in shown

        # In the middle of a listing, keep its order: the program may be deleting what it has seen.
        if not offset or not handle.entries:
            handle.entries = host.entries(node.path, is_shown)
        handle.policy = rules.policy
        return protocol.listing(handle.entries, offset, size)

    def _release(self, call: FuseCall) -> bytes:
        handle = self._handles.pop(call.subject())
        if handle.folder:
            self.open_folders.remove(handle.folder)
        if handle.descriptor >= 0:
            if not handle.copy:
                handle.node.descriptors.remove(handle.descriptor)
            os.close(handle.descriptor)
        return b""

    def _refuse_write(self, call: FuseCall) -> bytes:
        """Writes get this far only where there is no guard. The session asks about them afterwards."""
        node, gatekeeper = self.nodes[call.node], self.gatekeeper
        if gatekeeper and not self._guarded:
            named = call.op in protocol.NAME_OFFSETS
            path = node.child(call.name()) if named else node.path
            folder = call.op in (Op.MKDIR, Op.RMDIR) if named else node.folder
            request = Request(Action.WRITE, path, folder=folder, new_folder=call.op == Op.MKDIR)
            decision = gatekeeper.check(request, program_of(call.thread))
            if decision.outcome is Outcome.ASK and not decision.quiet:
                gatekeeper.noticed(request)
        raise failure(errno.EACCES)
