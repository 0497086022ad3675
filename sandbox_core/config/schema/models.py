"""What `sandbox.json` can say. The other tools' files are translated into this shape.

Hints for forms: `format` is `path`, `deny-path`, `host`, `command` or `tool`; `scope` names the
only scope whose file may hold the key; `keys` lists what a map accepts, with descriptions.
"""

from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from ...backends.registry import CONTAINER, KINDS
from ...host.survey import PRESETS
from ...policy.settings import AUTO, BackendSettings, ContainerSettings, ReviewSettings
from ...policy.types import Approval, Capability, Level, NetworkMode, Outcome
from .fields import (
    AnyLevel,
    ContainerName,
    Hosts,
    Image,
    LiteralPath,
    LocalPaths,
    Memory,
    Number,
    Positive,
    Prefixes,
    Section,
    Text,
    Texts,
    Url,
    Variables,
    listed,
    setting,
)

Access = Literal["read-write", "read-only"]
Reviewer = Literal["user", "auto_review"]

_DENY_READ = ("Never read", "Paths that cannot be read or written, with no prompt.")
_DENY_WRITE = ("Never write", "Paths that cannot be written, whatever else allows it.")
_IGNORE_FILES = ("Ignore files", "Files in gitignore syntax. What they match is hidden, and so are they.")
_ONLY_READ = ("Read only these", "If set, nothing else in the project can be read.")
_ONLY_WRITE = ("Write only these", "If set, nothing else in the project can be written.")
_DENIED_DOMAINS = ("Denied hosts", "Hosts that are refused, whatever else allows them.")
_UNKNOWN_TOOLS = ("Undeclared tools", "What happens when a tool with no declared capabilities is called.")
_ALLOWED_TOOLS = ("Allowed tools", "Undeclared tools that may run. * matches any run of characters.")

BackendName = StrEnum("BackendName", [kind.name for kind in (AUTO, *KINDS)])  # type: ignore[misc]


def _section(model: type[Section], title: str, description: str) -> Any:
    return Field(default_factory=model, title=title, description=description)


class SandboxFilesystem(Section):
    allow_read: Texts = setting([], "Read", "Paths outside the projects that may be read.", format="path")
    allow_write: Texts = setting(
        [], "Write", "Paths outside the projects that may be written.", format="path"
    )
    deny_read: Texts = setting([], *_DENY_READ, format="deny-path")
    deny_write: Texts = setting([], *_DENY_WRITE, format="deny-path")


class Filesystem(SandboxFilesystem):
    allow_read: Texts = setting(["."], "Read", "Paths that may be read.", format="path")
    allow_write: Texts = setting(["."], "Write", "Paths that may be written, and read.", format="path")
    ignore_files: LocalPaths = setting([], *_IGNORE_FILES)


class Network(Section):
    mode: NetworkMode = setting(NetworkMode.ASK, "Other hosts", "What happens to a host that no list names.")
    allowed_domains: Hosts = setting(
        [],
        "Allowed hosts",
        "Hosts that may be reached: example.com, *.example.com, localhost:5432.",
        format="host",
    )
    denied_domains: Hosts = setting([], *_DENIED_DOMAINS, format="host")
    allow_local_binding: bool = setting(
        False, "Publish local servers", "Let this machine's browser reach servers started in the sandbox."
    )
    allow_unix_sockets: Texts = setting(
        [], "Unix sockets", "Sockets on the host, or folders of them, that may be reached.", format="path"
    )
    allow_all_unix_sockets: bool = setting(
        False, "All unix sockets", "Let commands reach any socket on the host."
    )
    forward_ssh_agent: bool = setting(
        False, "Forward the SSH agent", "Let commands use your loaded SSH keys."
    )


class Tool(Section):
    capabilities: Annotated[list[Capability], BeforeValidator(listed)] = setting(
        ..., "Capabilities", "What the tool does. An empty list is for a tool that only directs others."
    )


class Review(Section):
    reviewer: Reviewer = setting("user", "Reviewer", "With auto_review, a model approves low-risk requests.")
    model: Text | None = setting(None, "Model", "provider/model. Unset uses the agent's active model.")
    base_url: Url | None = setting(None, "Endpoint", "An OpenAI-compatible URL to call instead of the agent.")
    api_key_env: Text | None = setting(None, "Key variable", "The variable that holds the endpoint's key.")
    timeout_seconds: Positive = setting(
        ReviewSettings.timeout_seconds, "Review timeout", "Seconds until a review fails and you are asked."
    )


class Container(Section):
    image: Image = setting(ContainerSettings.image, "Image", "The image that commands run in.")
    base_image: Image = setting(ContainerSettings.base_image, "Base image", "What a rebuild starts from.")
    network: bool = setting(False, "Network", "Let the container use the network, under the network rules.")
    mount_cwd: bool = setting(False, "Mount the project", "Mount the project at /workspace.")
    mount_skills: bool = setting(False, "Mount skills", "Mount the agent's skills at /skills, read-only.")
    mount_ssh: bool = setting(False, "Forward the SSH agent", "Let the container use your loaded SSH keys.")
    memory: Memory = setting(ContainerSettings.memory, "Memory", "The memory limit, such as 512m or 4g.")
    cpus: Positive = setting(ContainerSettings.cpus, "CPUs", "The CPU limit.")
    name: ContainerName | None = setting(None, "Name", "A name under which the container is kept and reused.")


class Project(Section):
    root: LiteralPath = setting(..., "Folder", "The project's folder, starting with / or ~.", format="path")
    access: Access = setting(..., "Access", "Whether the project can be written.")
    allow_read: Texts | None = setting(None, *_ONLY_READ)
    allow_write: Texts | None = setting(None, *_ONLY_WRITE)
    deny_read: Texts = setting([], *_DENY_READ)
    deny_write: Texts = setting([], *_DENY_WRITE)
    ignore_files: LocalPaths = setting([], *_IGNORE_FILES)


class NamedSandbox(Section):
    projects: list[Project] = setting([], "Projects", "Its folders. The innermost one around a path decides.")
    filesystem: SandboxFilesystem = _section(SandboxFilesystem, "Files", "Paths beyond its projects.")
    network: Network = _section(Network, "Network", "Its own network rules.")
    unknown_tools: Outcome = setting(Outcome.ASK, *_UNKNOWN_TOOLS)
    allowed_tools: Texts = setting([], *_ALLOWED_TOOLS, format="tool")
    approval_policy: Approval = setting(
        Approval.NEVER, "When to ask", "Unless set, a named sandbox never asks."
    )


class Narrowing(Section):
    allow_read: LocalPaths | None = setting(None, *_ONLY_READ)
    allow_write: LocalPaths | None = setting(None, *_ONLY_WRITE)
    deny_read: LocalPaths = setting([], *_DENY_READ, format="deny-path")
    deny_write: LocalPaths = setting([], *_DENY_WRITE, format="deny-path")
    ignore_files: LocalPaths = setting([], *_IGNORE_FILES)
    denied_domains: Hosts = setting([], *_DENIED_DOMAINS, format="host")


class SandboxFile(Section):
    """Sandgate's config file, sandbox.json."""

    enabled: bool = setting(True, "Sandbox", "Whether the sandbox is on when a session starts.")
    level: AnyLevel = setting(Level.WRITE, "Level", "r reads, w also writes, and yolo has no sandbox.")
    approval_policy: Approval = setting(
        Approval.ON_REQUEST,
        "When to ask",
        "untrusted also asks before commands, on-failure offers a rerun outside, and never denies instead.",
    )
    permission_prompt_timeout_seconds: Number = setting(
        600, "Prompt timeout", "Seconds until an unanswered prompt is refused. 0 waits for ever."
    )
    sandbox_user_shell: bool = setting(
        True, "Sandbox ! commands", "Also confine commands that you type in pi."
    )
    allow_system_temp: bool = setting(
        False, "System temp folders", "Allow /tmp and TMPDIR, which others share."
    )
    status_line: bool = setting(True, "Footer in pi", "Show the sandbox's state in pi's footer.")
    filesystem: Filesystem = _section(Filesystem, "Files", "What may be read and written.")
    network: Network = _section(Network, "Network", "Which hosts and sockets may be reached.")
    unknown_tools: Outcome = setting(Outcome.ASK, *_UNKNOWN_TOOLS)
    allowed_tools: Texts = setting([], *_ALLOWED_TOOLS, format="tool")
    tools: dict[Text, Tool] = setting({}, "Declared tools", "The capabilities of tools, by name.")
    approved_prefixes: Prefixes = setting(
        [], "Approved commands", "Commands that start so run in the sandbox without asking.", format="command"
    )
    escalated_prefixes: Prefixes = setting(
        [],
        "Approved outside",
        "Commands that start so may leave the sandbox without asking.",
        format="command",
    )
    pass_env: Variables = setting(
        [], "Passed variables", "Variables that commands get although they look like credentials."
    )
    presets: dict[Text, bool] = setting(
        {},
        "Presets",
        "Built-in read access for the shell. Each is on unless set to false.",
        keys=dict(PRESETS),
    )
    review: Review = _section(Review, "Automatic review", "A model that sees requests before you do.")
    backend: BackendName = setting(
        BackendName(AUTO.name), "Backend", "auto takes the strongest that works here."
    )
    bubblewrap_command: Text = setting(
        BackendSettings.bubblewrap_command, "bubblewrap program", "Its name or its full path."
    )
    container: Container = _section(Container, "Container", f"Settings of the {CONTAINER.name} backend.")
    audit_log: LiteralPath | None = setting(
        None, "Audit log", "Where decisions are logged. Unset uses your state folder.", format="path"
    )
    default_sandbox: Text | None = setting(
        None, "Default sandbox", "The named sandbox to use without --playpen."
    )
    sandboxes: dict[Text, NamedSandbox] = setting(
        {}, "Named sandboxes", "Sets of projects, which replace the current folder.", scope="global"
    )
    by_sandbox: dict[Text, Narrowing] = setting(
        {},
        "Limits in named sandboxes",
        "How this project narrows each sandbox that holds it.",
        scope="project",
    )
