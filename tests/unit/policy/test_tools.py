import pytest

from sandbox_core.policy.decide import decide
from sandbox_core.policy.model import NetworkRules, ToolDeclaration, ToolRules
from sandbox_core.policy.tools import propose_tool, tool_connections, tool_covers, tool_warning
from sandbox_core.policy.types import (
    Action,
    Approval,
    Capability,
    Entry,
    Level,
    NetworkMode,
    Outcome,
    Request,
)
from tests.support.commands import bare_policy

READ, WRITE, EXECUTE, CONNECT = Capability


def policy(declared=None, allowed=(), unknown="ask", **fields):
    declarations = {name: ToolDeclaration(frozenset(c), "config") for name, c in (declared or {}).items()}
    names = tuple(Entry(name, "config") for name in allowed)
    return bare_policy(tools=ToolRules(Outcome(unknown), declarations, names), **fields)


def tool(name="t", in_code=None):
    return Request(Action.TOOL, name, capabilities=None if in_code is None else frozenset(in_code))


def network(mode, allowed=(), denied=(), source="config"):
    lists = (tuple(Entry(host, source) for host in hosts) for hosts in (allowed, denied))
    return NetworkRules(NetworkMode(mode), *lists)


@pytest.mark.parametrize("unknown", ["allow", "ask", "deny"])
def test_an_undeclared_tool_follows_the_setting(unknown):
    assert decide(policy(unknown=unknown), tool()).outcome == unknown
    assert decide(policy(unknown=unknown), tool("powershell")).outcome == unknown


def test_never_denies_what_would_ask():
    assert decide(policy(approval=Approval.NEVER), tool()).outcome == "deny"


@pytest.mark.parametrize(
    "capabilities, at_r", [([], "allow"), ([READ], "allow"), ([READ, WRITE], "deny"), ([EXECUTE], "deny")]
)
def test_capabilities_are_checked_against_the_level(capabilities, at_r):
    for level, expected in ((Level.READ, at_r), (Level.WRITE, "allow")):
        assert decide(policy({"t": capabilities}, unknown="deny", level=level), tool()).outcome == expected
        assert decide(policy(allowed=["t"], level=level), tool(in_code=capabilities)).outcome == expected


def test_the_config_beats_the_extension():
    decision = decide(policy({"t": [WRITE]}, level=Level.READ), tool(in_code=[]))
    assert decision.outcome == "deny"
    assert "filesystem.write" in decision.reason


@pytest.mark.parametrize(
    "rules, in_config, in_code, once_granted",
    [
        (network("off"), "deny", "deny", "deny"),
        (network("open", denied=["*"]), "deny", "deny", "deny"),
        (network("ask"), "ask", "ask", "allow"),
        (network("ask", ["example.com"], source="session"), "ask", "ask", "allow"),
        (network("ask", ["example.com"]), "allow", "ask", "allow"),
        (network("off", ["example.com"]), "allow", "deny", "allow"),
        (network("open"), "allow", "allow", "allow"),
    ],
)
def test_connecting_is_checked_against_the_network_policy(rules, in_config, in_code, once_granted):
    assert decide(policy({"t": [CONNECT]}, network=rules), tool()).outcome == in_config
    assert decide(policy(network=rules), tool(in_code=[CONNECT])).outcome == in_code
    assert decide(policy(allowed=["t"], network=rules), tool(in_code=[CONNECT])).outcome == once_granted


def test_url_arguments_become_connections():
    arguments = {
        "url": "https://Example.com/a?b",
        "more": [{"u": "http://[::1]:81"}, "http://a.example.com\\@b.example.com/", "http://[bad"],
        "prose": "see https://c.example.com",
    }
    found = tool_connections(policy({"t": [CONNECT]}), tool(), arguments)
    assert [request.target for request in found] == ["example.com:443", "[::1]:81", "a.example.com:80"]
    assert tool_connections(policy({"t": [READ]}), tool(), arguments) == []


@pytest.mark.parametrize("name", ["codemode", "tool_search"])
def test_the_agents_own_orchestration_needs_no_declaration(name):
    assert decide(policy(unknown="deny", level=Level.READ), tool(name)).allowed


def test_patterns_cover_a_server():
    request = tool("mcp__docs__search")
    proposal = propose_tool(policy(), request)
    assert (proposal.rule, proposal.steps) == (request.target, (request.target, "mcp__docs__*"))
    assert all(tool_covers(policy(), step, request) for step in proposal.steps)
    assert decide(policy(allowed=["mcp__docs__*"]), request).allowed
    assert decide(policy({"mcp__*": [WRITE], "mcp__docs__*": [READ]}, level=Level.READ), request).allowed
    assert not tool_covers(policy(), "mcp__docs__*", tool("mcp__shell__run"))
    assert tool_warning("*") and not tool_warning("mcp__docs__*")


def test_a_name_cannot_smuggle_in_a_pattern():
    assert propose_tool(policy(), tool("*")).rule == ""
    assert not tool_covers(policy(), "[a-z]?", tool("ab"))
