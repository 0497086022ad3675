"""A session's state, and every change to it. It knows nothing of sockets or messages."""

import contextlib
import itertools
import threading
from collections.abc import Callable, Sequence
from typing import Any

from ..audit.entry import Decider
from ..config.schema.grants import check_grant
from ..credentials.sources import mask_request
from ..credentials.vault import Vault
from ..errors import RefusedError, SandgateError, UsageError
from ..locations import CEILING_VARIABLE, Locations
from ..policy.credentials import rules_allowing
from ..policy.model import Policy
from ..policy.types import Action, Grant, Level, Outcome, Scope
from ..protocol.events import LiveChanged, Reloaded, StatusChanged, Stopping
from ..protocol.replies import Live
from ..protocol.requests import Role
from .approval.approvals import Approvals
from .approval.gatekeeper import CommandGatekeeper
from .approval.journal import Journal
from .approval.policies import Policies
from .approval.queue import PromptQueue
from .clients.onlookers import Onlookers
from .clients.peers import Peer, Peers
from .clients.residents import Residents
from .commands.backend_pool import BackendPool
from .commands.command_log import CommandLog
from .commands.jobs import Jobs
from .commands.recordings import Recordings
from .commands.runner import CommandRunner

_WATCHERS = (Role.PANEL, Role.AGENT)
_LASTING = (Role.PANEL, Role.PROMPTS, Role.AGENT, Role.LIBRARY)


class Session:
    def __init__(self, locations: Locations) -> None:
        self.locations = locations
        self.peers = Peers()
        self.residents = Residents(self.join, self.leave)
        self.policies = Policies(locations, self.peers)
        self.queue = PromptQueue(self.peers)
        self.approvals = Approvals(locations, self.queue)
        self.backends = BackendPool(locations)
        self.jobs = Jobs(locations.private_temp)
        self.journal = Journal(locations.audit_log, self.peers)
        self._command_log = CommandLog(locations.command_log, self.journal, self.peers)
        self.recordings = Recordings(locations, self._command_log)
        vault = Vault(locations.private_temp)
        self.commands = CommandRunner(
            locations,
            self.jobs,
            self.backends,
            self.gatekeeper,
            self.journal,
            vault,
            self.recordings,
            self._command_log,
        )
        self._onlookers = Onlookers(locations, self.peers)
        self.stopping = threading.Event()
        self._command_ids = itertools.count(1)
        self._last_live: Live | None = None
        self._follow_audit_path()

    def join(self, peer: Peer, welcome: Callable[[], None]) -> None:
        """Once a panel has its welcome, no request is refused for want of someone to ask."""
        # An agent or a panel may be the first to hear of a loss. For the rest, only their own is news.
        peer.losses_told = 0 if peer.role in _WATCHERS else self.journal.lost
        self.peers.add(peer)
        welcome()
        self.queue.reroute()
        if peer.role in _WATCHERS:
            self._last_live = None
            self.peers.tell((Role.PANEL,), StatusChanged())
            self._prepare_in_background()

    def leave(self, peer: Peer) -> None:
        self.peers.remove(peer)
        self.queue.reroute()
        last_agent = peer.role is Role.AGENT and not self.peers.of(Role.AGENT)
        last_client = peer.role is not Role.CLI and not self.peers.of(*_LASTING, Role.RUN)
        if (last_agent or last_client) and self.policies.reset(keep_standing=peer.role is Role.RUN):
            for other in self.peers:
                other.switched.clear()
            self.policies.invalidate()
            self._apply()
        elif peer.role is Role.AGENT:
            self.peers.tell((Role.PANEL,), StatusChanged())

    def gatekeeper(self, peer: Peer, command: str) -> CommandGatekeeper:
        """A gatekeeper under the config as it is on disk now."""
        self._onlookers.let_them_join()
        self.refresh()
        number = str(next(self._command_ids))
        return CommandGatekeeper(self.policies, self.journal, self.approvals.put, peer, number, command)

    def refresh(self, force: bool = False) -> list[str]:
        changes = self.policies.refresh(force)
        if changes is not None:
            self._apply()
        if changes:
            self.peers.tell(_WATCHERS, Reloaded(changes=changes, broken=bool(self.policies.store.problem)))
        return changes or []

    def grant(self, peer: Peer, grants: Sequence[Grant], scope: Scope) -> None:
        self.refresh()
        for grant in grants:
            check_grant(grant, self.locations)
        stored = []
        try:
            # As one, or a command that the first rule lets go would ask about the second.
            with self.policies.lock:
                for grant in grants:
                    # With no agent or panel to end it, `sandgate allow` must outlast the next `sandgate run`.
                    self.policies.grant(grant, scope, standing=peer.role is Role.CLI)
                    stored.append(grant)
        finally:
            for grant in stored:
                self._record_change(
                    peer, f"allow {grant.action} {grant.rule}", Outcome.ALLOW, grant.rule, scope
                )
            if stored:
                self._apply("user", scope)

    def deny(
        self, peer: Peer, action: Action, rule: str, scope: Scope, once_saved: Callable[[], None]
    ) -> None:
        self.refresh()
        self.policies.deny(action, rule, scope)
        self._record_change(peer, f"deny {action} {rule}", Outcome.DENY, rule, scope)
        once_saved()
        self._apply()

    def revoke(self, peer: Peer, grant: Grant, scope: Scope) -> None:
        self.refresh()
        if not self.policies.revoke(grant, scope):
            raise UsageError(
                f"No {scope} rule lets the agent {grant.action} {grant.rule}. "
                "`sandgate status` lists the rules."
            )
        self._record_change(peer, f"revoke {grant.action} {grant.rule}", Outcome.DENY, grant.rule, scope)
        self._apply()

    def revoke_credential(self, peer: Peer, target: str) -> str:
        """Remove each rule that allows it, so that its next use asks. Says what was done."""
        self.refresh()
        info = self.policies.credentials.revoke(target)
        if info is None:
            raise UsageError(f"The session has no credential {target}. The panel lists those that it has.")
        for job in self.jobs:
            job.gatekeeper.forget_credential(target)

        def allowing() -> list[str]:
            policies = self._policies_of([None, *self.peers])
            return sorted({entry.text for one in policies for entry in rules_allowing(one, target)})

        rules = allowing()
        try:
            for rule, scope in itertools.product(rules, Scope):
                if rule in allowing() and self.policies.revoke(Grant(Action.CREDENTIAL, rule), scope):
                    self._record_change(peer, f"revoke credential {rule}", Outcome.DENY, rule, scope)
            if not rules:
                self._record_change(peer, f"revoke credential {target}", Outcome.DENY, None, Scope.SESSION)
        finally:
            self._apply()
        if left := allowing():
            raise RefusedError(f"{left[0]} still allows it. `sandgate status` names that rule's file.")
        removed = f" Removed from allowedCredentials: {', '.join(rules)}." if rules else ""
        return f"Revoked {info.name}. Its next use asks.{removed}"

    def trust(self, peer: Peer, digest: str) -> None:
        with self.policies.lock:
            self.policies.store.trust(digest)
            self.policies.invalidate()
        self._record_change(peer, "trust the project's config", Outcome.ALLOW, None, Scope.PROJECT)
        self._apply("user", Scope.PROJECT)

    def switch(self, peer: Peer, changes: dict[str, Any]) -> None:
        """`changes` uses the names of `Options`. The new policy is tried before anyone gets it."""
        self.refresh()
        subject = self.policies.subject_of(peer)
        ceiling = subject.options.ceiling
        wanted = Level.YOLO if changes.get("enabled") is False else changes.get("level", Level.READ)
        if wanted.capped(ceiling) is not wanted:
            raise RefusedError(
                f"This was started under {CEILING_VARIABLE}={ceiling}, and cannot rise above it."
            )
        # A trial in the role of a panel would get the agent's present policy, without the changes.
        trial = Peer(peer.connection, Role.CLI, peer.name, peer.pid, subject.options, subject.agent_paths)
        trial.switched = subject.switched | changes
        policy = self.policies.of(trial)
        if policy.locked and "sandbox" in changes:
            names = ", ".join(policy.sandbox_names)
            advice = f"Choose one of {names}." if names else "None is defined yet."
            raise RefusedError(f"There is no sandbox {changes['sandbox']!r}, so nothing changed. {advice}")
        # Switching on must work even if the backend does not: nothing then runs, which is safe.
        if policy.confined and not policy.locked and changes.keys() != {"enabled"}:
            self.backends.get(policy.backend).backend.prepare(policy)

        shared = {
            name: value for name, value in changes.items() if name == "enabled" or peer.role is not Role.AGENT
        }
        with self.policies.lock:
            self.policies.switched |= shared
            for other in self.peers:
                other.switched |= changes if other is peer else shared
            self.policies.invalidate()
        said = ", ".join(f"{name} {str(value).lower()}" for name, value in changes.items())
        self._record_change(peer, f"switch {said}", Outcome.ALLOW, None, Scope.SESSION)
        self._apply()

    def publish(self, peer: Peer, port: int, wanted: bool) -> None:
        # An agent's flags may have chosen a backend other than this client's.
        serving = [one for one in self.backends.running() if port in (it.port for it in one.servers())]
        for backend in serving or [self.backends.get(self.policies.of(peer).backend).backend]:
            backend.publish(port, wanted)
        verb, outcome = ("publish", Outcome.ALLOW) if wanted else ("withdraw", Outcome.DENY)
        self._record_change(peer, f"{verb} port {port}", outcome, None, Scope.SESSION)

    def live(self) -> Live:
        for policy in self._policies_of([None]):
            for request in map(mask_request, policy.credentials.masks):
                assert request.credential
                self.policies.credentials.offer(request.target, request.credential)
        traffic = [backend.traffic() for backend in self.backends.running()]
        return Live(
            commands=[job.info() for job in self.jobs],
            connections=[connection for one in traffic for connection in one.connections],
            hosts=[host for one in traffic for host in one.hosts],
            servers=[server for backend in self.backends.running() for server in backend.servers()],
            credentials=self.policies.credentials.listed(),
        )

    def tick(self) -> None:
        """Housekeeping, a few times a second."""
        self.queue.expire()
        self.residents.drop_ended()
        self._onlookers.post_count(len(self.queue))
        self.jobs.follow_handles()
        if len(self.jobs) and self.policies.follow_hooks(thorough=True):
            self.refresh()
        self.journal.send_batch()
        if self.peers.look_for_detached():
            self.peers.tell((Role.PANEL,), StatusChanged())
        if self.peers.of(Role.PANEL) and (live := self.live()) != self._last_live:
            self._last_live = live
            self.peers.tell((Role.PANEL,), LiveChanged(live=live))

    def close_unused_backends(self, now: bool = False) -> None:
        wanted = [policy.backend for policy in self._policies_of([None, *self.peers])]
        self.backends.close_unused(wanted, [job.backend for job in self.jobs if job.backend], now)

    def close(self) -> None:
        self.peers.tell(_WATCHERS, Stopping())
        for job in self.jobs:
            job.abort()
            job.gatekeeper.close()
        self.approvals.close()
        self.commands.close()
        self.backends.close()
        self.recordings.close()
        self._command_log.close()
        self.journal.close()

    def _apply(self, by: Decider = "rule", scope: Scope | None = None) -> None:
        """Bring everything that runs or waits in line with the new policy."""
        self._follow_audit_path()
        for backend in self.backends.running():
            backend.policy_changed()
        self.approvals.reconsider(by, scope)
        for job in self.jobs:
            policy = job.gatekeeper.policy
            unconfined = job.backend is None and policy.confined
            job.outlived = (
                ["It runs outside the sandbox."] if unconfined else job.process.outlived_access(policy)
            )
        self.peers.tell(_WATCHERS, StatusChanged())
        self.close_unused_backends(now=True)
        self._prepare_in_background()

    def _prepare_in_background(self) -> None:
        def prepare() -> None:
            # The same error reaches the user through the status, or the next command.
            with contextlib.suppress(SandgateError):
                for policy in self._policies_of([*self.peers.of(Role.AGENT, Role.LIBRARY)]):
                    if policy.confined and not policy.locked:
                        self.backends.get(policy.backend).backend.prepare(policy)

        if self.peers.of(Role.AGENT, Role.LIBRARY):
            threading.Thread(target=prepare, name="prepare", daemon=True).start()

    def _policies_of(self, peers: list[Peer | None]) -> list[Policy]:
        found = []
        for peer in peers:
            # With a broken config there is none, and the status says why.
            with contextlib.suppress(SandgateError):
                found.append(self.policies.of(peer))
        return list(dict.fromkeys(found))

    def _follow_audit_path(self) -> None:
        for policy in self._policies_of([None]):
            self.journal.move_to(policy.audit_log or self.locations.audit_log)

    def _record_change(self, peer: Peer, what: str, outcome: Outcome, rule: str | None, scope: Scope) -> None:
        self.journal.record(
            action="policy",
            target=what,
            decision=outcome,
            by="user",
            rule=rule,
            scope=scope,
            client=peer.name,
        )
