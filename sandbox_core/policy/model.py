"""A policy: every config file, flag and grant, merged and resolved.

Policies never change. They compare by identity, so one can key a cache.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from .file_rules import FileRules
from .lapse import Lapse
from .limits import Limits
from .settings import BackendSettings, ChangeSettings, ReviewSettings
from .types import DEFAULT, Approval, Capability, Entry, Level, NetworkMode, Outcome


@dataclass(frozen=True, eq=False)
class NetworkRules:
    mode: NetworkMode = NetworkMode.ASK
    allowed: tuple[Entry, ...] = ()
    denied: tuple[Entry, ...] = ()
    allow_local_binding: bool = False
    # Absolute paths of the host's sockets, or of folders that hold them.
    unix_sockets: tuple[Entry, ...] = ()
    all_unix_sockets: bool = False
    forward_ssh_agent: bool = False


@dataclass(frozen=True, slots=True)
class ToolDeclaration:
    capabilities: frozenset[Capability]
    source: str


@dataclass(frozen=True, eq=False)
class ToolRules:
    unknown: Outcome = Outcome.ASK
    declared: Mapping[str, ToolDeclaration] = field(default_factory=dict)
    # Names, or patterns with `*`, of undeclared tools that may run.
    allowed: tuple[Entry, ...] = ()


@dataclass(frozen=True, slots=True)
class Prefix:
    """The first words of an approved command. Only an `escalated` one approves leaving the sandbox."""

    words: tuple[str, ...]
    source: str
    escalated: bool = False


@dataclass(frozen=True, slots=True)
class Mask:
    """A variable of which commands get a placeholder, and the host entries that get its value."""

    name: str
    hosts: tuple[str, ...]
    source: str


@dataclass(frozen=True)
class CredentialRules:
    allowed: tuple[Entry, ...] = ()
    pushes: tuple[Entry, ...] = ()
    masks: tuple[Mask, ...] = ()


@dataclass(frozen=True, eq=False)
class Policy:
    project: str
    home: str
    private_temp: str
    files: FileRules
    # `enabled` and `level` already respect the ceiling.
    enabled: bool = True
    level: Level = Level.WRITE
    ceiling: Level = Level.YOLO
    approval: Approval = Approval.ON_REQUEST
    # Why everything is denied, such as an ambiguous choice of named sandbox.
    locked: str | None = None
    network: NetworkRules = field(default_factory=NetworkRules)
    tools: ToolRules = field(default_factory=ToolRules)
    prefixes: tuple[Prefix, ...] = ()
    denied_prefixes: tuple[Prefix, ...] = ()
    ask_prefixes: tuple[Prefix, ...] = ()
    # Names, or patterns with `*`, of variables that commands get although they look like credentials.
    pass_env: tuple[Entry, ...] = ()
    # The same for those that commands never get.
    deny_env: tuple[Entry, ...] = ()
    sandbox_user_shell: bool = True
    # Seconds; 0 waits for ever.
    prompt_timeout: float = 600
    status_line: bool = True
    audit_log: str | None = None
    sandbox_name: str | None = None
    sandbox_names: tuple[str, ...] = ()
    limits: Limits = field(default_factory=Limits)
    changes: ChangeSettings = field(default_factory=ChangeSettings)
    backend: BackendSettings = field(default_factory=BackendSettings)
    review: ReviewSettings = field(default_factory=ReviewSettings)
    # Where each scalar came from, by its dotted key in sandbox.json, such as "network.mode".
    sources: Mapping[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    credentials: CredentialRules = field(default_factory=CredentialRules)

    @property
    def confined(self) -> bool:
        """Whether commands run in a sandbox at all."""
        return self.enabled and self.level is not Level.YOLO

    @property
    def lapses(self) -> list[str]:
        return [str(warning) for warning in self.warnings if isinstance(warning, Lapse)]

    def source_of(self, key: str) -> str:
        return self.sources.get(key, DEFAULT)
