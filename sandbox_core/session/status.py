"""The status: a policy and the session around it, put into words and lists."""

import os
import shlex
from collections.abc import Iterator

from ..backends.base import Backend
from ..config.load.worktrees import sharing
from ..config.store import ConfigStore
from ..errors import SandgateError
from ..limits.limiter import Limiter
from ..locations import Locations
from ..policy.dependencies import spares_dependencies
from ..policy.home import open_home_warning
from ..policy.model import Policy
from ..policy.network import container_is_offline
from ..policy.patterns import PathRule
from ..policy.settings import AUTO
from ..policy.types import BUILT_IN, SESSION, Action, Entry, Level, NetworkMode, Scope
from ..protocol.first_actions import status_for
from ..protocol.replies import AgentInfo, BackendInfo, ConfigFileInfo, Problem, RuleInfo, Status, Untrusted
from ..protocol.requests import Role
from ..version import RELEASE
from .clients.peers import Peer
from .commands.backend_pool import BackendPool
from .core import Session


def session_status(session: Session, peer: Peer) -> Status:
    session.refresh()
    policy = None
    with session.policies.lock:
        try:
            policy = session.policies.of(peer)
            status = policy_status(session.locations, session.policies.store, policy)
        except SandgateError as error:
            status = broken_status(session.locations, session.policies.store, error)
    status.pid = os.getpid()
    status.prompts = len(session.queue)
    status.panels = len(session.peers.of(Role.PANEL))
    status.agents = [_agent(session, agent, False) for agent in session.peers.of(Role.AGENT)]
    status.agents += [_agent(session, agent, True) for agent in session.peers.detached]
    status.credentials = session.policies.credentials.listed()
    status.audit_loss = session.journal.loss
    if status.audit_loss:
        status.warnings.append(status.audit_loss)
    if not os.path.isdir(session.locations.project):
        status.warnings.append("The project folder was deleted. Restore it, or run `sandgate stop`.")
    if policy:
        describe_backend(status, policy, session.backends)
    return status_for(peer.actions, status)


def broken_status(locations: Locations, store: ConfigStore, error: SandgateError) -> Status:
    return Status(
        version=RELEASE,
        pid=None,
        project=locations.project,
        home=locations.home,
        state="broken",
        problem=Problem.of(error),
        config_files=_config_files(store),
        audit_log=locations.audit_log,
    )


def policy_status(locations: Locations, store: ConfigStore, policy: Policy) -> Status:
    writable = {rule.text for rule in policy.files.allow_write}
    offline = policy.confined and container_is_offline(policy)
    return Status(
        version=RELEASE,
        pid=None,
        project=policy.project,
        home=policy.home,
        state="locked" if policy.locked and policy.enabled else "on" if policy.confined else "off",
        enabled=policy.enabled,
        level=policy.level,
        ceiling=policy.ceiling,
        approval=policy.approval,
        reviewer="auto_review" if policy.review.automatic else "user",
        network=NetworkMode.OFF if offline else policy.network.mode,
        offline=offline,
        sandbox_user_shell=policy.sandbox_user_shell,
        status_line=policy.status_line,
        sandbox=policy.sandbox_name,
        sandboxes=list(policy.sandbox_names),
        locked=policy.locked,
        problem=Problem.of(store.problem) if store.problem else None,
        config_files=_config_files(store),
        rules=list(_rules(locations, policy)),
        runtime=list(_runtime(policy)),
        write_paths=0 if policy.level is Level.READ else len(writable),
        warnings=list(map(str, policy.warnings)),
        lapses=policy.lapses,
        untrusted=untrusted_of(store),
        open_home=open_home_warning(policy),
        private_temp=policy.private_temp,
        audit_log=policy.audit_log or locations.audit_log,
    )


def untrusted_of(store: ConfigStore) -> Untrusted | None:
    found = store.untrusted()
    return Untrusted(changes=found[0], digest=found[1], removals=store.removals()) if found else None


def declared_backend(policy: Policy) -> BackendInfo:
    """What the settings alone say of the backend."""
    kind = policy.backend.kind
    return BackendInfo(
        name=kind.name,
        automatic=kind == AUTO,
        in_container=kind.in_container,
        shows_project=not kind.in_container or policy.backend.container.mount_cwd,
    )


def describe_backend(status: Status, policy: Policy, pool: BackendPool) -> None:
    info = status.backend = declared_backend(policy)
    try:
        chosen = pool.get(policy.backend)
        backend = chosen.backend
        info.name, info.holds = backend.name, _holds(backend)
        info.details, info.actions = backend.details(), backend.actions()
        info.weaknesses = backend.weaknesses(policy)
        describe_limits(info, policy, pool.limiter)
        # With no session, nothing should be started; a container would be.
        if policy.confined and not policy.locked and not policy.backend.kind.in_container:
            if pool.enforcing(policy).backend is not backend:
                return describe_backend(status, policy, pool)
            backend.prepare(policy)
        if chosen.passed_over:
            lasting = "until the cause is fixed and the session is restarted with `sandgate stop`"
            status.warnings.append(f"Using {backend.name}, which is weaker, {lasting}. {chosen.passed_over}")
    except SandgateError as error:
        info.problem = error.message


def describe_limits(info: BackendInfo, policy: Policy, limiter: Limiter) -> None:
    if not policy.limits:
        return
    if policy.backend.kind.in_container:
        info.weaknesses.append("`limits` does not apply in a container. Use container.memory there.")
    elif policy.confined:
        info.details["Limits"] = limiter.describe(policy.limits)
    else:
        info.details["Limits"] = "not applied while the sandbox is off"


def _holds(backend: Backend) -> list[Action]:
    can = backend.abilities
    held = {
        Action.READ: can.holds_reads,
        Action.WRITE: can.holds_writes,
        Action.CONNECT: can.holds_connections,
    }
    return [action for action, holds in held.items() if holds]


def _config_files(store: ConfigStore) -> list[ConfigFileInfo]:
    return [
        ConfigFileInfo(path=f.path, scope=f.scope, exists=f.exists, dialect=f.dialect) for f in store.files
    ]


def _agent(session: Session, peer: Peer, detached: bool) -> AgentInfo:
    info = AgentInfo(name=peer.name, pid=peer.pid, level=Level.READ, confined=not detached, detached=detached)
    info.gaps = list(peer.gaps)
    try:
        policy = session.policies.of(peer)
    except SandgateError:
        return info
    info.level, info.confined = policy.level, policy.confined and not detached
    info.sandbox = policy.sandbox_name
    info.backend = None if policy.backend.kind == AUTO else policy.backend.kind.name
    return info


def _rules(locations: Locations, policy: Policy) -> Iterator[RuleInfo]:
    scopes = {
        SESSION: Scope.SESSION,
        locations.project_config: Scope.PROJECT,
        locations.global_config: Scope.GLOBAL,
    }
    grant_scopes = {**scopes, sharing(locations).project_config: Scope.PROJECT}
    files, network = policy.files, policy.network
    masked = {it.name: Entry(" ".join([it.name, *it.hosts]), it.source) for it in policy.credentials.masks}
    lists: list[tuple[str, Action | None, tuple[PathRule | Entry, ...]]] = [
        ("allowRead", Action.READ, files.allow_read.rules),
        ("allowWrite", Action.WRITE, files.allow_write.rules),
        ("denyRead", None, files.deny_read.rules),
        ("denyWrite", None, files.deny_write.rules),
        ("allowedDomains", Action.CONNECT, network.allowed),
        ("deniedDomains", None, network.denied),
        ("allowUnixSockets", Action.CONNECT, network.unix_sockets),
        ("allowedTools", Action.TOOL, policy.tools.allowed),
        ("allowedCredentials", Action.CREDENTIAL, policy.credentials.allowed),
        ("allowedPushes", Action.PUSH, policy.credentials.pushes),
        ("passEnv", None, policy.pass_env),
        ("credentials.envVars", None, tuple(it for it in policy.deny_env if it.text not in masked)),
        ("credentials.masks", None, tuple(masked.values())),
    ]
    for name, action, entries in lists:
        # A symlinked entry stands twice in a list, once for its target.
        for (text, source), entry in {(entry.text, entry.source): entry for entry in entries}.items():
            spares = action is None and isinstance(entry, PathRule) and spares_dependencies(entry)
            scope = (grant_scopes if action else scopes).get(source)
            note = "spares installed dependencies" if spares else ""
            yield RuleInfo(list=name, text=text, source=source, scope=scope, action=action, note=note)
    for prefix in policy.prefixes:
        yield RuleInfo(
            list="approvedPrefixes",
            text=shlex.join(prefix.words),
            source=prefix.source,
            scope=grant_scopes.get(prefix.source),
            action=Action.COMMAND,
            escalated=prefix.escalated,
            note="outside the sandbox" if prefix.escalated else "",
        )
    for name, listed in (("deniedPrefixes", policy.denied_prefixes), ("askPrefixes", policy.ask_prefixes)):
        for prefix in listed:
            scope = scopes.get(prefix.source)
            yield RuleInfo(list=name, text=shlex.join(prefix.words), source=prefix.source, scope=scope)
    for name, tool in policy.tools.declared.items():
        yield RuleInfo(list="tools", text=name, source=tool.source, note=", ".join(sorted(tool.capabilities)))
    for fence in files.fences:
        limits = (
            "read-write" if fence.writable is None else "narrowed" if fence.writable.rules else "read-only"
        )
        yield RuleInfo(list="projects", text=fence.root, source=fence.source, note=limits)


def _runtime(policy: Policy) -> Iterator[RuleInfo]:
    # A container has its image's programs and its own temp folder, and none of the host's.
    if policy.backend.kind.in_container:
        return
    host = policy.files.host
    yield RuleInfo(list="write", text=policy.private_temp, source=BUILT_IN, note="the private temp folder")
    for name, rules, note in (
        ("write", host.runtime_write, ""),
        ("read", host.agent_read, "the agent's own files"),
        ("read", host.runtime_read, ""),
    ):
        for text, about in dict.fromkeys((rule.text, rule.note or note) for rule in rules):
            yield RuleInfo(list=name, text=text, source=BUILT_IN, note=about)
