"""From layers and flags to a policy."""

import os
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ...backends.registry import CONTAINER, kind_named
from ...locations import CEILING_VARIABLE, Locations
from ...policy.limits import size_in_bytes
from ...policy.model import CredentialRules, NetworkRules, Policy, Prefix, ToolDeclaration, ToolRules
from ...policy.patterns import escape_glob
from ...policy.settings import BackendSettings, ChangeSettings, ContainerSettings, ReviewSettings
from ...policy.types import FLAG, SESSION, Approval, Capability, Entry, Grant, Level
from ..flags import Options
from ..load import named
from ..load.snapshot import Snapshot
from ..schema.fields import bare_host
from ..schema.grants import list_for
from ..schema.layers import ALLOWED_DOMAINS, DENIED_DOMAINS, DENIED_VARIABLES, UNIX_SOCKETS, Layer, Merged
from .file_rules import allowances, audit_path, build_files, follow
from .limits import lowest_limits
from .masks import masks_of


def merge(snapshot: Snapshot, name: str | None, above: Iterable[Layer] = ()) -> Merged:
    """The global files, then the named sandbox, then `above`."""
    if name is None:
        return Merged([*snapshot.global_layers, *above])
    definition = named.definitions(snapshot.global_layers)[name]
    no_dialogs = Layer(definition[1], {("approvalPolicy",): Approval.NEVER.value})
    own = named.sandbox_layers(name, definition, snapshot.member_layers, snapshot.locations.home)
    return Merged([no_dialogs, *snapshot.global_layers, *own, *above])


def select(
    snapshot: Snapshot, trusted: Sequence[Layer], options: Options
) -> tuple[Merged, str | None, str | None]:
    """The merged settings, the named sandbox in use, and why all is locked if it is."""
    defaults = [layer.values.get(("defaultSandbox",)) for layer in (*snapshot.global_layers, *trusted)]
    names = list(named.definitions(snapshot.global_layers))
    name, locked = named.choose(names, options.sandbox, next(filter(None, reversed(defaults)), None))
    given = options.values()
    switched = {key: value for key, value in given.items() if key[0] in options.switched}
    merged = merge(snapshot, name, [*trusted, Layer(FLAG, given), Layer(SESSION, switched)])
    _settle(merged, options)
    return merged, name, locked


def build(
    snapshot: Snapshot, merged: Merged, name: str | None, options: Options, agent_paths: Sequence[str] = ()
) -> Policy:
    locations, settings = snapshot.locations, merged.settings
    definitions = named.definitions(snapshot.global_layers)
    members = None
    if name is not None:
        members = named.members(name, definitions[name], snapshot.member_layers, locations.home)
    files, warnings = build_files(snapshot, merged, members, options.add_dirs, agent_paths)
    review, command = settings.review, settings.bubblewrap_command
    limits, limit_sources, capped = lowest_limits(merged, merge(snapshot, name))
    return Policy(
        project=locations.project,
        home=locations.home,
        private_temp=locations.private_temp,
        files=files,
        enabled=settings.enabled,
        level=settings.level,
        ceiling=options.ceiling,
        approval=settings.approval_policy,
        network=_network(merged, locations),
        tools=_tools(merged),
        prefixes=(
            *_prefixes(merged.entries(("approvedPrefixes",)), escalated=False),
            *_prefixes(merged.entries(("escalatedPrefixes",)), escalated=True),
        ),
        denied_prefixes=tuple(_prefixes(merged.entries(("deniedPrefixes",)), escalated=False)),
        ask_prefixes=tuple(_prefixes(merged.entries(("askPrefixes",)), escalated=False)),
        pass_env=merged.entries(("passEnv",)),
        deny_env=merged.entries(DENIED_VARIABLES),
        credentials=CredentialRules(
            merged.entries(("allowedCredentials",)), merged.entries(("allowedPushes",)), masks_of(merged)
        ),
        sandbox_user_shell=settings.sandbox_user_shell,
        prompt_timeout=settings.permission_prompt_timeout_seconds,
        status_line=settings.status_line,
        audit_log=audit_path(merged, locations),
        sandbox_name=name,
        sandbox_names=tuple(definitions),
        limits=limits,
        changes=ChangeSettings(
            settings.changes.enabled,
            size_in_bytes(settings.changes.max_size),
            size_in_bytes(settings.changes.max_file_size),
            settings.changes.max_age_days,
        ),
        backend=BackendSettings(
            kind_named(settings.backend),
            os.path.join(locations.home, command[2:]) if command.startswith("~/") else command,
            ContainerSettings(**settings.container.model_dump()),
        ),
        review=ReviewSettings(review.reviewer == "auto_review", **review.model_dump(exclude={"reviewer"})),
        sources={".".join(key): source for key, source in merged.sources.items()} | limit_sources,
        warnings=(*warnings, *capped),
    )


def with_grants(policy: Policy, grants: Sequence[Grant], locations: Locations) -> Policy:
    """Add session grants. What they do not touch stays the same object, so caches on it still hold."""
    by_list: dict[str, list[Entry]] = {}
    for grant in grants:
        by_list.setdefault(list_for(grant)[-1], []).append(Entry(grant.rule, SESSION))
    files, network, tools = policy.files, policy.network, policy.tools
    warnings = list(policy.warnings)
    for list_name, field in (("allowWrite", "allow_write"), ("allowRead", "allow_read")):
        if rules := allowances(by_list.get(list_name, ()), locations):
            writable = [*files.allow_write, *(rules if field == "allow_write" else ())]
            rules, unfollowed = follow(rules, writable, locations)
            files = replace(files, **{field: getattr(files, field).plus(*rules)})
            warnings += unfollowed
    hosts, sockets = by_list.get("allowedDomains", ()), by_list.get("allowUnixSockets", ())
    if hosts or sockets:
        network = replace(
            network,
            allowed=network.allowed + _hosts(hosts),
            unix_sockets=network.unix_sockets + _sockets(sockets, locations),
        )
    if names := by_list.get("allowedTools"):
        tools = replace(tools, allowed=(*tools.allowed, *names))
    if by_list.keys() & {"allowedCredentials", "allowedPushes"}:
        credentials = replace(
            policy.credentials,
            allowed=(*policy.credentials.allowed, *by_list.get("allowedCredentials", ())),
            pushes=(*policy.credentials.pushes, *by_list.get("allowedPushes", ())),
        )
        policy = replace(policy, credentials=credentials)
    prefixes = (
        *policy.prefixes,
        *_prefixes(by_list.get("approvedPrefixes", ()), escalated=False),
        *_prefixes(by_list.get("escalatedPrefixes", ()), escalated=True),
    )
    return replace(
        policy, files=files, network=network, tools=tools, prefixes=prefixes, warnings=tuple(warnings)
    )


def _settle(merged: Merged, options: Options) -> None:
    """What follows from the other settings, and the ceiling, which nothing rises above."""

    def force(name: str, value: object, source: str) -> None:
        merged.scalars[name,], merged.sources[name,] = value, source

    for_container = any(key[0] == "container" and source == FLAG for key, source in merged.sources.items())
    if for_container and not options.backend and merged.scalars.get(("backend",), "auto") == "auto":
        force("backend", CONTAINER.name, FLAG)
    level = Level(merged.scalars.get(("level",), Level.WRITE))
    if level.capped(options.ceiling) is not level:
        force("level", options.ceiling, CEILING_VARIABLE)
    if options.ceiling is not Level.YOLO:
        for name in ("enabled", "sandboxUserShell"):
            if merged.scalars.get((name,)) is False:
                force(name, True, CEILING_VARIABLE)


def _network(merged: Merged, locations: Locations) -> NetworkRules:
    network = merged.settings.network
    return NetworkRules(
        mode=network.mode,
        allowed=_hosts(merged.entries(ALLOWED_DOMAINS)),
        denied=_hosts(merged.entries(DENIED_DOMAINS)),
        allow_local_binding=network.allow_local_binding,
        unix_sockets=_sockets(merged.entries(UNIX_SOCKETS), locations),
        all_unix_sockets=network.allow_all_unix_sockets,
        forward_ssh_agent=network.forward_ssh_agent,
    )


def _hosts(entries: Iterable[Entry]) -> tuple[Entry, ...]:
    return tuple(Entry(bare_host(entry.text), entry.source) for entry in entries)


def _sockets(entries: Iterable[Entry], locations: Locations) -> tuple[Entry, ...]:
    """A socket is asked for by its real path, and `/var/run` is a symlink on most machines."""
    found = []
    for entry in entries:
        found.append(entry)
        if not entry.text.startswith("@"):
            for rule in follow(allowances([entry], locations), (), locations)[0][1:]:
                if not rule.pieces:
                    found.append(Entry(escape_glob(rule.anchor), entry.source))
    return tuple(found)


def _tools(merged: Merged) -> ToolRules:
    declared = {
        name: ToolDeclaration(frozenset(map(Capability, tool.capabilities)), merged.sources["tools", name])
        for name, tool in merged.settings.tools.items()
    }
    return ToolRules(merged.settings.unknown_tools, declared, merged.entries(("allowedTools",)))


def _prefixes(entries: Iterable[Entry], *, escalated: bool) -> list[Prefix]:
    return [Prefix(tuple(shlex.split(entry.text)), entry.source, escalated) for entry in entries]
