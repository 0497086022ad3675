"""Each client's policy: the config files, with its flags and the session's grants and switches."""

import threading
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from ...config.edit.editor import ConfigEditor
from ...config.flags import Options
from ...config.schema.grants import list_for, meaning
from ...config.store import ConfigStore
from ...locations import Locations
from ...policy.file_rules import Scratch
from ...policy.model import Policy
from ...policy.types import Action, Grant, Level, Scope
from ...protocol.requests import Role
from ..clients.peers import Peer, Peers
from .credential_register import CredentialRegister
from .findings import Findings, environment_of

_CACHED_POLICIES = 32


class Policies:
    """Hold `lock` to make several changes as one."""

    def __init__(self, locations: Locations, peers: Peers) -> None:
        self._peers = peers
        self.lock = threading.RLock()
        self.store = ConfigStore(locations, enforcing=True)
        self._editor = ConfigEditor(locations)
        # Each session grant, and whether it outlasts the `sandgate run` that uses it.
        self._grants: dict[Grant, bool] = {}
        self.switched: dict[str, Any] = {}
        self._cache: WeakKeyDictionary[Peer, Policy] = WeakKeyDictionary()
        self.findings = Findings(locations)
        self.credentials = CredentialRegister()
        self._heard: WeakSet[Peer] = WeakSet()
        self._with_findings = lru_cache(_CACHED_POLICIES)(self.findings.added_to)
        self._with_scratch = lru_cache(_CACHED_POLICIES)(_with_scratch)
        # Policies have findings that the sandboxes and the waiting prompts have not been told of.
        self._unapplied = False

    def options_of(self, peer: Peer | None) -> Options:
        """A switch overrides the flags of those who were there. Later flags override the switch."""
        options = peer.options if peer else Options()
        unflagged = {name: value for name, value in self.switched.items() if getattr(options, name) is None}
        switched = unflagged | (peer.switched if peer else {})
        return replace(options, **switched, switched=frozenset(switched))

    def subject_of(self, peer: Peer) -> Peer:
        """Whose policy a client has. A panel has the first agent's, so that it shows what that one may do."""
        if peer.role is Role.PANEL and peer.options == Options() and (agents := self._peers.of(Role.AGENT)):
            options = self.options_of(agents[0])
            # One agent's way out of the sandbox must not take the panel's own commands with it.
            if options.enabled is not False and options.level is not Level.YOLO:
                return agents[0]
        return peer

    def of(self, peer: Peer | None) -> Policy:
        """Raises ConfigError if no config has ever been good."""
        peer = peer and self.subject_of(peer)
        if peer and (cached := self._cache.get(peer)):
            return cached
        with self.lock:
            # The file tools send no environment, so the client's own is read.
            if peer and peer not in self._heard:
                self._heard.add(peer)
                self.note_environment(environment_of(peer.pid), self.store.locations.project)
            paths = peer.agent_paths if peer else ()
            policy = self._with_findings(self.store.policy(self.options_of(peer), tuple(self._grants), paths))
            if peer and peer.scratch != Scratch():
                policy = self._with_scratch(policy, peer.scratch)
            if peer:
                self._cache[peer] = policy
            return policy

    def invalidate(self) -> None:
        with self.lock:
            self._cache = WeakKeyDictionary()

    def forget(self, peer: Peer) -> None:
        """For a client that has said more about itself."""
        with self.lock:
            self._cache.pop(peer, None)

    def note_environment(self, environ: Mapping[str, str], cwd: str) -> None:
        """The next `refresh` tells the sandboxes."""
        if self.findings.note_environment(environ, cwd):
            self._take_findings()

    def follow_hooks(self, thorough: bool = False) -> bool:
        """Protect where hooks have moved to, at once. True if a `refresh` is due."""
        if self.findings.hooks_moved(thorough):
            self._take_findings()
        return self._unapplied

    def _take_findings(self) -> None:
        with self.lock:
            self._with_findings.cache_clear()
            self.invalidate()
            self._unapplied = True

    def refresh(self, force: bool) -> list[str] | None:
        """What changed in the files, or None."""
        with self.lock:
            force = self.follow_hooks(thorough=True) or force
            self._unapplied = False
            changes = self.store.refresh(force=force)
            if changes is not None:
                self.invalidate()
            return changes

    def grant(self, grant: Grant, scope: Scope, standing: bool) -> None:
        with self.lock:
            if scope is Scope.SESSION:
                self._grants[grant] = standing
            else:
                self._editor.grant(grant, scope)
                self.store.refresh()
            self.invalidate()

    def deny(self, action: Action, rule: str, scope: Scope) -> None:
        with self.lock:
            self._editor.deny(action, rule, scope)
            self.store.refresh()
            self.invalidate()

    @property
    def session_grants(self) -> list[Grant]:
        with self.lock:
            return list(self._grants)

    def revoke(self, grant: Grant, scope: Scope) -> bool:
        with self.lock:
            if scope is Scope.SESSION:
                spellings = [held for held in self._grants if self._meaning(held) == self._meaning(grant)]
                for spelling in spellings:
                    del self._grants[spelling]
                found = bool(spellings)
            else:
                found = self._editor.revoke(grant, scope)
                self.store.refresh()
            self.invalidate()
            return found

    def _meaning(self, grant: Grant) -> object:
        """Equal for two spellings of one rule, such as `~/x` and its absolute path."""
        return list_for(grant), meaning(list_for(grant), grant.rule, self.store.locations)

    def reset(self, keep_standing: bool) -> bool:
        """End the session's grants and switches. True if there were any."""
        with self.lock:
            kept = {grant: True for grant, standing in self._grants.items() if standing and keep_standing}
            changed = kept != self._grants or bool(self.switched)
            self._grants, self.switched = kept, {}
            if changed:
                self.invalidate()
            return changed


def _with_scratch(policy: Policy, scratch: Scratch) -> Policy:
    return replace(policy, files=replace(policy.files, host=replace(policy.files.host, scratch=scratch)))
