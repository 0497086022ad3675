"""The file system that the gate shows: one method for each FUSE call, here and in `metadata`.

Only opening a file and listing a folder ever ask. Programs open folders just to walk them.
"""

import errno
import itertools
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from ....linux.fuse import host, protocol
from ....linux.fuse.callers import process_of, program_of
from ....linux.fuse.nodes import Node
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
from .metadata import Metadata
from .open_folders import OpenFolder, OpenFolders
from .visibility import OPEN, Visibility

# The session's descriptors are shared by all of its commands.
MAX_OPEN_FILES = 1024

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_TRUNC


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


class Mirror(Metadata):
    terms = MountTerms(protocol.ASYNC_READ, background_calls=16, max_write=4096, max_call=MAX_REQUEST_BYTES)

    def __init__(self, policy: Policy, *, guarded: bool) -> None:
        super().__init__(policy)
        self.open_folders = OpenFolders()
        self.handover = Handover()
        self._guarded = guarded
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

    def _get_attributes(self, call: FuseCall) -> bytes:
        node = self.nodes[call.node]
        if (number := call.getattr_handle()) is not None and not self._handles[number].copy:
            found = os.fstat(self._still_readable(call, self._handles[number]))
            return protocol.attribute_reply(protocol.attributes(found), 0)
        landmark = self.landmarks.get(node.path)
        return protocol.attribute_reply(
            self._attributes(node), SECOND if landmark and landmark.passage else 0
        )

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
            ) and not self._allowed_once(handle.node.path):
                if gatekeeper := self.gatekeeper:
                    gatekeeper.remark(f"Access to {handle.node.path} was withdrawn while it was open.")
                raise failure(errno.EACCES)
            handle.policy = rules.policy
        return handle.descriptor

    def _allowed_once(self, path: str) -> bool:
        return bool(self.gatekeeper and self.gatekeeper.check(Request(Action.READ, path)).allowed)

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
