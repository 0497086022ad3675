"""The file half of a policy, as data. `paths.py` decides with it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from .rule_set import RuleSet
from .types import Entry


@dataclass(frozen=True, eq=False)
class Fence:
    """A project of a named sandbox. Only the innermost fence around a path counts.

    A list that is not None is the most that may be read or written below `root`, whatever else
    allows it. An empty `writable` makes the project read-only.
    """

    root: str
    source: str
    readable: RuleSet | None = None
    writable: RuleSet | None = None


class IgnoreRules(Protocol):
    """The ignore files of one project. What they match is treated as `denyRead`."""

    @property
    def root(self) -> str: ...

    @property
    def telltales(self) -> list[str]:
        """A hidden path holds one of these texts after `root`, once a slash is put at its end."""

    def match(self, path: str, folder: bool) -> Entry | None:
        """The line that hides this absolute path, and its file."""


@dataclass(frozen=True)
class Scratch:
    """The folders in which one agent keeps plans, notes and long output, by their real paths."""

    readable: tuple[str, ...] = ()
    writable: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class HostRules:
    """What Sandgate adds by itself, from a survey of this machine."""

    # Never writable: configs, trust records, the audit log, the bridge and the installed code.
    own: RuleSet = field(default_factory=RuleSet)
    # Those of them that are a project's config, which git may write: the project, by the file's real path.
    project_configs: Mapping[str, str] = field(default_factory=dict)
    # Neither readable nor writable, and to be kept out of every sandbox: the sessions' sockets,
    # and what is kept for undo.
    sealed: RuleSet = field(default_factory=RuleSet)
    secrets: RuleSet = field(default_factory=RuleSet)
    # Protected places with a fixed path. `protected.py` adds those known by name at any depth.
    protected: RuleSet = field(default_factory=RuleSet)
    # For the shell only: the OS and toolchains, and a linked worktree's git folder.
    runtime_read: RuleSet = field(default_factory=RuleSet)
    runtime_write: RuleSet = field(default_factory=RuleSet)
    # For the shell and the file tools: the agent's docs, skills and saved output.
    agent_read: RuleSet = field(default_factory=RuleSet)
    # For the file tools only. The agent opens these outside the sandbox, so no command may plant a link.
    scratch: Scratch = Scratch()
    # Files that tools merely look for. The shell sees them as absent.
    probes: RuleSet = field(default_factory=RuleSet)
    # Tools' settings files, of which the shell gets a copy with no credentials. The note is the format.
    settings: RuleSet = field(default_factory=RuleSet)
    # Where package managers keep their downloads. This allows nothing.
    caches: RuleSet = field(default_factory=RuleSet)
    # Programs and start-up files. No prompt proposes a folder around them.
    programs: RuleSet = field(default_factory=RuleSet)


@dataclass(frozen=True, eq=False)
class FileRules:
    allow_read: RuleSet = field(default_factory=RuleSet)
    allow_write: RuleSet = field(default_factory=RuleSet)
    deny_read: RuleSet = field(default_factory=RuleSet)
    deny_write: RuleSet = field(default_factory=RuleSet)
    fences: tuple[Fence, ...] = ()
    ignores: tuple[IgnoreRules, ...] = ()
    host: HostRules = field(default_factory=HostRules)
