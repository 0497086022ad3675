"""What the gate says of a name without opening it. None of this ever asks."""

import errno
import os
import stat

from ....gatekeeper import Gatekeeper
from ....linux.fuse import host, protocol
from ....linux.fuse.callers import program_of
from ....linux.fuse.nodes import Node, NodeTable
from ....linux.fuse.protocol import SECOND, FuseCall
from ....linux.syscalls import failure
from ....policy.decide import decide
from ....policy.model import Policy
from ....policy.types import Action, Outcome, Request
from . import settings
from .landmarks import Landmark, Landmarks
from .visibility import Visibility, VisibilityRules

_FOREVER = 2**31 * SECOND
# The dynamic loader looks for it at the start of every program.
_ALWAYS_SOUGHT = "/etc/ld.so.preload"


class Metadata:
    def __init__(self, policy: Policy) -> None:
        self.nodes = NodeTable("/")
        self.landmarks = Landmarks()
        # None while the sandbox is being built or waits for a command. Nothing asks then.
        self.gatekeeper: Gatekeeper | None = None
        self._last_rules = VisibilityRules(policy)

    @property
    def visibility_rules(self) -> VisibilityRules:
        gatekeeper = self.gatekeeper
        if gatekeeper and (policy := gatekeeper.policy) is not self._last_rules.policy:
            self._last_rules = VisibilityRules(policy)
        return self._last_rules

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
