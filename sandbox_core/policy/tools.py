"""Decisions about an agent's other tools: those of extensions and MCP servers.

They run inside the agent's own process, outside the sandbox. So all that can be decided is whether
one runs at all, by what it is declared to do.
"""

from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from .model import Policy, ToolDeclaration
from .network_hosts import endpoint
from .types import (
    BUILT_IN,
    FLAG,
    SESSION,
    Action,
    Capability,
    Decision,
    Entry,
    Ground,
    Level,
    NetworkMode,
    Outcome,
    Proposal,
    Request,
)

EXTENSION = "extension"

# pi's own tools. Sandgate decides each file and command behind them by itself.
_BUILT_IN: dict[str, tuple[Capability, ...]] = {
    **dict.fromkeys(("read", "ls", "grep", "find"), (Capability.READ,)),
    **dict.fromkeys(("write", "edit"), (Capability.WRITE,)),
    **dict.fromkeys(("bash", "codemode", "tool_search"), ()),
}
# A process that a tool starts is not sandboxed, so it could write.
_BEYOND_READING = (Capability.WRITE, Capability.EXECUTE)
_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443, "ftp": 21, "ssh": 22}


def decide_tool(policy: Policy, request: Request) -> Decision:
    name = request.target
    declaration = _declaration(policy, request)
    if declaration is None:
        return _allowed_by_name(policy, name) or _undeclared(policy, name)
    capabilities = declaration.capabilities
    if policy.level is Level.READ and (beyond := [c for c in _BEYOND_READING if c in capabilities]):
        reason = f"The tool {name} needs {' and '.join(beyond)}, and the level is read-only."
        return Decision(Outcome.DENY, "level: r", policy.source_of("level"), reason, Ground.LEVEL)
    if Capability.CONNECT in capabilities:
        return _connecting(policy, name, declaration)
    if capabilities:
        reason = f"The tool {name} needs {' and '.join(sorted(capabilities))}, which this level allows."
    else:
        reason = f"The tool {name} touches nothing by itself, and what it starts is checked in turn."
    return Decision(Outcome.ALLOW, name, declaration.source, reason, Ground.ALLOWED)


def tool_connections(policy: Policy, request: Request, arguments: object) -> list[Request]:
    """The hosts that a `network.connect` tool is told to reach: each argument that is a whole URL."""
    declaration = _declaration(policy, request)
    if declaration is None or Capability.CONNECT not in declaration.capabilities:
        return []
    targets: dict[str, None] = {}
    pending = [arguments]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            pending += reversed(value.values())
        elif isinstance(value, list):
            pending += reversed(value)
        elif isinstance(value, str) and (target := host_and_port(value)):
            targets[target] = None
    return [Request(Action.CONNECT, target, by_shell=False) for target in targets]


def propose_tool(policy: Policy, request: Request) -> Proposal:
    if "*" in request.target:
        return Proposal("", ())  # as a rule, this name would cover others
    server, separator, _ = request.target.removeprefix("mcp__").partition("__")
    wider = (f"mcp__{server}__*",) if request.target.startswith("mcp__") and separator else ()
    return Proposal(request.target, (request.target, *wider))


def tool_covers(policy: Policy, rule: str, request: Request) -> bool:
    return _matches(rule.strip(), request.target)


def tool_warning(rule: str) -> str | None:
    if "*" in rule and rule.replace("*", "").strip() in ("", "mcp", "mcp_", "mcp__"):
        return "This lets tools run outside the sandbox that you have not seen yet."
    return None


def _declaration(policy: Policy, request: Request) -> ToolDeclaration | None:
    """The user's word counts before the extension's own."""
    declared = policy.tools.declared
    if request.target in declared:
        return declared[request.target]
    if patterns := [pattern for pattern in declared if _matches(pattern, request.target)]:
        return declared[max(patterns, key=len)]
    if request.capabilities is not None:
        return ToolDeclaration(request.capabilities, EXTENSION)
    if request.target in _BUILT_IN:
        return ToolDeclaration(frozenset(_BUILT_IN[request.target]), BUILT_IN)
    return None


def _matches(pattern: str, name: str) -> bool:
    return fnmatchcase(name, pattern.replace("[", "[[]").replace("?", "[?]"))


def _allowed_by_name(policy: Policy, name: str) -> Decision | None:
    for entry in policy.tools.allowed:
        if _matches(entry.text, name):
            return _allowed(entry, f"The tool {name} is allowed by name.")
    return None


def _allowed(entry: Entry, reason: str) -> Decision:
    return Decision(Outcome.ALLOW, entry.text, entry.source, reason, Ground.ALLOWED)


def _undeclared(policy: Policy, name: str) -> Decision:
    outcome = policy.tools.unknown
    consequence = {
        Outcome.ALLOW: "and unknownTools allows such tools",
        Outcome.ASK: "and it runs outside the sandbox",
        Outcome.DENY: "and unknownTools denies such tools",
    }[outcome]
    reason = f"The tool {name} has not declared what it does, {consequence}."
    return Decision(outcome, None, policy.source_of("unknownTools"), reason, Ground.DEFAULT)


def _connecting(policy: Policy, name: str, declaration: ToolDeclaration) -> Decision:
    network, needs = policy.network, f"The tool {name} needs {Capability.CONNECT}"
    mode_source = policy.source_of("network.mode")
    if everything := next((entry for entry in network.denied if entry.text == "*"), None):
        reason = f"{needs}, and every host is denied."
        return Decision(Outcome.DENY, everything.text, everything.source, reason, Ground.DENIED)
    if network.mode is NetworkMode.OFF and not network.allowed:
        return Decision(Outcome.DENY, None, mode_source, f"{needs}, and the network is off.", Ground.DEFAULT)
    if network.mode is NetworkMode.OPEN or any(entry.text == "*" for entry in network.allowed):
        return _allowed(Entry(name, declaration.source), f"{needs}, and the network is open.")
    if by_name := _allowed_by_name(policy, name):
        return by_name
    # A user who wrote down both the tool and its hosts has answered already. An extension's word is not that.
    listed = any(entry.source not in (SESSION, FLAG) for entry in network.allowed)
    if listed and declaration.source != EXTENSION:
        reason = f"{needs}, and some hosts are allowed. Only the URLs in its arguments can be checked."
        return _allowed(Entry(name, declaration.source), reason)
    outcome = Outcome.DENY if network.mode is NetworkMode.OFF else Outcome.ASK
    reason = f"{needs}. It runs outside the sandbox, so it cannot be held to the allowed hosts."
    return Decision(outcome, None, mode_source, reason, Ground.DEFAULT)


def host_and_port(text: str) -> str | None:
    try:
        # Browsers and Node read a backslash as a slash, which ends the host.
        url = urlsplit(text.strip().replace("\\", "/"))
        host, port = url.hostname, url.port
    except ValueError:
        return None
    if not host or url.scheme not in _PORTS:
        return None
    return endpoint(host, port or _PORTS[url.scheme])
