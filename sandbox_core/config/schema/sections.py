"""The objects inside `sandbox.json`, with their settings. `models.py` has the top level."""

from typing import Annotated, Literal

from pydantic import BeforeValidator

from ...policy.settings import ChangeSettings, ContainerSettings, ReviewSettings
from ...policy.types import Approval, Capability, NetworkMode, Outcome
from . import fields
from .declaration import SettingFlag, part, section, setting
from .fields import Hosts, LiteralPath, LocalPaths, Positive, Section, Text, Texts
from .trust_rules import (
    Allows,
    Lowers,
    Masks,
    Narrows,
    NoAccess,
    Ordered,
    Waits,
    off_is_safer,
)

Access = Literal["read-write", "read-only"]
Reviewer = Literal["user", "auto_review"]

_DENY_READ = ("Never read", "Paths that cannot be read or written, with no prompt.")
_DENY_WRITE = ("Never write", "Paths that cannot be written, whatever else allows it.")
_IGNORE_FILES = ("Ignore files", "Files in gitignore syntax. What they match is hidden, and so are they.")
_ONLY_READ = ("Read only these", "If set, nothing else in the project can be read.")
_ONLY_WRITE = ("Write only these", "If set, nothing else in the project can be written.")
_DENIED_DOMAINS = ("Denied hosts", "Hosts that are refused, whatever else allows them.")
UNKNOWN_TOOLS = ("Undeclared tools", "What happens when a tool with no declared capabilities is called.")
ALLOWED_TOOLS = ("Allowed tools", "Undeclared tools that may run. * matches any run of characters.")
_USES_SSH_KEYS = off_is_safer("lets commands use your SSH keys")


class SandboxFilesystem(Section):
    allow_read: Texts = part([], "Read", "Paths outside the projects that may be read.", format="path")
    allow_write: Texts = part([], "Write", "Paths outside the projects that may be written.", format="path")
    deny_read: Texts = setting([], *_DENY_READ, Narrows(), format="deny-path")
    deny_write: Texts = setting([], *_DENY_WRITE, Narrows(), format="deny-path")


class Filesystem(SandboxFilesystem):
    allow_read: Texts = setting(
        ["."],
        "Read",
        "Paths that may be read.",
        Allows("Read {}"),
        format="path",
        more="See [paths](#paths).",
    )
    allow_write: Texts = setting(
        ["."], "Write", "Paths that may be written, and read.", Allows("Write {}"), format="path"
    )
    ignore_files: LocalPaths = setting(
        [], *_IGNORE_FILES, Narrows(), more="Relative to the project; see [ignore files](#ignore-files)."
    )


class Network(Section):
    mode: NetworkMode = setting(
        NetworkMode.ASK,
        "Other hosts",
        "What happens to a host that no list names.",
        Ordered("off", "ask", "open"),
        more="`off` refuses it and `open` allows it; see [network](network.md).",
    )
    allowed_domains: Hosts = setting(
        [],
        "Allowed hosts",
        "Hosts that may be reached: example.com, *.example.com, localhost:5432.",
        Allows("Connect to {}"),
        format="host",
        more="They are allowed in every mode.",
    )
    denied_domains: Hosts = setting([], *_DENIED_DOMAINS, Narrows(), format="host")
    allow_local_binding: bool = setting(
        False,
        "Publish local servers",
        "Let this machine's browser reach servers started in the sandbox.",
        off_is_safer(),
    )
    allow_unix_sockets: Texts = setting(
        [],
        "Unix sockets",
        "Sockets on the host, or folders of them, that may be reached.",
        Allows("Connect to the socket {}"),
        format="path",
    )
    allow_all_unix_sockets: bool = setting(
        False,
        "All unix sockets",
        "Let commands reach any socket on the host.",
        off_is_safer(),
        more="Sandgate's own stay closed.",
    )
    forward_ssh_agent: bool = setting(
        False,
        "Forward the SSH agent",
        "Give commands your SSH agent itself, so that no use of a key asks.",
        _USES_SSH_KEYS,
    )


class Credentials(Section):
    env_vars: fields.Variables = setting(
        [],
        "Denied variables",
        "Variables that commands never get, whatever else passes them.",
        Narrows(),
        more="See [other spellings](#other-spellings).",
    )
    masks: fields.Masks = setting(
        [],
        "Masked variables",
        "A variable and the hosts that get its value. Commands get a placeholder.",
        Masks(),
        more='As in `"GH_TOKEN api.example.com"`; see [credentials](credentials.md#a-token-in-a-variable).',
    )


class Tool(Section):
    capabilities: Annotated[list[Capability], BeforeValidator(fields.listed)] = part(
        ..., "Capabilities", "What the tool does. An empty list is for a tool that only directs others."
    )


class Review(Section):
    reviewer: Reviewer = setting(
        "user",
        "Reviewer",
        "With auto_review, a model approves low-risk requests.",
        Ordered("user", "auto_review"),
        SettingFlag("--approvals-reviewer", "Who sees a request first", "WHO"),
    )
    model: Text | None = setting(
        None,
        "Model",
        "provider/model. Unset uses the agent's active model.",
        Waits(),
        SettingFlag("--auto-review-model", "The reviewing model, as provider/model", "MODEL"),
        more="With `baseUrl`, it is a model's name there.",
    )
    base_url: fields.Url | None = setting(
        None,
        "Endpoint",
        "An OpenAI-compatible URL to call instead of the agent.",
        Waits("sends your commands there, and lets it approve them"),
    )
    api_key_env: Text | None = setting(
        None,
        "Key variable",
        "The variable that holds the endpoint's key.",
        Waits("sends that variable to the reviewer"),
    )
    timeout_seconds: Positive = setting(
        ReviewSettings.timeout_seconds,
        "Review timeout",
        "Seconds until a review fails and you are asked.",
        NoAccess(),
        unit="seconds",
    )


class CommandLimits(Section):
    memory: fields.Size | None = setting(
        None,
        "Memory",
        "The most memory for a command with its children, such as 4g. Unset is no limit.",
        Lowers(),
        more="See [limits](limits.md).",
    )
    processes: fields.ProcessCount | None = setting(
        None, "Processes", "The most processes and threads that a command has. Unset is no limit.", Lowers()
    )


class Changes(Section):
    enabled: bool = setting(
        True,
        "Record changes",
        "Keep what each command overwrites or deletes, so that it can be undone.",
        Ordered(True, False, effect="leaves nothing to undo"),
        more="See [changes and undo](changes.md).",
    )
    max_size: fields.StoreSize = setting(
        f"{ChangeSettings.max_size >> 30}g",
        "Space",
        "About how much is kept for one project. The oldest goes first.",
        Waits(),
    )
    max_file_size: fields.StoreSize = setting(
        f"{ChangeSettings.max_file_size >> 20}m",
        "Largest file",
        "A larger file is not kept, and cannot be restored.",
        Waits(),
    )
    max_age_days: Positive = setting(
        ChangeSettings.max_age_days, "Days", "How many days a change is kept.", Waits()
    )


class Container(Section):
    image: fields.Image = setting(
        ContainerSettings.image, "Image", "The image that commands run in.", Waits()
    )
    base_image: fields.Image = setting(
        ContainerSettings.base_image, "Base image", "What a rebuild starts from.", Waits()
    )
    network: bool = setting(
        False,
        "Network",
        "Let the container use the network, under the network rules.",
        off_is_safer(),
        SettingFlag("--sandbox-network", "Let the container use the network"),
    )
    mount_cwd: bool = setting(
        False,
        "Mount the project",
        "Mount the project at /workspace.",
        off_is_safer(),
        SettingFlag("--sandbox-mount-cwd", "Mount the project at /workspace in the container"),
    )
    mount_skills: bool = setting(
        False,
        "Mount skills",
        "Mount the agent's skills at /skills, read-only.",
        off_is_safer(),
        SettingFlag("--sandbox-mount-skills", "Mount the agent's skills at /skills in the container"),
    )
    mount_ssh: bool = setting(
        False,
        "Forward the SSH agent",
        "Let the container use your loaded SSH keys.",
        _USES_SSH_KEYS,
        SettingFlag("--sandbox-mount-ssh", "Forward the SSH agent to the container"),
    )
    memory: fields.Memory = setting(
        ContainerSettings.memory,
        "Memory",
        "The memory limit, such as 512m or 4g.",
        Waits(),
        SettingFlag(
            "--sandbox-memory",
            "The container's memory limit, such as 4g",
            "SIZE",
            "a size such as 512m or 4g",
        ),
    )
    cpus: Positive = setting(
        ContainerSettings.cpus,
        "CPUs",
        "The CPU limit.",
        Waits(),
        SettingFlag(
            "--sandbox-cpus", "The container's CPU limit", "COUNT", "a number such as 2 or 0.5", most=4096
        ),
    )
    name: fields.ContainerName | None = setting(
        None,
        "Name",
        "A name under which the container is kept and reused.",
        Waits(),
        SettingFlag(
            "--sandbox-name",
            "A name under which the container is reused",
            "NAME",
            "letters, digits, '_', '.' and '-'",
        ),
    )


class Project(Section):
    root: LiteralPath = part(..., "Folder", "The project's folder, starting with / or ~.", format="path")
    access: Access = part(..., "Access", "Whether the project can be written.")
    allow_read: Texts | None = part(None, *_ONLY_READ)
    allow_write: Texts | None = part(None, *_ONLY_WRITE)
    deny_read: Texts = part([], *_DENY_READ)
    deny_write: Texts = part([], *_DENY_WRITE)
    ignore_files: LocalPaths = part([], *_IGNORE_FILES)


class NamedSandbox(Section):
    projects: list[Project] = part([], "Projects", "Its folders. The innermost one around a path decides.")
    filesystem: SandboxFilesystem = section(SandboxFilesystem, "Files", "Paths beyond its projects.")
    network: Network = section(Network, "Network", "Its own network rules.")
    unknown_tools: Outcome = part(Outcome.ASK, *UNKNOWN_TOOLS)
    allowed_tools: Texts = part([], *ALLOWED_TOOLS, format="tool")
    approval_policy: Approval = part(Approval.NEVER, "When to ask", "Unless set, a named sandbox never asks.")


class Narrowing(Section):
    allow_read: LocalPaths | None = part(None, *_ONLY_READ)
    allow_write: LocalPaths | None = part(None, *_ONLY_WRITE)
    deny_read: LocalPaths = part([], *_DENY_READ, format="deny-path")
    deny_write: LocalPaths = part([], *_DENY_WRITE, format="deny-path")
    ignore_files: LocalPaths = part([], *_IGNORE_FILES)
    denied_domains: Hosts = part([], *_DENIED_DOMAINS, format="host")
