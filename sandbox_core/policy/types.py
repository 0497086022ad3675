"""The vocabulary of a decision: what is asked, and what is answered."""

from dataclasses import dataclass
from enum import StrEnum


class Action(StrEnum):
    READ = "read"
    WRITE = "write"
    CONNECT = "connect"
    TOOL = "tool"
    COMMAND = "command"
    CREDENTIAL = "credential"
    PUSH = "push"


class Outcome(StrEnum):
    ALLOW = "allow"
    ASK = "ask"
    DENY = "deny"


class Level(StrEnum):
    """In order from strictest to loosest. `Level("read-only")` and the other long names work too."""

    READ = "r"
    WRITE = "w"
    YOLO = "yolo"

    @classmethod
    def _missing_(cls, value: object) -> "Level | None":
        return next((level for level in cls if level.long_name == value), None)

    @property
    def long_name(self) -> str:
        return {"r": "read-only", "w": "workspace-write", "yolo": "danger-full-access"}[self.value]

    def capped(self, ceiling: "Level") -> "Level":
        return min(self, ceiling, key=list(Level).index)


class Approval(StrEnum):
    UNTRUSTED = "untrusted"
    ON_FAILURE = "on-failure"
    ON_REQUEST = "on-request"
    NEVER = "never"


class NetworkMode(StrEnum):
    OFF = "off"
    ASK = "ask"
    OPEN = "open"


class Capability(StrEnum):
    READ = "filesystem.read"
    WRITE = "filesystem.write"
    EXECUTE = "process.execute"
    CONNECT = "network.connect"


class Scope(StrEnum):
    SESSION = "session"
    PROJECT = "project"
    GLOBAL = "global"


class Answer(StrEnum):
    ABORT = "abort"
    ONCE = "once"
    SESSION = "session"
    PROJECT = "project"
    GLOBAL = "global"
    # No prompt lists this among its `answers`, since a client of protocol 1 would not know it.
    NEVER = "never"


class Ground(StrEnum):
    """Which step of the policy decided."""

    OFF = "off"  # the sandbox is switched off, or at level yolo
    LOCKED = "locked"
    OWN = "own"  # Sandgate's own files
    LEVEL = "level"
    DENIED = "denied"  # a deny entry, an ignore file or a read-only project
    SECRET = "secret"
    PROTECTED = "protected"
    ALLOWED = "allowed"  # an allow entry or a grant
    RUNTIME = "runtime"  # a preset, or the private temp folder
    DEFAULT = "default"  # no entry matched


class Quiet(StrEnum):
    """What a shell command gets in place of a prompt. The file tools still ask."""

    ABSENT = "absent"  # the path seems not to exist
    FILTERED = "filtered"  # the folder lists only what leads to something allowed
    REFUSED = "refused"  # an incidental write fails, and the footer does not mention it


# The sources that are not files. A rule from a file has that file's path as its source.
BUILT_IN = "built-in"
DEFAULT = "default"
FLAG = "flag"
SESSION = "session"


@dataclass(frozen=True, slots=True)
class Entry:
    """One line of a list, as the user wrote it, and where it came from."""

    text: str
    source: str


@dataclass(frozen=True, slots=True)
class Grant:
    """An addition to an allow list. For a command, `rule` is a shell-quoted prefix."""

    action: Action
    rule: str
    escalated: bool = False


@dataclass(frozen=True, slots=True)
class Change:
    """What a write does to a protected file. Whoever asks with one must write exactly what it judged."""

    # For the prompt alone: a diff. Nothing in it is masked, since a mask could hide a command.
    detail: str = ""
    # Of the content before and after, so that one answer never covers two changes.
    digest: str = ""
    # It gives nothing to run, so the file's protection does not apply. Every other rule does.
    harmless: bool = False
    # A sentence for the reason, which the agent and the log see too.
    summary: str = ""


@dataclass(frozen=True, slots=True)
class Credential:
    """A credential as people are told of it. It never holds the secret."""

    # Such as "GH_TOKEN" or "git login for example.com".
    name: str
    # Where it may go.
    places: tuple[str, ...] = ()
    # The prompt's sentences: what would be used, and for what.
    reason: str = ""
    # Rules that the prompt offers after the target itself, from narrowest to widest.
    wider_rules: tuple[str, ...] = ()
    # A setting that allows its use with no rule, until the user revokes the credential.
    allowed_by: Entry | None = None


@dataclass(frozen=True, slots=True)
class Request:
    """One thing that an agent wants to do.

    `target` is an absolute path with its symlinks resolved, `host:port` (`[::1]:80` for IPv6),
    the path of a unix socket to connect to, a tool's name, or a command line. `credentials` and
    `pushes` describe their own.
    """

    action: Action
    target: str
    # Paths: the absolute name as it was written, if that differs. Deny rules cover both.
    written: str | None = None
    # False for the file tools, which do not get the shell's runtime access.
    by_shell: bool = True
    # Paths: the target is a folder, or is about to be made one.
    folder: bool = False
    # Writes: the call only makes an empty folder.
    new_folder: bool = False
    # Writes: the call replaces or moves all that is below the name (a folder's rename, a new symlink).
    subtree: bool = False
    # Connections: an address that the allowed name resolved to.
    address: str | None = None
    # Commands: run outside the sandbox.
    escalated: bool = False
    # Tools: what the tool's own extension declared, if anything.
    capabilities: frozenset[Capability] | None = None
    # Writes and pushes: the exact change, where it is known beforehand. Such a request can be allowed once.
    change: Change | None = None
    # Writes: git changes a project's config, whose baseline is saved, or a folder on the way to one.
    checkout: bool = False
    credential: Credential | None = None


@dataclass(frozen=True, slots=True)
class Decision:
    """`reason` is a whole sentence for a person. `rule` is None when no entry matched."""

    outcome: Outcome
    rule: str | None
    source: str
    reason: str
    ground: Ground
    quiet: Quiet | None = None

    @property
    def allowed(self) -> bool:
        return self.outcome is Outcome.ALLOW


@dataclass(frozen=True, slots=True)
class Proposal:
    """The rule that a prompt offers, among the steps from narrowest to widest."""

    rule: str
    steps: tuple[str, ...]
