"""pi-playpen's two `config.jsonc` files. Both reject every unknown key."""

from typing import Any, Literal

from pydantic import Field

from ...errors import UsageError
from ..jsonc.parser import Document, KeyPath, dotted
from ..schema.declaration import Key
from ..schema.fields import Hosts, LiteralPaths, Section, Text, Texts
from ..schema.layers import flatten
from ..schema.sections import Narrowing, Project
from ..schema.validation import validate


class _Network(Section):
    allowed_domains: Hosts = Field([])
    denied_domains: Hosts = Field([])
    allow_local_binding: bool = False
    allow_unix_sockets: Texts = Field([])
    allow_all_unix_sockets: bool = False


class _Filesystem(Section):
    allow_read: LiteralPaths = Field([])
    allow_write: LiteralPaths = Field([])
    deny_read: Texts = Field([])
    deny_write: Texts = Field([])


class _Runtime(Section):
    network: _Network = Field(default_factory=_Network)
    filesystem: _Filesystem = Field(default_factory=_Filesystem)


class _CustomTools(Section):
    default: Literal["allow", "block"] = "allow"
    allow: Texts = Field([])


class _Sandbox(Section):
    projects: list[Project] = Field([])
    sandbox_runtime: _Runtime = Field(default_factory=_Runtime)
    custom_tools: _CustomTools = Field(default_factory=_CustomTools)


class _GlobalFile(Section):
    version: Literal[1] = 1
    enabled: bool = True
    default_sandbox: Text | None = None
    sandboxes: dict[Text, _Sandbox] = Field({})


class _ProjectFile(Section):
    version: Literal[1] = 1
    by_sandbox: dict[Text, Narrowing] = Field({})


_GLOBAL_REFUSALS = {"disabled": 'the file rules of a sandbox cannot be switched off. Use "enabled": false'}

_MOVE = ". Set it in the global config"
_PROJECT_REFUSALS = {
    name: f"a project's file can only narrow, so it cannot {what}{_MOVE}"
    for what, names in {
        "switch the sandbox on or off": ("enabled", "disabled"),
        "add projects or choose a sandbox": ("projects", "sandboxes", "defaultSandbox", "root", "access"),
        "allow hosts": ("allowedDomains", "network"),
        "give access to the host's files": ("filesystem", "sandboxRuntime"),
        "weaken the sandbox": (
            "allowLocalBinding",
            "allowUnixSockets",
            "allowAllUnixSockets",
            "enableWeakerNestedSandbox",
            "enableWeakerNetworkIsolation",
        ),
        "allow custom tools": ("customTools",),
    }.items()
    for name in names
}

_TOOL_DEFAULTS = {"allow": "allow", "block": "deny"}


def read_global(document: Document) -> tuple[dict[Key, Any], list[str]]:
    data, warnings = validate(document, _GlobalFile, refusals=_GLOBAL_REFUSALS)
    data.pop("version", None)
    data["sandboxes"] = {name: _translated(sandbox) for name, sandbox in data.get("sandboxes", {}).items()}
    return flatten(data), warnings


def read_project(document: Document) -> tuple[dict[Key, Any], list[str]]:
    data, warnings = validate(document, _ProjectFile, refusals=_PROJECT_REFUSALS)
    data.pop("version", None)
    return flatten(data), warnings


def _translated(sandbox: dict[str, Any]) -> dict[str, Any]:
    ours = {"projects": sandbox.get("projects", []), **sandbox.get("sandboxRuntime", {})}
    tools = sandbox.get("customTools", {})
    if "default" in tools:
        ours["unknownTools"] = _TOOL_DEFAULTS[tools["default"]]
    if "allow" in tools:
        ours["allowedTools"] = tools["allow"]
    return ours


def their_keys(keys: KeyPath) -> KeyPath:
    """Where playpen's global file keeps what sandbox.json keeps at `keys`."""
    sandbox, rest = keys[:2], keys[2:]
    match rest:
        case ("unknownTools",):
            return (*sandbox, "customTools", "default")
        case ("allowedTools", *index):
            return (*sandbox, "customTools", "allow", *index)
        case ("approvalPolicy",) | ("network", "mode" | "forwardSshAgent"):
            raise UsageError(
                f"Playpen's file has no place for {dotted(rest)}. Run `sandgate config migrate` first."
            )
        case ("filesystem" | "network", *_):
            return (*sandbox, "sandboxRuntime", *rest)
    return keys


def their_value(keys: KeyPath, value: Any) -> Any:
    """None for `ask`, which playpen's file says by leaving the key out."""
    if keys[2:] == ("unknownTools",):
        return {"deny": "block", "ask": None}.get(value, value)
    return value
